/* Turns the table of standard geometry into gemmi's compounds and links. */
#include "bridge/topology.hpp"

#include <sstream>

namespace bridge {

namespace {

using gemmi::Restraints;
using std::string;
using Words = std::vector<string>;
using Ids = std::vector<Restraints::AtomId>;

constexpr double BOND_SIGMA = 0.012, ANGLE_SIGMA = 1.8, CHI_SIGMA = 12, OMEGA_SIGMA = 5, PLANE_SIGMA = 0.02;
constexpr char AMIDE[] = "standard-amide";

/* What comes before the '=' or the '+' tells whether two items are of the same atoms. */
void add_item(Words &items, const string &item) {
    const auto atoms_of = [](const string &text) { return text.substr(0, text.find_first_of("=+")); };
    gemmi::vector_remove_if(items, [&](const string &old) { return atoms_of(old) == atoms_of(item); });
    items.push_back(item);
}

Ids ids_of(const string &atoms) {
    Ids ids;
    for (const string &name : gemmi::split_str(atoms, '-'))
        ids.push_back(name[0] == '>' ? Restraints::AtomId{2, name.substr(1)} : Restraints::AtomId{1, name});
    return ids;
}

void add_bond(Restraints &rt, const Ids &ids, double length, double between_nuclei) {
    gemmi::vector_remove_if(rt.bonds, [&](const auto &bond) { return bond.id1 == ids[0] && bond.id2 == ids[1]; });
    rt.bonds.push_back(
        {ids[0], ids[1], gemmi::BondType::Single, false, length, BOND_SIGMA, between_nuclei, BOND_SIGMA});
}

/* Their names match no model's: the table says how many there are, and not which is which. */
void add_hydrogens(Restraints &rt, const string &parent, int count) {
    const bool on_carbon = parent[0] == 'C';
    for (int i = 0; i < count; i++)
        add_bond(rt, {{1, parent}, {1, "H#" + parent + std::to_string(i)}}, on_carbon ? 0.97 : 0.87,
                 on_carbon ? 1.09 : 1.01);
}

void add_restraint(Restraints &rt, const string &item) {
    const size_t colon = item.find(':'), equals = item.find('=');
    const string label = colon == string::npos ? "" : item.substr(0, colon);
    const Ids ids = ids_of(item.substr(0, equals).substr(colon + 1));
    const string value = item.substr(equals + 1);
    if (label == "plane")
        rt.planes.push_back({item, ids, PLANE_SIGMA});
    else if (label == "chiral")
        rt.chirs.push_back({ids[0], ids[1], ids[2], ids[3],
                            value == "+" ? gemmi::ChiralityType::Positive : gemmi::ChiralityType::Negative});
    else if (!label.empty())
        rt.torsions.push_back({label, ids[0], ids[1], ids[2], ids[3], std::stod(value),
                               label == "omega" ? OMEGA_SIGMA : CHI_SIGMA, value.back() - '0'});
    else if (ids.size() == 3)
        rt.angles.push_back({ids[0], ids[1], ids[2], std::stod(value), ANGLE_SIGMA});
    else if (ids.size() == 2)
        add_bond(rt, ids, std::stod(value), std::stod(value));
    else
        add_hydrogens(rt, item.substr(0, item.find('+')), item.back() - '0');
}

Restraints restraints_of(const Words &items) {
    Restraints rt;
    for (const string &item : items)
        add_restraint(rt, item);
    return rt;
}

void add_bonded_atoms(gemmi::ChemComp &compound) {
    for (const Restraints::Bond &bond : compound.rt.bonds)
        for (const string &name : {bond.id1.atom, bond.id2.atom})
            if (!has_atom(compound, name))
                add_atom(compound, name, gemmi::Element(name == "SE" ? name : name.substr(0, 1)));
}

void add_residue(gemmi::MonLib &library, const string &name, const string &group, const Words &items) {
    if (library.monomers.count(name))
        return;
    gemmi::ChemComp &compound = library.monomers[name];
    compound.name = name;
    compound.rt = restraints_of(items);
    add_bonded_atoms(compound);
    set_group(library, compound, group);
}

gemmi::ChemLink::Side side_of(const string &word, const string &modification) {
#ifdef GEMMI_HEADERS_ONLY
    const auto group = gemmi::ChemLink::read_group(word);
#else
    const auto group = gemmi::ChemComp::read_group(word);
#endif
    return {word.size() == 3 ? word : "", modification, group};
}

void add_link(gemmi::MonLib &library, const Words &head, const Words &items) {
    gemmi::ChemLink link = {head[1]};
    link.side1 = side_of(head[2], head[2] == "peptide" ? AMIDE : "");
    link.side2 = side_of(head[3], "");
    link.rt = restraints_of(items);
    library.links.emplace(link.id, link);
}

/* gemmi marks a changed restraint in the place of its first atom's residue. */
void add_amide(gemmi::MonLib &library, const Words &items) {
    gemmi::ChemMod &change = library.modifications[AMIDE];
    change.id = AMIDE;
    change.rt = restraints_of(items);
    change.rt.bonds[0].id1.comp = 'c';
    change.rt.angles[0].id1.comp = 'c';
}

/* Older libraries describe an amino acid only as it is within a chain, and give proline no group of its own. */
void complete_amino_acid(gemmi::MonLib &library, gemmi::ChemComp &compound, const Words &carboxyl) {
    Restraints &rt = compound.rt;
    if (rt.are_bonded(string("N"), string("CD")))
        set_group(library, compound, "P-peptide");
    if (has_atom(compound, "OXT") || !rt.are_bonded(string("C"), string("O")))
        return;
    rt.bonds.erase(rt.find_bond(string("C"), string("O")));
    gemmi::vector_remove_if(rt.angles, [](const Restraints::Angle &angle) { return angle.id2 == "C"; });
    for (const string &item : carboxyl)
        add_restraint(rt, item);
    add_bonded_atoms(compound);
}

} // namespace

void add_standard_chemistry(gemmi::MonLib &library) {
    std::map<string, Words> entries;
    std::istringstream table(STANDARD_TABLE);
    for (string kind; table >> kind;) {
        Words head = {kind};
        head.resize(kind == "part" ? 2 : kind == "residue" ? 3 : 4);
        for (size_t i = 1; i < head.size(); i++)
            table >> head[i];
        Words &items = entries[head[1]];
        for (string word; table >> word && word != ";";)
            for (const string &item : word[0] == '@' ? entries.at(word.substr(1)) : Words{word})
                add_item(items, item);
        if (kind == "residue")
            add_residue(library, head[1], head[2], items);
        if (kind == "link")
            add_link(library, head, items);
    }
    add_amide(library, entries.at("amide"));
    for (auto &[name, compound] : library.monomers)
        if (gemmi::ends_with(group_of(compound), "peptide"))
            complete_amino_acid(library, compound, entries.at("carboxyl"));
}

} // namespace bridge
