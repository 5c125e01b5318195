/* Reads MTZ, and structure-factor mmCIF, which is held as an MTZ. */
#include "bridge/reflections.hpp"

#include <gemmi/numb.hpp>

#include <map>

namespace bridge {

namespace {

using gemmi::fail;
using gemmi::Mtz;
using std::string;

/* A label need only be unique within its dataset. */
string unique_name(const Mtz &mtz, const Mtz::Column &column) {
    for (const Mtz::Dataset &dataset : mtz.datasets)
        if (dataset.id == column.dataset_id && mtz.count(column.label) > 1)
            return dataset.crystal_name + "/" + dataset.dataset_name + "/" + column.label;
    return column.label;
}

void describe(OwnedReflections &table) {
    const Mtz &mtz = table.mtz;
    for (const Mtz::Column &column : mtz.columns) {
        table.names.push_back(unique_name(mtz, column));
        table.type_list += column.type;
    }
    for (const string &name : table.names)
        table.label_list.push_back(name.c_str());
    if (table.type_list.compare(0, 3, "HHH") != 0)
        fail("its first three columns are not H, K and L");
    table.rows = mtz.nreflections;
    table.columns = int(mtz.columns.size());
    table.labels = table.label_list.data();
    table.types = table.type_list.c_str();
    table.values = mtz.data.data();
    table.crystal = describe_crystal(mtz.get_cell(), mtz.spacegroup_name, mtz.spacegroup);
    for (int64_t row = 0; row < table.rows; row++)
        for (const float *index = table.values + row * table.columns, *end = index + 3; index < end; index++)
            if (!(std::fabs(*index) < 1e5F) || *index != std::round(*index))
                fail("the indices of reflection ", std::to_string(row + 1), " are not whole numbers");
}

void find_equivalents(OwnedReflections &table) {
    const gemmi::SpaceGroup &group = table.mtz.spacegroup ? *table.mtz.spacegroup : gemmi::get_spacegroup_p1();
    const gemmi::ReciprocalAsu asu(&group);
    const gemmi::GroupOps ops = group.operations();
    std::map<gemmi::Miller, std::pair<int32_t, int>> firsts; /* the number, and the parity that tells the hand */
    for (size_t row = 0; row < size_t(table.rows); row++) {
        const auto [index, operation] = asu.to_asu(table.mtz.get_hkl(row * table.mtz.columns.size()), ops);
        const auto [number, parity] = firsts.try_emplace(index, int32_t(firsts.size()), operation % 2).first->second;
        table.uniques.push_back(number);
        table.mates.push_back(operation % 2 != parity && !ops.is_reflection_centric(index));
    }
    table.unique_count = int64_t(firsts.size());
    table.unique = table.uniques.data();
    table.is_mate = table.mates.data();
}

void find_wavelengths(OwnedReflections &table) {
    table.wavelength_list.resize(table.mtz.columns.size());
    for (const Mtz::Column &column : table.mtz.columns)
        for (const Mtz::Dataset &dataset : table.mtz.datasets)
            if (dataset.id == column.dataset_id)
                table.wavelength_list[column.idx] = float(dataset.wavelength);
    table.wavelengths = table.wavelength_list.data();
}

/* The headers are read first, so that a count that is too large for the file allocates nothing. */
void read_mtz(FileBytes file, Mtz &mtz) {
    const gemmi::MemoryStream whole(file.bytes, size_t(file.size));
    gemmi::MemoryStream for_start = whole, for_headers = whole, for_data = whole;
    Mtz start, headers;
    start.read_first_bytes(for_start);
    if (start.header_offset < 21 || start.header_offset > file.size / 4 - 20)
        fail("it is cut short: the header at its end is missing");
    headers.read_stream(for_headers, false);
    if (headers.columns.empty() || headers.nreflections < 0 ||
        int64_t(headers.columns.size()) * headers.nreflections > headers.header_offset - 21)
        fail("its header is damaged, or counts more reflections than it holds");
    if (!headers.batches.empty())
        fail("its reflections are unmerged; scale and merge them first");
    mtz.read_stream(for_data, true);
    std::replace(mtz.data.begin(), mtz.data.end(), mtz.valm, NAN);
    mtz.valm = NAN;
}

struct Translation {
    const char *tag, *label;
    char type;
};

const Translation TRANSLATIONS[] = {{"index_h", "H", 'H'},
                                    {"index_k", "K", 'H'},
                                    {"index_l", "L", 'H'},
                                    {"status", STATUS_LABEL, 'I'},
                                    {"pdbx_r_free_flag", "FreeR_flag", 'I'},
                                    {"F_meas_au", "FP", 'F'},
                                    {"F_meas_sigma_au", "SIGFP", 'Q'},
                                    {"F_meas", "F", 'F'},
                                    {"F_meas_sigma", "SIGF", 'Q'},
                                    {"pdbx_F_plus", "F(+)", 'G'},
                                    {"pdbx_F_plus_sigma", "SIGF(+)", 'L'},
                                    {"pdbx_F_minus", "F(-)", 'G'},
                                    {"pdbx_F_minus_sigma", "SIGF(-)", 'L'},
                                    {"intensity_meas", "I", 'J'},
                                    {"intensity_sigma", "SIGI", 'Q'},
                                    {"F_squared_meas", "FSQ", 'J'},
                                    {"F_squared_sigma", "SIGFSQ", 'Q'},
                                    {"pdbx_I_plus", "I(+)", 'K'},
                                    {"pdbx_I_plus_sigma", "SIGI(+)", 'M'},
                                    {"pdbx_I_minus", "I(-)", 'K'},
                                    {"pdbx_I_minus_sigma", "SIGI(-)", 'M'}};

float translate(const Translation &column, const string &text) {
    if (column.label == string(STATUS_LABEL)) {
        const string status = gemmi::to_lower(gemmi::cif::as_string(text));
        return status == "f" ? 0 : status == "o" ? 1 : NAN;
    }
    const double number = gemmi::cif::as_number(text);
    if (std::isnan(number) && !gemmi::cif::is_null(text))
        fail("it has '", text, "' in _refln.", column.tag, ", which is not a number");
    return float(number);
}

/* Later blocks may leave the cell and the group to the first. */
void read_crystal(gemmi::cif::Block &block, Mtz &mtz) {
    for (auto row :
         block.find("_cell.", {"length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"})) {
        auto at = [&](size_t i) { return gemmi::cif::as_number(row[i], 0); };
        if (at(0) * at(1) * at(2) * at(3) * at(4) * at(5) > 0)
            mtz.cell.set(at(0), at(1), at(2), at(3), at(4), at(5));
    }
    for (const char *tag : {"_symmetry.space_group_name_H-M", "_space_group.name_H-M_alt"})
        if (const string *name = block.find_value(tag); name && !gemmi::cif::is_null(*name))
            mtz.spacegroup_name = gemmi::cif::as_string(*name);
    mtz.spacegroup = gemmi::find_spacegroup_by_name(mtz.spacegroup_name, mtz.cell.alpha, mtz.cell.gamma);
}

void read_cif(FileBytes file, OwnedReflections &table) {
    Mtz &mtz = table.mtz;
    gemmi::cif::Document document = parse_cif(file);
    auto block = std::find_if(document.blocks.begin(), document.blocks.end(),
                              [](auto &b) { return b.has_tag("_refln.index_h"); });
    if (block == document.blocks.end())
        fail("it has no merged reflections");
    read_crystal(document.blocks[0], mtz);
    read_crystal(*block, mtz);
    table.radiations = radiations_in(values_of(*block, {"_exptl.method", "_diffrn_radiation.pdbx_scattering_type",
                                                        "_diffrn_radiation.probe", "_diffrn.details"}));
    mtz.add_dataset("HKL_base");
    mtz.add_dataset("observed").wavelength =
        std::strtod(values_of(*block, {"_diffrn_radiation_wavelength.wavelength"}).c_str(), nullptr);
    std::vector<string> tags;
    std::vector<Translation> found;
    for (const Translation &column : TRANSLATIONS) {
        if (!block->has_tag("_refln." + string(column.tag)))
            continue;
        tags.emplace_back(column.tag);
        found.push_back(column);
        mtz.add_column(column.label, column.type, column.type == 'H' ? 0 : 1, -1, false);
    }
    for (auto row : block->find("_refln.", tags))
        for (size_t i = 0; i < found.size(); i++)
            mtz.data.push_back(translate(found[i], row[i]));
    mtz.nreflections = int(mtz.data.size() / found.size());
}

} // namespace

} // namespace bridge

