/* Reads monomer dictionaries, and finds a model's residues and atoms in them. */
#include "bridge/topology.hpp"

#include <gemmi/fileutil.hpp>
#include <gemmi/resinfo.hpp>

namespace bridge {

namespace {

using gemmi::ChemComp;
using std::string;
using Spellings = std::vector<std::pair<string, string>>;

/* As simulation programs and older files have them. They count only where the name's own dictionary does not fit. */
const Spellings RESIDUE_SPELLINGS = {{"DOD", "HOH"}, {"WAT", "HOH"}, {"H2O", "HOH"}, {"SOL", "HOH"}, {"TIP", "HOH"},
                                     {"HID", "HIS"}, {"HIE", "HIS"}, {"HIP", "HIS"}, {"HSD", "HIS"}, {"HSE", "HIS"},
                                     {"HSP", "HIS"}, {"CYX", "CYS"}, {"CYM", "CYS"}, {"UNK", "ALA"}, {"ASH", "ASP"},
                                     {"GLH", "GLU"}, {"LYN", "LYS"}, {"DA5", "DA"},  {"DA3", "DA"},  {"DC5", "DC"},
                                     {"DC3", "DC"},  {"DG5", "DG"},  {"DG3", "DG"},  {"DT5", "DT"},  {"DT3", "DT"}};
const Spellings ATOM_SPELLINGS = {{"O1P", "OP1"}, {"O2P", "OP2"}, {"O3P", "OP3"}, {"C5M", "C7"}, {"CD", "CD1"},
                                  {"OT1", "O"},   {"OC1", "O"},   {"O1", "O"},    {"OW", "O"},   {"OH2", "O"},
                                  {"OT2", "OXT"}, {"OC2", "OXT"}, {"O2", "OXT"},  {"OT", "OXT"}, {"HN", "H"}};

void read_dictionary(gemmi::MonLib &library, gemmi::cif::Document document) {
#ifdef GEMMI_HEADERS_ONLY
    library.add_monomers_if_present(document);
    gemmi::insert_chemlinks(document, library.links);
    gemmi::insert_chemmods(document, library.modifications);
    if (gemmi::cif::Block *list = document.find_block("comp_list"))
        for (auto row : list->find("_chem_comp.", {"id", "group"}))
            if (auto found = library.monomers.find(row.str(0));
                found != library.monomers.end() && !library.residue_infos.count(row.str(0)))
                set_group(library, found->second, row.str(1));
#else
    library.read_monomer_doc(document);
#endif
}

/* Debian's library has typing errors in HIS and TRP, for which the built-in values serve. */
void read_file(gemmi::MonLib &library, FileBytes file) {
    try {
        read_dictionary(library, parse_cif(file));
    } catch (const std::exception &error) {
        if (!gemmi::find_tabulated_residue(gemmi::path_basename(file.name, {".cif"})).is_standard())
            gemmi::fail("the dictionary '", file.name, "' cannot be read: ", error.what());
    }
}

/* An ion needs no dictionary, but a link may name it. */
void add_ions(gemmi::MonLib &library, const gemmi::Model &member) {
    for (gemmi::const_CRA at : member.all()) {
        const string &name = at.residue->name;
        const bool is_alone = std::all_of(at.residue->atoms.begin(), at.residue->atoms.end(),
                                          [&](const gemmi::Atom &atom) { return atom.name == at.atom->name; });
        if (!is_alone)
            continue;
        gemmi::Residue respelt = *at.residue; /* SOL, for one, is a water */
        if (respell(respelt, library))
            continue;
        ChemComp &ion = library.monomers[name];
        ion.name = name;
        add_atom(ion, at.atom->name, at.atom->element);
        set_group(library, ion, "non-polymer");
    }
}

string spelling_in(const ChemComp &compound, const gemmi::Atom &atom) {
    string name = atom.name;
    if (!has_atom(compound, name))
        std::replace(name.begin(), name.end(), '*', '\'');
    if (!has_atom(compound, name) && atom.is_hydrogen() && name[0] == 'D')
        name[0] = 'H';
    for (const auto &[old, usual] : ATOM_SPELLINGS)
        if (!has_atom(compound, name) && name == old && has_atom(compound, usual))
            return usual;
    return name;
}

bool is_hydrogen(const ChemComp &compound, const string &name) {
    return has_atom(compound, name) && compound.get_atom(name).is_hydrogen();
}

Valence valence_of(const ChemComp &compound, const gemmi::Residue &residue, const gemmi::Atom &atom, bool nuclei) {
    constexpr double NUCLEUS_BEYOND_CLOUD = 0.12, FLATTEST_PYRAMID = 113;
    Valence valence = {0, missing_neighbours(compound, residue, atom)};
    for (const gemmi::Restraints::Bond &bond : compound.rt.bonds) {
        const gemmi::Restraints::AtomId *other = bond.other(atom.name);
        valence.neighbours += other != nullptr;
        if (other && is_hydrogen(compound, other->atom))
            valence.hydrogen_length = !nuclei                          ? bond.value
                                      : std::isnan(bond.value_nucleus) ? bond.value + NUCLEUS_BEYOND_CLOUD
                                                                       : bond.value_nucleus;
    }
    for (const gemmi::Restraints::Angle &angle : compound.rt.angles)
        valence.is_pyramid |= angle.id2 == atom.name && angle.value < FLATTEST_PYRAMID &&
                              (is_hydrogen(compound, angle.id1.atom) || is_hydrogen(compound, angle.id3.atom));
    if (residue.name == "HIS" && (atom.name == "ND1" || atom.name == "NE2"))
        valence.hydrogen_length = 0; /* either may bear the proton */
    return valence;
}

} // namespace

#ifdef GEMMI_HEADERS_ONLY
string group_of(const ChemComp &compound) {
    return compound.group;
}

void set_group(gemmi::MonLib &library, ChemComp &compound, const string &group) {
    const bool is_nucleotide = group == "DNA/RNA";
    compound.group = gemmi::iends_with(group, "l-peptide") || group == "D-peptide" ? "peptide"
                     : is_nucleotide                                               ? "DNA"
                     : gemmi::ends_with(group, "-pyranose")                        ? "pyranose"
                                                                                   : group;
    library.residue_infos[compound.name].kind = gemmi::chemcomp_group_to_kind(compound.group);
}
#else
string group_of(const ChemComp &compound) {
    return ChemComp::group_str(compound.group);
}

void set_group(gemmi::MonLib & /* library */, ChemComp &compound, const string &group) {
    compound.set_group(group);
}
#endif

bool has_atom(const ChemComp &compound, const string &name) {
    return compound.find_atom(name) != compound.atoms.end();
}

void add_atom(ChemComp &compound, const string &name, gemmi::Element element) {
#ifdef GEMMI_HEADERS_ONLY
    compound.atoms.push_back({name, element});
#else
    compound.atoms.push_back({name, "", element});
#endif
}

gemmi::MonLib read_dictionaries(Dictionaries dictionaries, const OwnedModel &model) {
    gemmi::MonLib library;
    for (int i = 0; i < dictionaries.count; i++)
        read_file(library, dictionaries.files[i]);
    add_standard_chemistry(library);
    for (const gemmi::Model &member : model.structure.models)
        add_ions(library, member);
    return library;
}

const ChemComp *respell(gemmi::Residue &residue, const gemmi::MonLib &library) {
    const auto knows_atoms = [&](const string &name) {
        const auto found = library.monomers.find(name);
        return found != library.monomers.end() &&
               std::all_of(residue.atoms.begin(), residue.atoms.end(), [&](const gemmi::Atom &atom) {
                   return atom.is_hydrogen() || has_atom(found->second, spelling_in(found->second, atom));
               });
    };
    for (const auto &[old, usual] : RESIDUE_SPELLINGS)
        if (residue.name == old && !knows_atoms(old) && knows_atoms(usual))
            residue.name = usual;
    const auto found = library.monomers.find(residue.name);
    if (found == library.monomers.end())
        return nullptr;
    for (gemmi::Atom &atom : residue.atoms)
        atom.name = spelling_in(found->second, atom);
    return &found->second;
}

int missing_neighbours(const ChemComp &compound, const gemmi::Residue &residue, const gemmi::Atom &atom) {
    int missing = 0;
    for (const gemmi::Restraints::Bond &bond : compound.rt.bonds)
        if (const gemmi::Restraints::AtomId *other = bond.other(atom.name))
            missing += !is_hydrogen(compound, other->atom) && !residue.find_atom(other->atom, '*');
    return missing;
}

} // namespace bridge

const char *valences_find(const AtomicModel *model, Dictionaries dictionaries, bool nuclei, Valence *valences) {
    using namespace bridge;
    return guarded([&] {
        const gemmi::MonLib library = read_dictionaries(dictionaries, owner_of(model));
        for (const gemmi::Model &member : owner_of(model).structure.models)
            for (const gemmi::Chain &chain : member.chains)
                for (gemmi::Residue residue : chain.residues)
                    if (const ChemComp *compound = respell(residue, library))
                        for (const gemmi::Atom &atom : residue.atoms)
                            valences[atom.serial] = valence_of(*compound, residue, atom, nuclei);
    });
}
