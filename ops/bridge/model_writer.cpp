/* Writes a model that was read, with new atomic parameters. In the format that it came in, the file keeps all its
 * other records; in the other format, those that gemmi can translate. */
#ifdef GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#endif
#include "bridge/internal.hpp"

#include <gemmi/to_cif.hpp>
#include <gemmi/to_mmcif.hpp>
#include <gemmi/to_pdb.hpp>

#include <sstream>

namespace bridge {

namespace {

using std::string;

void change_displacement(gemmi::Atom &atom, double b, const double *u) {
    if (std::all_of(u, u + 6, [](double entry) { return entry == 0; })) {
        atom.aniso = {0, 0, 0, 0, 0, 0};
        atom.b_iso = float(b);
        return;
    }
    double isotropic = b / gemmi::u_to_b();
    float old_trace = atom.aniso.trace();
    atom.aniso = {float(u[0] + isotropic),
                  float(u[1] + isotropic),
                  float(u[2] + isotropic),
                  float(u[3]),
                  float(u[4]),
                  float(u[5])};
    if (std::fabs(atom.aniso.trace() - old_trace) > 1e-5)
        atom.b_iso = float(gemmi::u_to_b() * atom.aniso.trace() / 3);
}

void change_atoms(gemmi::Structure &structure, const AtomicModel &like, const ModelChanges &changes) {
    const double *b = changes.b ? changes.b : like.b, *u = changes.u ? changes.u : like.u;
    auto rounded = [](double x) { return std::round(x * 1000) / 1000; };
    for (gemmi::Model &member : structure.models) {
        for (gemmi::CRA at : member.all()) {
            int64_t i = at.atom->serial;
            const double *xyz = changes.xyz + 3 * i;
            at.atom->pos = gemmi::Position(rounded(xyz[0]), rounded(xyz[1]), rounded(xyz[2]));
            at.atom->occ = changes.occ ? float(changes.occ[i]) : at.atom->occ;
            change_displacement(*at.atom, b[i], u + 6 * i);
        }
    }
}

bool change_crystal(gemmi::Structure &structure, const Crystal *crystal) {
    if (!crystal)
        return false;
    const gemmi::SpaceGroup &group = group_of(*crystal);
    if (structure.cell.approx(cell_of(*crystal), 5e-4) && structure.find_spacegroup() == &group)
        return false;
    structure.cell = cell_of(*crystal);
    structure.spacegroup_hm = group.pdb_name();
    structure.setup_cell_images(); /* links to symmetry mates are written with their operators */
    return true;
}

std::vector<string> lines_of(const string &text) {
    return gemmi::split_str(gemmi::rtrim_str(text), '\n');
}

std::vector<string> atom_serials(const std::vector<string> &lines) {
    std::vector<string> serials;
    for (const string &line : lines)
        if (is_record(line, {"ATOM", "HETATM"}))
            serials.push_back(line.substr(6, 5));
    return serials;
}

/* The old header and, while the atoms keep their numbers, the old CONECT records, around the new coordinates. */
void splice(const std::vector<string> &old, const std::vector<string> &fresh, bool new_crystal, std::ostream &out) {
    auto ends_header = [&](const string &line) {
        return is_record(line, {"MODEL", "ATOM", "HETATM"}) ||
               (new_crystal && is_record(line, {"CRYST1", "ORIGX", "SCALE", "MTRIX"}));
    };
    auto header_end = std::find_if(old.begin(), old.end(), ends_header);
    for (auto line = old.begin(); line != old.end(); ++line)
        if (line < header_end || is_record(*line, {"REMARK", "SSBOND", "LINK", "CISPEP"}))
            out << *line << '\n';
    for (auto line = std::find_if(fresh.begin(), fresh.end(), ends_header); line + 1 < fresh.end(); ++line)
        out << *line << '\n';
    bool same_serials = atom_serials(old) == atom_serials(fresh);
    for (const string &line : old)
        if (same_serials && is_record(line, {"CONECT"}))
            out << line << '\n';
    out << "END\n";
}

void write_pdb(const OwnedModel &like, const gemmi::Structure &structure, bool new_crystal, std::ostream &out) {
    std::ostringstream fresh;
    gemmi::write_pdb(structure, fresh);
    if (like.pdb_text.empty() || like.ncs_copies) {
        out << fresh.str();
        return;
    }
    const std::vector<string> fresh_lines = lines_of(fresh.str());
    std::vector<string> old = lines_of(like.pdb_text);
    const auto &links = structure.connections;
    add_link_records(old, fresh_lines, {links.begin() + ptrdiff_t(like.structure.connections.size()), links.end()});
    splice(old, fresh_lines, new_crystal, out);
}

void write_mmcif(const OwnedModel &like, const gemmi::Structure &structure, bool new_crystal,
                 const Refinement *refinement, std::ostream &out) {
    gemmi::cif::Document document = like.document;
    gemmi::MmcifOutputGroups groups(document.blocks.empty());
    groups.atoms = groups.group_pdb = true;
    if (new_crystal)
        groups.cell = groups.symmetry = true;
    if (like.rearranged)
        groups.ncs = groups.struct_asym = groups.conn = true;
    if (document.blocks.empty())
        document.blocks.emplace_back();
    if (new_crystal)
        document.blocks[0].find_mmcif_category("_atom_sites.").erase();
    gemmi::update_mmcif_block(structure, document.blocks[0], groups);
    if (!groups.conn && structure.connections.size() > like.structure.connections.size()) {
        gemmi::MmcifOutputGroups links(false);
        links.conn = true;
        gemmi::cif::Block fresh;
        gemmi::update_mmcif_block(structure, fresh, links);
        add_link_records(document.blocks[0], fresh);
    }
    if (refinement)
        set_refinement(document.blocks[0], *refinement);
    gemmi::cif::write_cif_to_stream(out, document, gemmi::cif::Style::Pdbx);
}

} // namespace

} // namespace bridge

const char *model_write(const AtomicModel *like, const ModelChanges *changes, bool as_cif, const char *path) {
    using namespace bridge;
    return guarded([&] {
        gemmi::Structure structure = owner_of(like).structure;
        change_atoms(structure, *like, *changes);
        bool new_crystal = change_crystal(structure, changes->crystal);
        add_links(structure, changes->bonds, false);
        add_links(structure, changes->mate_bonds, true);
        std::ostringstream out;
        if (as_cif)
            write_mmcif(owner_of(like), structure, new_crystal, changes->refinement, out);
        else
            write_pdb(owner_of(like), structure, new_crystal, out);
        write_file(path, changes->refinement && !as_cif ? with_refinement(out.str(), *changes->refinement) : out.str());
    });
}

const char *model_misfit_for_pdb(const AtomicModel *model) {
    return bridge::guarded([&] {
        for (const gemmi::Model &member : bridge::owner_of(model).structure.models)
            for (gemmi::const_CRA at : member.all())
                if (at.chain->name.size() > 2 || at.residue->name.size() > 3 || at.atom->name.size() > 4)
                    gemmi::fail("the names of atom " + gemmi::atom_str(at));
    });
}
