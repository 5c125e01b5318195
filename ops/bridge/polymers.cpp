/* Finds polymers from the residues' types. A file's TER records, entities and order of waters are not trusted. */
#include "bridge/topology.hpp"

namespace bridge {

namespace {

using gemmi::Residue;
using std::string;

constexpr double LONGEST_POLYMER_BOND = 4, POOR_BOND_ERROR = 0.15;

struct Backbone {
    const char *last, *first; /* the atoms of the bond from one residue to the next */
    double length;
};

constexpr Backbone PEPTIDE = {"C", "N", 1.33}, PHOSPHODIESTER = {"O3'", "P", 1.6};

string subchain_of(const gemmi::ChemComp &compound) {
    const string group = group_of(compound);
    return gemmi::ends_with(group, "peptide") ? PEPTIDES : gemmi::ends_with(group, "NA") ? NUCLEOTIDES : OTHERS;
}

string describe(const gemmi::Chain &chain, const Residue &residue) {
    return residue.name + " (" + gemmi::trim_str(chain.name + " " + residue.seqid.str()) + ")";
}

string refusal_of(const gemmi::Chain &chain, const Residue &residue, const gemmi::ChemComp *compound) {
    if (!compound)
        return "there is no dictionary for residue " + describe(chain, residue) +
               "; give one in 'ligands', or the monomer library in 'monomers'";
    for (const gemmi::Atom &atom : residue.atoms)
        if (!atom.is_hydrogen() && !has_atom(*compound, atom.name))
            return "atom " + atom.name + " of residue " + describe(chain, residue) +
                   " is not in that residue's dictionary; rename it, or give another dictionary in 'ligands'";
    return "";
}

void add_polymer_entity(gemmi::Structure &structure, const string &subchain, gemmi::PolymerType type) {
    gemmi::Entity &entity = structure.entities.emplace_back(subchain);
    entity.subchains = {subchain};
    entity.entity_type = gemmi::EntityType::Polymer;
    entity.polymer_type = type;
}

bool are_in_turn(const Residue &before, const Residue &after) {
    const int step = *after.seqid.num - *before.seqid.num;
    return before.subchain == after.subchain && after.subchain != OTHERS && !before.find_atom("OXT", '*') &&
           (step == 1 || (step == 0 && before.seqid.icode != after.seqid.icode));
}

/* Calls `visit` with each bond that the numbering implies. */
template <class Member, class Visit>
void visit_polymer_bonds(Member &member, Visit visit) {
    for (auto &chain : member.chains) {
        for (size_t i = 1; i < chain.residues.size(); i++) {
            auto &before = chain.residues[i - 1], &after = chain.residues[i];
            const Backbone &backbone = after.subchain == PEPTIDES ? PEPTIDE : PHOSPHODIESTER;
            auto *last = before.find_atom(backbone.last, '*'), *first = after.find_atom(backbone.first, '*');
            if (last && first && are_in_turn(before, after))
                visit(*last, *first, backbone.length,
                      "residues " + before.seqid.str() + " and " + after.seqid.str() + " of chain " + chain.name);
        }
    }
}

} // namespace

gemmi::Structure polymers_of(const OwnedModel &model, size_t member, const gemmi::MonLib &library, bool hydrogens,
                             Findings &findings) {
    gemmi::Structure structure;
    gemmi::Model &copy = structure.models.emplace_back(model.structure.models[member]);
    copy.chains.clear();
    for (const gemmi::Chain &chain : model.structure.models[member].chains) {
        for (Residue residue : chain.residues) {
            gemmi::vector_remove_if(residue.atoms, [&](const auto &atom) { return !hydrogens && atom.is_hydrogen(); });
            const gemmi::ChemComp *compound = respell(residue, library);
            if (findings.refusal.empty() && !residue.atoms.empty())
                findings.refusal = refusal_of(chain, residue, compound);
            if (!compound || residue.atoms.empty())
                continue;
            residue.subchain = subchain_of(*compound);
            const string name = chain.name + residue.segment;
            gemmi::Chain *own = copy.find_chain(name);
            (own ? *own : copy.chains.emplace_back(name)).residues.push_back(residue);
        }
    }
    for (gemmi::Chain &chain : copy.chains)
        std::stable_sort(chain.residues.begin(), chain.residues.end(),
                         [](const Residue &a, const Residue &b) { return a.subchain < b.subchain; });
    add_polymer_entity(structure, PEPTIDES, gemmi::PolymerType::PeptideL);
    add_polymer_entity(structure, NUCLEOTIDES, gemmi::PolymerType::DnaRnaHybrid);
#ifndef GEMMI_HEADERS_ONLY
    structure.cispeps = model.structure.cispeps;
#endif
    return structure;
}

/* Then omega says little, and cis peptides are only those that the file lists. */
bool has_poor_peptides(const gemmi::Model &member) {
    int balance = 0;
    visit_polymer_bonds(member, [&](const gemmi::Atom &last, const gemmi::Atom &first, double ideal, const string &) {
        balance += std::fabs(last.pos.dist(first.pos) - ideal) > POOR_BOND_ERROR ? 1 : -1;
    });
    return balance > 0;
}

/* gemmi links residues only within 1.5 times a bond's length, which a poor model exceeds. So these are shortened. */
void close_polymer_bonds(gemmi::Model &member, Findings &findings) {
    int count = 0;
    string example;
    visit_polymer_bonds(member, [&](const gemmi::Atom &last, gemmi::Atom &first, double ideal, const string &pair) {
        const double length = last.pos.dist(first.pos);
        if (length > LONGEST_POLYMER_BOND) {
            findings.warnings += pair + " are too far apart to be linked, so the chain is broken there\n";
        } else if (length > 1.5 * ideal) {
            first.pos = last.pos + (first.pos - last.pos) * (ideal / length);
            if (count++ == 0)
                example = pair;
        }
    });
    if (count)
        findings.warnings += std::to_string(count) + " bond(s) of the backbone are far too long, as between " +
                             example + "; they are linked all the same\n";
}

} // namespace bridge
