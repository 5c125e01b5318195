/* Writes new columns beside those of a reflection file that was read. */
#ifdef GEMMI_HEADERS_ONLY
#define GEMMI_WRITE_IMPLEMENTATION
#endif
#include "bridge/reflections.hpp"

#include <map>

namespace bridge {

namespace {

using gemmi::Mtz;
using std::string;

constexpr char FLAG_LABEL[] = "FreeR_flag";

/* An amplitude is measured if it has a sigma, and calculated if it has a phase or is named so. */
bool is_calculated(const ReflectionTable &table, size_t column) {
    const char type = table.types[column], next = table.types[column + 1];
    const string label = gemmi::to_upper(table.labels[column]);
    const bool is_named_so = gemmi::starts_with(label, "FC") || label.find("MODEL") != string::npos;
    return type == 'P' || type == 'W' ||
           ((type == 'F' || type == 'G') && next != 'Q' && next != 'L' && (next == 'P' || is_named_so));
}

/* Gives `mtz` the columns of `like` that stay, and returns their places there. */
std::vector<size_t> inherit_columns(Mtz &mtz, const OwnedReflections &like, const ReflectionChanges &changes,
                                    const ReflectionTable &added) {
    mtz.title = like.mtz.title;
    mtz.history = like.mtz.history;
    mtz.datasets = like.mtz.datasets;
    std::vector<size_t> kept;
    for (const Mtz::Column &column : like.mtz.columns) {
        const bool is_replaced = std::count(added.labels + 3, added.labels + added.columns, column.label) > 0 ||
                                 (changes.free && column.label == FLAG_LABEL);
        if (column.idx >= 3 &&
            (is_replaced || ((changes.drops_calculated || changes.law) && is_calculated(like, column.idx))))
            continue;
        mtz.columns.push_back(column);
        mtz.columns.back().parent = &mtz;
        mtz.columns.back().idx = kept.size();
        kept.push_back(column.idx);
    }
    return kept;
}

void inherit_rows(Mtz &mtz, const ReflectionTable &like, const ReflectionChanges &changes,
                  const std::vector<size_t> &kept) {
    for (int64_t row = 0; row < like.rows; row++) {
        const float *values = like.values + row * like.columns;
        const size_t start = mtz.data.size();
        for (size_t column : kept)
            mtz.data.push_back(values[column]);
        for (size_t i = 0; changes.law && i < 3; i++)
            mtz.data[start + i] = float(std::round(values[0] * changes.law[i] + values[1] * changes.law[3 + i] +
                                                   values[2] * changes.law[6 + i]));
        if (changes.free)
            mtz.data.push_back(changes.free[like.unique[row]] ? 0 : 1);
        mtz.data.resize(start + mtz.columns.size(), NAN);
    }
}

/* gemmi 0.5's own function gets a Friedel mate's phase wrong. */
void move_to_asu(std::vector<float> &row, const char *types, const gemmi::SpaceGroup *group,
                 const gemmi::GroupOps &ops) {
    const gemmi::Miller index = {int(row[0]), int(row[1]), int(row[2])};
    const auto [moved, operation] = gemmi::ReciprocalAsu(group).to_asu(index, ops);
    const double shift = gemmi::deg(ops.sym_ops[size_t(operation - 1) / 2].phase_shift(index));
    std::copy(moved.begin(), moved.end(), row.begin());
    for (size_t i = 3; i < row.size(); i++)
        if (types[i] == 'P')
            row[i] = float(std::remainder((operation % 2 ? 1 : -1) * (row[i] + shift), 360));
}

/* Each goes into the first row of its index that is still open, or into a new one. */
void add_rows(Mtz &mtz, const ReflectionTable &added, bool in_asu) {
    const size_t width = mtz.columns.size();
    const gemmi::GroupOps ops = mtz.spacegroup->operations();
    std::multimap<gemmi::Miller, size_t> unmatched;
    for (size_t start = 0; start < mtz.data.size(); start += width)
        unmatched.emplace(mtz.get_hkl(start), start);
    for (int64_t row = 0; row < added.rows; row++) {
        std::vector<float> values(added.values + row * added.columns, added.values + (row + 1) * added.columns);
        if (in_asu)
            move_to_asu(values, added.types, mtz.spacegroup, ops);
        const gemmi::Miller index = {int(values[0]), int(values[1]), int(values[2])};
        auto match = unmatched.lower_bound(index);
        size_t start = mtz.data.size();
        if (match != unmatched.end() && match->first == index) {
            start = match->second;
            unmatched.erase(match);
        } else {
            mtz.data.insert(mtz.data.end(), values.begin(), values.begin() + 3);
            mtz.data.resize(start + width, NAN);
        }
        std::copy_backward(values.begin() + 3, values.end(), mtz.data.begin() + ptrdiff_t(start + width));
    }
    mtz.nreflections = int(mtz.data.size() / width);
}

} // namespace

} // namespace bridge

const char *reflections_write(const ReflectionTable *like, const ReflectionChanges *changes,
                              const ReflectionTable *added, const char *path) {
    using namespace bridge;
    return guarded([&] {
        Mtz mtz;
        mtz.cell = cell_of(added->crystal);
        mtz.spacegroup = &group_of(added->crystal);
        std::vector<size_t> kept;
        if (like)
            kept = inherit_columns(mtz, *static_cast<const OwnedReflections *>(like), *changes, *added);
        else
            mtz.add_base();
        const int dataset = mtz.add_dataset("gradpipe").id;
        if (changes->free)
            mtz.add_column(FLAG_LABEL, 'I', dataset, -1, false);
        for (int i = 3; i < added->columns; i++)
            mtz.add_column(added->labels[i], added->types[i], dataset, -1, false);
        if (like)
            inherit_rows(mtz, *like, *changes, kept);
        if (changes->law)
            mtz.ensure_asu();
        add_rows(mtz, *added, changes->law != nullptr);
        if (changes->law) {
            mtz.set_cell_for_all(cell_of(added->crystal));
            mtz.sort();
        }
        string bytes;
        mtz.write_to_string(bytes);
        write_file(path, bytes);
    });
}
