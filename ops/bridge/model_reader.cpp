/* Reads PDB and mmCIF, once their atoms' records have been checked and mended. */
#include "bridge/internal.hpp"

#include <gemmi/assembly.hpp>
#include <gemmi/mmcif.hpp>
#include <gemmi/modify.hpp>
#include <gemmi/pdb.hpp>
#include <gemmi/polyheur.hpp>

#include <set>

namespace bridge {

namespace {

using gemmi::fail;
using std::string;

/* Gives `tag` a value in every row, from the column `source` if there is one. */
void supply_column(gemmi::cif::Loop &loop, const string &tag, const string &source, const string &otherwise) {
    if (loop.has_tag(tag))
        return;
    int from = loop.find_tag(source);
    std::vector<string> values;
    for (auto row = loop.values.begin(); row != loop.values.end(); row += ptrdiff_t(loop.width())) {
        values.insert(values.end(), row, row + ptrdiff_t(loop.width()));
        values.push_back(from >= 0 ? row[from] : otherwise);
    }
    loop.values = std::move(values);
    loop.tags.push_back(tag);
}

void mend_atom_sites(gemmi::cif::Block &block) {
    const string site = "_atom_site.";
    if (gemmi::cif::Loop *loop = block.find_values(site + "Cartn_x").get_loop()) {
        supply_column(*loop, site + "occupancy", "", "1");
        supply_column(*loop, site + "B_iso_or_equiv", "", "20");
        supply_column(*loop, site + "label_alt_id", "", ".");
        supply_column(*loop, site + "label_asym_id", site + "auth_asym_id", "A");
        supply_column(*loop, site + "auth_seq_id", site + "label_seq_id", "1");
    }
    const std::vector<string> needed = {"id", "type_symbol", "Cartn_x", "Cartn_y", "Cartn_z"};
    for (const string &tag : needed)
        if (!block.has_tag(site + tag))
            fail("it has no column ", site, tag);
    for (auto row : block.find(site, needed)) {
        string place = "atom " + row[0];
        check_element(row.str(1), place);
        for (int i = 2; i < 5; i++)
            check_number(row[i], "coordinate", place);
    }
}

gemmi::Structure read_mmcif(FileBytes file, gemmi::cif::Document &document) {
    document = parse_cif(file);
    auto &blocks = document.blocks;
    auto block = std::find_if(blocks.begin(), blocks.end(), [](auto &b) { return b.has_tag("_atom_site.Cartn_x"); });
    if (block == blocks.end())
        fail("it has no atoms");
    std::rotate(blocks.begin(), block, block + 1);
    mend_atom_sites(blocks[0]);
    return gemmi::make_structure_from_block(blocks[0]);
}

gemmi::Structure read_pdb(FileBytes file, string &text) {
    text = mended_pdb(file);
    return gemmi::read_pdb_from_memory(text.data(), text.size(), file.name);
}

void keep_chains(gemmi::Structure &structure, const char *const *chains) {
    std::set<string> present, wanted;
    for (const gemmi::Chain &chain : structure.first_model().chains)
        present.insert(chain.name);
    for (; *chains; wanted.insert(*chains++))
        if (!present.count(*chains))
            fail("it has no chain '", *chains, "'; its chains are ", gemmi::join_str(present, ", "));
    for (gemmi::Model &model : structure.models)
        gemmi::vector_remove_if(model.chains, [&](const gemmi::Chain &chain) { return !wanted.count(chain.name); });
}

void rearrange(OwnedModel &model, ModelChoice choice) {
    gemmi::Structure &structure = model.structure;
    for (const gemmi::NcsOp &op : structure.ncs)
        model.ncs_copies += choice.expand_ncs && !op.given;
    if (model.ncs_copies)
        gemmi::expand_ncs(structure, gemmi::HowToNameCopiedChain::Short);
    if (choice.chains)
        keep_chains(structure, choice.chains);
    if (!choice.hydrogens)
        gemmi::remove_hydrogens(structure);
    size_t members = structure.models.size();
    if (choice.members && members > 1 && members != size_t(choice.members))
        fail("'members' is ", std::to_string(choice.members), ", but it has ", std::to_string(members), " models");
    if (size_t(choice.members) > members) {
        structure.models.resize(size_t(choice.members), gemmi::Model(structure.models[0]));
        structure.renumber_models();
    }
    model.rearranged = model.ncs_copies || choice.chains || structure.models.size() != members;
}

int32_t atomic_number(OwnedModel &model, gemmi::const_CRA at) {
    if (at.atom->element != gemmi::El::X)
        return at.atom->element.atomic_number();
    if (!gemmi::starts_with(at.residue->name, "UN"))
        fail("the element of atom " + gemmi::atom_str(at) + " is not known");
    if (model.warning_text.empty())
        model.warning_text = "atoms of no known element, such as " + gemmi::atom_str(at) + ", are taken for oxygen\n";
    return 8;
}

void add_atom(OwnedModel &model, gemmi::const_CRA at) {
    const gemmi::Atom &atom = *at.atom;
    const auto &u = atom.aniso;
    model.xyzs.insert(model.xyzs.end(), {atom.pos.x, atom.pos.y, atom.pos.z});
    model.us.insert(model.us.end(), {u.u11, u.u22, u.u33, u.u12, u.u13, u.u23});
    model.bs.push_back(u.nonzero() ? 0 : atom.b_iso);
    model.occs.push_back(atom.occ);
    model.elements.push_back(atomic_number(model, at));
    model.deuteriums.push_back(atom.element == gemmi::El::D);
    model.conformers.push_back(static_cast<unsigned char>(atom.altloc));
    if (!std::isfinite(atom.b_iso + atom.occ + u.u11 + u.u22 + u.u33 + u.u12 + u.u13 + u.u23))
        fail("the occupancy, B or U of atom " + gemmi::atom_str(at) + " is not a number");
}

void add_member(OwnedModel &model, const gemmi::Model &member, std::set<string> &names) {
    for (const gemmi::Chain &chain : member.chains) {
        for (const gemmi::Residue &residue : chain.residues) {
            int32_t index = model.residues.empty() ? 0 : model.residues.back() + 1;
            model.residues.insert(model.residues.end(), residue.atoms.size(), index);
            for (const gemmi::Atom &atom : residue.atoms)
                add_atom(model, {&chain, &residue, &atom});
            if (names.insert(residue.name).second)
                model.residue_names.push_back(residue.name.c_str());
        }
    }
    model.starts.push_back(int32_t(model.occs.size()));
    for (const gemmi::Connection &link : model.structure.connections) {
        if (link.asu != gemmi::Asu::Different || link.type == gemmi::Connection::Hydrog)
            continue;
        const gemmi::Atom *a = member.find_cra(link.partner1, true).atom,
                          *b = member.find_cra(link.partner2, true).atom;
        if (a && b)
            model.mate_bonds.insert(model.mate_bonds.end(), {a->serial, b->serial});
    }
}

/* The file's matrix has few digits, and is often older than the last change to the cell. */
bool has_unusual_frame(const gemmi::UnitCell &cell) {
    gemmi::UnitCell usual(cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma);
    return cell.is_crystal() &&
           !(cell.frac.mat.multiply(usual.orth.mat).approx(gemmi::Mat33(), 0.02) && cell.frac.vec.length() < 1e-3);
}

void fill_fields(OwnedModel &model) {
    const gemmi::Structure &structure = model.structure;
    std::set<string> names;
    model.starts = {0};
    for (const gemmi::Model &member : structure.models)
        add_member(model, member, names);
    model.residue_names.push_back(nullptr);
    if (model.occs.empty())
        fail("it has no atoms");
    model.atoms = int64_t(model.occs.size());
    model.members = int64_t(structure.models.size());
    model.xyz = model.xyzs.data();
    model.b = model.bs.data();
    model.u = model.us.data();
    model.occ = model.occs.data();
    model.element = model.elements.data();
    model.conformer = model.conformers.data();
    model.residue = model.residues.data();
    model.offsets = model.starts.data();
    model.mate_bond = model.mate_bonds.data();
    model.mate_bond_count = int64_t(model.mate_bonds.size() / 2);
    model.deuterium = model.deuteriums.data();
    model.radiations = radiations_in(model.pdb_text.empty() ? values_of(model.document.blocks[0], {"_exptl.method"})
                                                            : structure.get_info("_exptl.method"));
    model.crystal = describe_crystal(structure.cell, structure.spacegroup_hm, structure.find_spacegroup());
    model.unusual_frame = has_unusual_frame(structure.cell);
    model.warnings = model.warning_text.c_str();
}

} // namespace

} // namespace bridge

