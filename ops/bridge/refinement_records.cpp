/* Replaces what a model's header says of an earlier refinement by the figures of this one. */
#include "bridge/internal.hpp"

#include <gemmi/symmetry.hpp>

namespace bridge {

namespace {

using std::string;

struct Figure {
    const char *remark; /* as REFMAC words it, which other programs parse */
    const char *tag;    /* of _refine; or a type of _refine_ls_restr */
    string value;
};

string fixed(double value, int decimals) {
    char text[32];
    std::snprintf(text, sizeof text, "%.*f", decimals, value);
    return std::isnan(value) ? "" : text;
}

std::vector<Figure> figures_of(const Refinement &r) {
    std::vector<Figure> figures = {
        {"RESOLUTION RANGE HIGH (ANGSTROMS) :", "ls_d_res_high", fixed(r.d_min, 3)},
        {"RESOLUTION RANGE LOW  (ANGSTROMS) :", "ls_d_res_low", fixed(r.d_max, 3)},
        {"NUMBER OF REFLECTIONS             :", "ls_number_reflns_obs", fixed(r.work_count + r.free_count, 0)},
        {"R VALUE            (WORKING SET) :", "ls_R_factor_R_work", fixed(r.r_work, 4)},
        {"FREE R VALUE                     :", "ls_R_factor_R_free", fixed(r.r_free, 4)},
        {"FREE R VALUE TEST SET COUNT      :", "ls_number_reflns_R_free", fixed(r.free_count, 0)},
        {"RMS BOND LENGTHS             (A) :", "r_bond_refined_d", fixed(r.rms_bonds, 4)},
        {"RMS BOND ANGLES        (DEGREES) :", "r_angle_refined_deg", fixed(r.rms_angles, 3)}};
    gemmi::vector_remove_if(figures, [](const Figure &figure) { return figure.value.empty(); });
    return figures;
}

/* As in "k,h,-l". */
string law_text(const double *law) {
    gemmi::Op op = gemmi::Op::identity();
    for (int i = 0; i < 9; i++)
        op.rot[i % 3][i / 3] = int(std::lround(law[i] * gemmi::Op::DEN));
    string text = op.triplet();
    for (char &c : text)
        c = c >= 'x' ? "hkl"[c - 'x'] : c;
    return text;
}

int remark_number(const string &line) {
    return gemmi::starts_with(line, "REMARK") && line.size() > 7 ? gemmi::string_to_int(line.substr(7, 3), false) : -1;
}

bool precedes_method(const string &line) {
    return is_record(line, {"HEADER", "OBSLTE", "TITLE", "SPLIT", "CAVEAT", "COMPND", "SOURCE", "KEYWDS"});
}

bool precedes_remarks(const string &line) {
    return precedes_method(line) ||
           is_record(line, {"EXPDTA", "NUMMDL", "MDLTYP", "AUTHOR", "REVDAT", "SPRSDE", "JRNL"}) ||
           remark_number(line) == 0 || remark_number(line) == 1;
}

void replace_method(std::vector<string> &lines, const string &method) {
    const auto is_method = [](const string &line) { return gemmi::starts_with(line, "EXPDTA"); };
    for (const string &line : lines)
        if (is_method(line) && line.find(method) != string::npos)
            return;
    gemmi::vector_remove_if(lines, is_method);
    lines.insert(std::find_if_not(lines.begin(), lines.end(), precedes_method), "EXPDTA    " + method);
}

void replace_method(gemmi::cif::Block &block, const string &entry_id, const string &method) {
    if (values_of(block, {"_exptl.method"}).find(method) == string::npos)
        block.init_mmcif_loop("_exptl.", {"entry_id", "method"}).add_row({entry_id, gemmi::cif::quote(method)});
}

void replace_software(gemmi::cif::Block &block, const Refinement &r) {
    std::vector<std::vector<string>> rows;
    for (auto row : block.find("_software.", {"name", "?version", "?classification"}))
        if (!row.has(2) || gemmi::to_lower(row.str(2)) != "refinement")
            rows.push_back({row[0], row.has(1) ? row[1] : "?", row.has(2) ? row[2] : "?"});
    rows.push_back({"gradpipe", r.version, "refinement"});
    gemmi::cif::Loop &loop = block.init_mmcif_loop("_software.", {"name", "version", "classification", "pdbx_ordinal"});
    for (std::vector<string> &row : rows) {
        row.push_back(std::to_string(loop.length() + 1));
        loop.add_row(row);
    }
}

} // namespace

/* Remarks 500, 525 and 620 list the old model's outliers, distant waters and metal sites. */
string with_refinement(const string &pdb, const Refinement &r) {
    std::vector<string> lines = gemmi::split_str(pdb, '\n');
    gemmi::vector_remove_if(lines, [](const string &line) {
        return gemmi::in_vector(remark_number(line), {2, 3, 500, 525, 620});
    });
    if (r.method[0])
        replace_method(lines, r.method);
    std::vector<string> remarks = {"", "REFINEMENT.", string("  PROGRAM     : GRADPIPE ") + r.version, "",
                                   " DATA USED IN REFINEMENT."};
    for (const Figure &figure : figures_of(r))
        remarks.push_back(string("  ") + figure.remark + " " + figure.value);
    for (int i = 0; r.domains > 1 && i < r.domains; i++)
        remarks.insert(remarks.end(), {"  TWIN DOMAIN   : " + std::to_string(i + 1),
                                       "  TWIN OPERATOR : " + gemmi::to_upper(law_text(r.twin_laws + 9 * size_t(i))),
                                       "  TWIN FRACTION : " + fixed(r.twin_fractions[i], 3)});
    if (r.details[0])
        remarks.push_back(" OTHER REFINEMENT REMARKS: " + gemmi::to_upper(r.details));
    for (string &remark : remarks)
        remark = gemmi::rtrim_str(remark.insert(0, "REMARK   3 "));
    const string resolution = fixed(r.d_min, 2);
    remarks.insert(remarks.begin(),
                   {"REMARK   2", "REMARK   2 RESOLUTION." + string(8 - std::min<size_t>(resolution.size(), 7), ' ') +
                                      resolution + " ANGSTROMS."});
    lines.insert(std::find_if_not(lines.begin(), lines.end(), precedes_remarks), remarks.begin(), remarks.end());
    return gemmi::join_str(lines, '\n');
}

void set_refinement(gemmi::cif::Block &block, const Refinement &r) {
    for (const string &category : block.get_mmcif_category_names())
        for (const char *stale :
             {"_refine", "_pdbx_refine", "_pdbx_validate", "_pdbx_xplor", "_computing", "_pdbx_reflns_twin",
              "_struct_ncs_dom", "_struct_ncs_ens", "_em_3d_fitting", "_pdbx_struct_conn_angle"})
            if (gemmi::starts_with(category, stale))
                block.find_mmcif_category(category).erase();
    replace_software(block, r);
    const string *entry = block.find_value("_entry.id"), *method = block.find_value("_exptl.method");
    const string entry_id = entry ? *entry : "?";
    const string method_id = r.method[0] ? gemmi::cif::quote(r.method) : method ? *method : "?";
    if (r.method[0])
        replace_method(block, entry_id, r.method);
    block.set_pair("_refine.entry_id", entry_id);
    block.set_pair("_refine.pdbx_refine_id", method_id);
    block.set_pair("_refine.details", r.details[0] ? gemmi::cif::quote(r.details) : "?");
    const std::vector<Figure> figures = figures_of(r);
    for (const Figure &figure : figures)
        if (figure.tag[0] == 'l')
            block.set_pair(string("_refine.") + figure.tag, figure.value);
    gemmi::cif::Loop &restraints = block.init_mmcif_loop("_refine_ls_restr.", {"pdbx_refine_id", "type", "dev_ideal"});
    for (const Figure &figure : figures)
        if (figure.tag[0] == 'r')
            restraints.add_row({method_id, string(figure.tag), figure.value});
    gemmi::cif::Loop &twins = block.init_mmcif_loop("_pdbx_reflns_twin.", {"domain_id", "operator", "fraction"});
    for (int i = 0; r.domains > 1 && i < r.domains; i++)
        twins.add_row({std::to_string(i + 1), law_text(r.twin_laws + 9 * size_t(i)), fixed(r.twin_fractions[i], 3)});
}

} // namespace bridge
