/* Adds the links that a refinement restrained to a model's header. Other programs would take them for clashes. */
#include "bridge/internal.hpp"

#include <gemmi/enumstr.hpp>

#include <map>
#include <set>

namespace bridge {

namespace {

using gemmi::Connection;
using gemmi::CRA;
using std::string;

/* Every program makes these bonds itself. Numbers count too, since a file may have waters within a chain. */
bool continues_polymer(const CRA &before, const CRA &after) {
    const string &last = before.atom->name, &first = after.atom->name;
    const bool is_backbone = (last == "C" && first == "N") || (gemmi::starts_with(last, "O3") && first == "P");
    const bool is_next = before.chain == after.chain && after.residue == before.residue + 1;
    const int step = *after.residue->seqid.num - *before.residue->seqid.num;
    return is_backbone && (is_next || (before.chain->name == after.chain->name && (step == 0 || step == 1)));
}

bool needs_record(const CRA &a, const CRA &b, bool to_mate) {
    if (a.atom->is_hydrogen() || b.atom->is_hydrogen())
        return false;
    if (to_mate)
        return a.residue != b.residue || a.atom == b.atom;
    return a.residue != b.residue && !continues_polymer(a, b) && !continues_polymer(b, a);
}

/* A record with no conformer stands for each. */
bool is_end(const gemmi::AtomAddress &end, const CRA &at) {
    return end.chain_name == at.chain->name && end.res_id.seqid == at.residue->seqid &&
           end.res_id.name == at.residue->name && end.atom_name == at.atom->name &&
           (!end.altloc || !at.atom->altloc || end.altloc == at.atom->altloc);
}

bool is_listed(const gemmi::Structure &structure, const CRA &a, const CRA &b, bool to_mate) {
    return std::any_of(structure.connections.begin(), structure.connections.end(), [&](const Connection &link) {
        const bool has_ends = (is_end(link.partner1, a) && is_end(link.partner2, b)) ||
                              (is_end(link.partner1, b) && is_end(link.partner2, a));
        return has_ends && link.type != Connection::Hydrog && (link.asu == gemmi::Asu::Different) == to_mate;
    });
}

Connection::Type type_of(const CRA &a, const CRA &b) {
    if (a.atom->element.is_metal() || b.atom->element.is_metal())
        return Connection::MetalC;
    const auto is_cysteines = [](const CRA &at) { return at.residue->name == "CYS" && at.atom->name == "SG"; };
    return is_cysteines(a) && is_cysteines(b) ? Connection::Disulf : Connection::Covale;
}

void add_link(gemmi::Structure &structure, const CRA &a, const CRA &b, bool to_mate) {
    Connection link;
    link.type = type_of(a, b);
    link.asu = to_mate ? gemmi::Asu::Different : gemmi::Asu::Same;
    link.partner1 = gemmi::make_address(*a.chain, *a.residue, *a.atom);
    link.partner2 = gemmi::make_address(*b.chain, *b.residue, *b.atom);
    size_t number = structure.connections.size();
    do
        link.name = gemmi::connection_type_to_string(link.type) + std::to_string(++number);
    while (structure.find_connection_by_name(link.name));
    structure.connections.push_back(link);
}

/* The last `count` records of this name in `fresh` go before the first line that must follow them. */
void insert_records(std::vector<string> &lines, const std::vector<string> &fresh, const char *name, ptrdiff_t count) {
    const auto is_named = [&](const string &line) { return is_record(line, {name}); };
    const auto follows = [&](const string &line) {
        return !is_named(line) && is_record(line, {"LINK", "CISPEP", "SITE", "CRYST1", "ORIGX", "SCALE", "MTRIX",
                                                   "MODEL", "ATOM", "HETATM"});
    };
    std::vector<string> records;
    std::copy_if(fresh.begin(), fresh.end(), std::back_inserter(records), is_named);
    const auto first = records.end() - std::min(count, ptrdiff_t(records.size()));
    lines.insert(std::find_if(lines.begin(), lines.end(), follows), first, records.end());
}

using Row = std::map<string, string>;

/* Adds to `tags` those that it lacks. */
std::vector<Row> rows_of(gemmi::cif::Block &block, const string &category, std::vector<string> &tags) {
    gemmi::cif::Table table = block.find_mmcif_category(category);
    std::vector<Row> rows(table.length());
    for (int column = 0; column < int(table.width()); column++) {
        const string tag = table.tags()[size_t(column)].substr(category.size());
        if (!gemmi::in_vector(tag, tags))
            tags.push_back(tag);
        for (size_t row = 0; row < rows.size(); row++)
            rows[row][tag] = table[int(row)][size_t(column)];
    }
    return rows;
}

/* The old rows stay as they are, since they have columns that gemmi does not keep. */
void append_new_rows(gemmi::cif::Block &block, gemmi::cif::Block &fresh, const string &category) {
    std::vector<string> tags;
    std::vector<Row> rows = rows_of(block, category, tags);
    std::set<string> known;
    for (Row &row : rows)
        known.insert(gemmi::cif::as_string(row["id"]));
    for (Row &row : rows_of(fresh, category, tags))
        if (!known.count(gemmi::cif::as_string(row["id"])))
            rows.push_back(row);
    gemmi::cif::Loop &loop = block.init_mmcif_loop(category, tags);
    for (Row &row : rows)
        for (const string &tag : tags)
            loop.values.push_back(row[tag].empty() ? "?" : row[tag]);
}

} // namespace

/* A header's links hold for every model of the file, so the first model decides. */
void add_links(gemmi::Structure &structure, AtomPairs bonds, bool to_mates) {
    std::vector<CRA> atoms;
    for (CRA at : structure.first_model().all())
        atoms.push_back(at);
    for (const int64_t *ends = bonds.atoms; ends < bonds.atoms + 2 * bonds.count; ends += 2) {
        const size_t first = size_t(std::min(ends[0], ends[1])), last = size_t(std::max(ends[0], ends[1]));
        if (last < atoms.size() && needs_record(atoms[first], atoms[last], to_mates) &&
            !is_listed(structure, atoms[first], atoms[last], to_mates))
            add_link(structure, atoms[first], atoms[last], to_mates);
    }
}

void add_link_records(std::vector<string> &lines, const std::vector<string> &fresh,
                      const std::vector<Connection> &added) {
    const ptrdiff_t disulfides = std::count_if(added.begin(), added.end(),
                                               [](const Connection &link) { return link.type == Connection::Disulf; });
    insert_records(lines, fresh, "SSBOND", disulfides);
    insert_records(lines, fresh, "LINK", ptrdiff_t(added.size()) - disulfides);
}

void add_link_records(gemmi::cif::Block &block, gemmi::cif::Block &fresh) {
    append_new_rows(block, fresh, "_struct_conn.");
    append_new_rows(block, fresh, "_struct_conn_type.");
}

} // namespace bridge