const char *model_read(FileBytes file, bool is_cif, ModelChoice choice, const AtomicModel **model) {
    using namespace bridge;
    return guarded([&] {
        auto made = std::make_shared<OwnedModel>();
        made->structure = is_cif ? read_mmcif(file, made->document) : read_pdb(file, made->pdb_text);
        gemmi::setup_entities(made->structure);
        made->tls_groups = choice.tls ? add_tls(*made) : 0;
        rearrange(*made, choice);
        int next = 0;
        for (gemmi::Model &member : made->structure.models)
            next = number_atoms(member, next);
        fill_fields(*made);
        hand_over(made, model);
    });
}

const char *const *model_residue_names(const AtomicModel *model) {
    return bridge::owner_of(model).residue_names.data();
}

const char *model_atom_name(const AtomicModel *model, int64_t atom) {
    for (const gemmi::Model &member : bridge::owner_of(model).structure.models) {
        for (gemmi::const_CRA at : member.all()) {
            if (at.atom->serial != atom)
                continue;
            const std::string conformer = at.atom->altloc ? std::string{'.', at.atom->altloc} : "";
            const std::string name = gemmi::cat(at.chain->name, ' ', at.residue->name, ' ', at.residue->seqid.str(),
                                                ' ', at.atom->name, conformer);
            return bridge::keep_message(gemmi::trim_str(name).c_str());
        }
    }
    return "?";
}
