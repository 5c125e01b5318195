/* Ownership and messages, space groups and radiations. */
#include "bridge/internal.hpp"

#include <gemmi/twin.hpp>

#include <fstream>
#include <map>
#include <mutex>

namespace bridge {

namespace {

std::mutex owners_lock;
std::map<const void *, std::shared_ptr<void>> owners;

} // namespace

const char *keep_message(const char *message) {
    thread_local std::string kept;
    return kept.assign(message).c_str();
}

void keep_alive(const void *view, std::shared_ptr<void> owner) {
    std::lock_guard<std::mutex> lock(owners_lock);
    owners[view] = std::move(owner);
}

void write_file(const char *path, const std::string &bytes) {
    std::ofstream out(path, std::ios::binary);
    out << bytes;
    out.close();
    if (!out)
        gemmi::fail(std::strerror(errno));
}

Crystal describe_crystal(const gemmi::UnitCell &cell, const std::string &name, const gemmi::SpaceGroup *group) {
    if (!cell.is_crystal() || !(cell.volume > 0))
        return {};
    Crystal crystal = {{cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma}};
    name.copy(crystal.group, sizeof crystal.group - 1);
    if (!group)
        return crystal;
    int64_t *next = crystal.symops;
    for (gemmi::Op op : group->operations()) {
        for (int row = 0; row < 3; row++) {
            for (int entry : op.rot[row])
                *next++ = entry / gemmi::Op::DEN;
            *next++ = op.tran[row];
        }
        crystal.symop_count++;
    }
    return crystal;
}

unsigned radiations_in(const std::string &text) {
    const std::string words = gemmi::to_lower(text);
    const auto bit = [&](const char *word, Radiation kind) {
        return unsigned(words.find(word) != std::string::npos) << kind;
    };
    /* A model from a micrograph says nothing of the crystal that it is placed in. */
    const unsigned electrons = bit("electron", ELECTRONS) & ~bit("microscopy", ELECTRONS);
    return bit("x-ray", XRAYS) | electrons | bit("neutron", NEUTRONS);
}

std::string values_of(gemmi::cif::Block &block, std::initializer_list<const char *> tags) {
    std::string text;
    for (const char *tag : tags)
        for (const std::string &value : block.find_values(tag))
            text += gemmi::cif::as_string(value) + '\n';
    return text;
}

gemmi::UnitCell cell_of(const Crystal &crystal) {
    const double *c = crystal.cell;
    return {c[0], c[1], c[2], c[3], c[4], c[5]};
}

const gemmi::SpaceGroup &group_of(const Crystal &crystal) {
    std::vector<gemmi::Op> ops(crystal.symop_count, gemmi::Op::identity());
    const int64_t *next = crystal.symops;
    for (gemmi::Op &op : ops) {
        for (int row = 0; row < 3; row++) {
            for (int &entry : op.rot[row])
                entry = int(*next++) * gemmi::Op::DEN;
            op.tran[row] = int(*next++);
        }
        op.wrap();
    }
    const gemmi::SpaceGroup *group = gemmi::find_spacegroup_by_ops(gemmi::split_centering_vectors(ops));
    if (!group)
        gemmi::fail("'symops' are not the operators of any tabulated space group");
    return *group;
}

} // namespace bridge

void bridge_free(void *made) {
    std::lock_guard<std::mutex> lock(bridge::owners_lock);
    bridge::owners.erase(made);
}

const char *crystal_check_group(const Crystal *crystal) {
    return bridge::guarded([&] { bridge::group_of(*crystal); });
}

const char *crystal_twin_laws(const Crystal *crystal, double obliquity, double laws[MOST_LAWS * 9], int *count) {
    return bridge::guarded([&] {
        std::vector<gemmi::Op> ops =
            gemmi::find_twin_laws(bridge::cell_of(*crystal), &bridge::group_of(*crystal), obliquity, false);
        ops.insert(ops.begin(), gemmi::Op::identity());
        *count = std::min<int>(int(ops.size()), MOST_LAWS);
        for (int i = 0; i < 9 * *count; i++)
            laws[i] = double(ops[size_t(i / 9)].rot[i / 3 % 3][i % 3]) / gemmi::Op::DEN;
    });
}