const char *reflections_read(FileBytes file, bool is_cif, const ReflectionTable **table) {
    using namespace bridge;
    return guarded([&] {
        auto made = std::make_shared<OwnedReflections>();
        if (is_cif)
            read_cif(file, *made);
        else
            read_mtz(file, made->mtz);
        describe(*made);
        find_equivalents(*made);
        find_wavelengths(*made);
        hand_over(made, table);
    });
}

const char *reflections_unique(const Crystal *crystal, double d_min, const ReflectionTable **table) {
    using namespace bridge;
    return guarded([&] {
        auto made = std::make_shared<OwnedReflections>();
        Mtz &mtz = made->mtz;
        mtz.cell = cell_of(*crystal);
        mtz.spacegroup = &group_of(*crystal);
        mtz.add_base();
        const gemmi::ReciprocalAsu asu(mtz.spacegroup);
        const gemmi::GroupOps ops = mtz.spacegroup->operations();
        const gemmi::Miller most = mtz.cell.get_hkl_limits(d_min);
        for (gemmi::Miller h = {-most[0]}; h[0] <= most[0]; h[0]++)
            for (h[1] = -most[1]; h[1] <= most[1]; h[1]++)
                for (h[2] = -most[2]; h[2] <= most[2]; h[2]++)
                    if (h != gemmi::Miller{} && asu.is_in(h) && mtz.cell.calculate_d(h) >= d_min &&
                        !ops.is_systematically_absent(h))
                        mtz.data.insert(mtz.data.end(), {float(h[0]), float(h[1]), float(h[2])});
        mtz.nreflections = int(mtz.data.size() / 3);
        describe(*made);
        hand_over(made, table);
    });
}
