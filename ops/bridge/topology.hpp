/* What the files that work out a model's chemistry share. */
#ifndef OPS_BRIDGE_TOPOLOGY_HPP
#define OPS_BRIDGE_TOPOLOGY_HPP

#include "bridge/internal.hpp"

#include <gemmi/monlib.hpp>

namespace bridge {

/* standard_table.cpp and standard_chemistry.cpp */
extern const char *const STANDARD_TABLE;
void add_standard_chemistry(gemmi::MonLib &library);

/* dictionaries.cpp. The standard residues and links fill what the dictionaries leave out. */
gemmi::MonLib read_dictionaries(Dictionaries dictionaries, const OwnedModel &model);
std::string group_of(const gemmi::ChemComp &compound);
void set_group(gemmi::MonLib &library, gemmi::ChemComp &compound, const std::string &group);
bool has_atom(const gemmi::ChemComp &compound, const std::string &name);
void add_atom(gemmi::ChemComp &compound, const std::string &name, gemmi::Element element);
/* Renames the residue and its atoms as the dictionary has them. Returns that, or NULL if there is none. */
const gemmi::ChemComp *respell(gemmi::Residue &residue, const gemmi::MonLib &library);
/* Of the atom's neighbours in the dictionary, other than hydrogen. */
int missing_neighbours(const gemmi::ChemComp &compound, const gemmi::Residue &residue, const gemmi::Atom &atom);

struct Findings {
    std::string refusal, note;
    std::string warnings; /* one a line */
};

using AtomPair = std::array<gemmi::CRA, 2>;

/* links.cpp. The bonds between residues, other than those along a polymer: listed in the file, or close enough.
 * `atoms` is indexed by serial, and is empty where the atom is not in this member. */
std::vector<AtomPair> find_links(const OwnedModel &model, size_t member, const std::vector<gemmi::CRA> &atoms,
                                 const RestraintChoice &choice, const gemmi::MonLib &library, Findings &findings);
bool are_neighbours_in_polymer(const AtomPair &pair);

/* polymers.cpp. One member as a structure of its own, in which each chain's amino acids and nucleotides are polymers,
 * whatever the file says. Its coordinates serve the topology alone. */
gemmi::Structure polymers_of(const OwnedModel &model, size_t member, const gemmi::MonLib &library, bool hydrogens,
                             Findings &findings);
bool has_poor_peptides(const gemmi::Model &member);
void close_polymer_bonds(gemmi::Model &member, Findings &findings);

constexpr char PEPTIDES[] = "P", NUCLEOTIDES[] = "N", OTHERS[] = "X"; /* the subchains of those structures */

} // namespace bridge

#endif
