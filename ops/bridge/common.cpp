/* Ownership and messages, elements and space groups. */
#include "bridge/internal.hpp"

#include <gemmi/c4322.hpp>
#include <gemmi/it92.hpp>

#include <fstream>
#include <map>
#include <mutex>

namespace bridge {

namespace {

std::mutex owners_lock;
std::map<const void *, std::shared_ptr<void>> owners;

template <class Coefficients>
void copy_gaussians(const Coefficients &from, int count, double *a, double *b) {
    for (int k = 0; k < 5; k++) {
        a[k] = k < count ? from.a(k) : from.c();
        b[k] = k < count ? from.b(k) : 0;
    }
}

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

void element_form_factor(int element, bool electrons, double a[5], double b[5]) {
    if (electrons)
        bridge::copy_gaussians(gemmi::C4322<double>::data[element], 5, a, b);
    else
        bridge::copy_gaussians(gemmi::IT92<double>::data[element], 4, a, b);
}

double element_covalent_radius(int element) {
    return gemmi::Element(element).covalent_r();
}

bool element_is_metal(int element) {
    return gemmi::Element(element).is_metal();
}
