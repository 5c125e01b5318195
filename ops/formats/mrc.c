#include "formats/mrc.h"

#include "formats/crystal_file.h"

#include <stddef.h>

static const bool HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

static MrcHeader header_of(FileBytes file, bool big_endian) {
    MrcHeader header;
    for (size_t i = 0; i < sizeof header; i++) {
        const size_t from = big_endian != HOST_IS_BIG_ENDIAN && i < offsetof(MrcHeader, magic) ? i ^ 3 : i;
        ((char *)&header)[i] = (char)((int64_t)from < file.size ? file.bytes[from] : 0);
    }
    return header;
}

bool mrc_is_sane(const MrcHeader *h) {
    bool sane = (h->mode >= 0 && h->mode <= 16) || h->mode == 101;
    for (int i = 0; i < 3; i++)
        sane &= h->size[i] > 0 && h->size[i] < 1 << 24 && h->axes[i] >= 0 && h->axes[i] <= 3;
    return sane;
}

/* Many programs leave the stamp unset, or set it wrongly, so it decides only where both orders make sense. */
bool mrc_is_big_endian(const gp_file *source) {
    const FileBytes file = file_bytes(source);
    const MrcHeader little = header_of(file, false), big = header_of(file, true);
    if (mrc_is_sane(&little) != mrc_is_sane(&big))
        return mrc_is_sane(&big);
    return little.byte_order[0] == 0x11 || (little.byte_order[0] != 0x44 && big.size[0] < little.size[0]);
}

MrcHeader mrc_header(const gp_file *file) {
    return header_of(file_bytes(file), mrc_is_big_endian(file));
}

void mrc_find_axes(gp_graph *graph, const gp_file *file, const MrcHeader *h, int stored_as[3]) {
    const bool unset = !h->axes[0] && !h->axes[1] && !h->axes[2];
    if (!unset && h->axes[0] * h->axes[1] * h->axes[2] != 6)
        gp_fail(graph, "the map '%s' has the axis order %d, %d, %d, which is not an order of 1, 2 and 3",
                gp_file_name(file), h->axes[0], h->axes[1], h->axes[2]);
    for (int i = 0; i < 3; i++)
        stored_as[unset ? i : h->axes[i] - 1] = i;
}

MrcHeader mrc_header_by_xyz(gp_graph *graph, const gp_file *file) {
    const MrcHeader stored = mrc_header(file);
    MrcHeader h = stored;
    int stored_as[3] = {0};
    mrc_find_axes(graph, file, &stored, stored_as);
    for (int i = 0; i < 3; i++) {
        h.axes[i] = i + 1;
        h.size[i] = stored.size[stored_as[i]];
        h.start[i] = stored.start[stored_as[i]];
        h.sampling[i] = stored.sampling[i] > 0 ? stored.sampling[i] : h.size[i];
    }
    return h;
}

double mrc_spacing(const MrcHeader *by_xyz, int axis) {
    return (double)by_xyz->cell[axis] / by_xyz->sampling[axis];
}

double mrc_origin(const MrcHeader *by_xyz, int axis) {
    const float *origin = by_xyz->origin;
    const bool is_set = origin[0] != 0 || origin[1] != 0 || origin[2] != 0;
    return is_set ? origin[axis] : by_xyz->start[axis] * mrc_spacing(by_xyz, axis);
}
