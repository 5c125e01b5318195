/* Adds the TLS groups of a file's header to atoms whose B is only the residual. Schomaker and Trueblood (1968). */
#include "bridge/internal.hpp"

#include <gemmi/numb.hpp>

namespace bridge {

namespace {

using gemmi::Mat33;
using std::string;

struct Range {
    string chain;
    int first, last;
};

struct Group {
    std::vector<Range> ranges;
    bool holds_all = false;
    gemmi::Position origin;
    std::map<char, Mat33> tensors = {{'T', Mat33(0)}, {'L', Mat33(0)}, {'S', Mat33(0)}}; /* angstroms and degrees */
};

struct Header {
    std::vector<Group> groups;
    string text; /* in upper case: what it says of the B values and of the program */

    bool says(const char *words) const {
        return text.find(words) != string::npos;
    }
};

void read_remark(Group &group, const string &remark) {
    const string line = gemmi::to_upper(remark);
    const size_t colon = line.find(':');
    const string value = gemmi::trim_str(remark.substr(colon + 1)); /* chains a and A differ */
    const std::vector<string> words = gemmi::split_str_multi(value);
    const auto has = [&](const char *key) { return line.find(key) < colon; };
    if (has("RESIDUE RANGE") && (words.size() == 4 || words.size() == 2))
        group.ranges.push_back({words.size() == 4 ? words[0] : "",
                                gemmi::string_to_int(words[words.size() / 2 - 1], false),
                                gemmi::string_to_int(words.back(), false)});
    group.holds_all |= has("SELECTION") && gemmi::to_upper(value) == "ALL";
    char *next = const_cast<char *>(value.c_str());
    for (int axis = 0; has("ORIGIN") && axis < 3; axis++)
        group.origin.at(axis) = std::strtod(next, &next);
    for (size_t at = colon; at != string::npos; at = line.find(':', at + 1)) {
        const int row = line[at - 2] - '1', column = line[at - 1] - '1';
        if (group.tensors.count(line[at - 3]) && row >= 0 && row < 3 && column >= 0 && column < 3)
            group.tensors[line[at - 3]][row][column] = std::strtod(&line[at + 1], nullptr);
    }
}

Header header_of(const std::vector<string> &remarks) {
    Header header;
    for (const string &remark : remarks) {
        if (!gemmi::starts_with(remark, "REMARK   3"))
            continue;
        const string line = gemmi::to_upper(remark);
        header.text += line;
        if (line.find("TLS GROUP :") != string::npos)
            header.groups.emplace_back();
        else if (!header.groups.empty() && line.find(':') != string::npos)
            read_remark(header.groups.back(), remark);
    }
    return header;
}

Group group_of(gemmi::cif::Block &block, const string &id, size_t row) {
    const auto number = [&](const string &name) {
        gemmi::cif::Column column = block.find_values("_pdbx_refine_tls." + name);
        return column ? gemmi::cif::as_number(column[int(row)], 0) : 0;
    };
    Group group;
    group.origin = {number("origin_x"), number("origin_y"), number("origin_z")};
    for (auto &[letter, tensor] : group.tensors)
        for (int i = 0; i < 9; i++)
            tensor[i / 3][i % 3] = number(gemmi::cat(letter, '[', i / 3 + 1, "][", i % 3 + 1, ']'));
    for (auto range : block.find("_pdbx_refine_tls_group.", {"refine_tls_id", "?beg_auth_asym_id", "?beg_auth_seq_id",
                                                             "?end_auth_seq_id", "?selection_details"})) {
        if (range[0] == id && range.has2(1) && range.has2(2) && range.has2(3))
            group.ranges.push_back(
                {range.str(1), gemmi::string_to_int(range.str(2), false), gemmi::string_to_int(range.str(3), false)});
        group.holds_all |= range[0] == id && range.has2(4) && gemmi::to_upper(range.str(4)) == "ALL";
    }
    return group;
}

Header header_of(gemmi::cif::Block &block) {
    Header header;
    header.text = gemmi::to_upper(values_of(block, {"_refine.pdbx_TLS_residual_ADP_flag", "_refine.details",
                                                    "_software.name", "_computing.structure_refinement"}));
    for (const string &id : block.find_values("_pdbx_refine_tls.id"))
        header.groups.push_back(group_of(block, id, header.groups.size()));
    return header;
}

bool holds(const Group &group, const gemmi::CRA &at) {
    return group.holds_all || std::any_of(group.ranges.begin(), group.ranges.end(), [&](const Range &range) {
               const int number = *at.residue->seqid.num;
               return range.chain == at.chain->name && number >= range.first && number <= range.last;
           });
}

/* T + A L A^T + A S + S^T A^T, where A turns a small rotation into the atom's shift. T and L give their upper halves.
 */
gemmi::SMat33<double> displacement(const Group &group, const gemmi::Position &place) {
    const auto symmetric = [](const Mat33 &m) {
        return gemmi::SMat33<double>{m[0][0], m[1][1], m[2][2], m[0][1], m[0][2], m[1][2]};
    };
    const gemmi::Vec3 r = (place - group.origin) * gemmi::rad(1);
    const Mat33 arm(0, r.z, -r.y, -r.z, 0, r.x, r.y, -r.x, 0), screw = arm.multiply(group.tensors.at('S'));
    return symmetric(group.tensors.at('T')) + symmetric(group.tensors.at('L')).transformed_by(arm) + symmetric(screw) +
           symmetric(screw.transpose());
}

} // namespace

int add_tls(OwnedModel &model) {
    const Header header =
        model.pdb_text.empty() ? header_of(model.document.blocks[0]) : header_of(model.structure.raw_remarks);
    std::vector<std::pair<gemmi::Atom *, gemmi::SMat33<double>>> parts;
    size_t with_u = 0, too_small = 0, atoms = 0;
    for (gemmi::Model &member : model.structure.models) {
        for (gemmi::CRA at : member.all()) {
            const auto group =
                std::find_if(header.groups.begin(), header.groups.end(), [&](const Group &g) { return holds(g, at); });
            atoms++;
            with_u += at.atom->aniso.nonzero();
            if (group == header.groups.end() || at.atom->aniso.nonzero())
                continue;
            parts.emplace_back(at.atom, displacement(*group, at.atom->pos));
            too_small += at.atom->b_iso < gemmi::u_to_b() * parts.back().second.trace() / 3;
        }
    }
    /* REFMAC writes residuals unless it says otherwise. A total cannot be less than its TLS part. */
    const bool is_said =
        header.says("RESIDUAL B FACTORS ONLY") || header.says("RESIDUAL ONLY") || header.says("LIKELY RESIDUAL");
    const bool is_total = header.says("SUM OF TLS") || header.says("WITH TLS ADDED") || 4 * with_u > atoms;
    const bool is_refmacs = header.says("REFMAC") && !header.says("PHENIX") && !header.says("BUSTER");
    if (header.groups.empty() || is_total || !(is_said || is_refmacs || 4 * too_small > parts.size()))
        return 0;
    if (parts.empty() && is_said)
        gemmi::fail("its B values are residuals, but its TLS groups name no range of its residues; add them with "
                    "TLSANL, or set tls=false");
    for (auto &[atom, part] : parts) {
        const gemmi::SMat33<double> u = part.added_kI(atom->b_iso / gemmi::u_to_b());
        atom->aniso = {float(u.u11), float(u.u22), float(u.u33), float(u.u12), float(u.u13), float(u.u23)};
        atom->b_iso = float(gemmi::u_to_b() * u.trace() / 3);
    }
    return parts.empty() ? 0 : int(header.groups.size());
}

} // namespace bridge
