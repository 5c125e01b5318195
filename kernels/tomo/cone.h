/* Cone-beam projection by Joseph's method, its transpose, and the back-projection of FDK.
 *
 * A ray is followed along its main axis, on which it moves fastest. In each plane across that it takes a bilinear
 * sample at `crossing + lever * slope`, where the lever counts planes from the volume's middle. */
#ifndef KERNELS_TOMO_CONE_H
#define KERNELS_TOMO_CONE_H

#include "common/kernel.h"

/* The volume's axes. A ray's other two are (DOWN, ACROSS) if its main one is SLICES, and else the third and SLICES. */
enum { CONE_SLICES, CONE_DOWN, CONE_ACROSS };
/* Zeros round the copies that the kernels read, so that they test no bounds. */
enum { CONE_VOLUME_BORDER = 2, CONE_ROW_BORDER = 4 };
enum { CONE_VIEW_BYTES = 320, CONE_COLUMN_NUMBERS = 8, CONE_SPARE_PIXELS = 32 };

typedef struct {
    int64_t sides[3]; /* of the volume */
    int64_t views, rows, columns;
    /* For derivatives by the geometry. Bit k of `derivative` differentiates each sample along the ray's other axis k,
     * and the lever to this `power` weights it. */
    int derivative, power;
    const void *geometry; /* [views, 12] */
    void *volume, *projections, *workspace;
} ConeArgs;

DECLARE_KERNEL(cone_project, ConeArgs)
DECLARE_KERNEL(cone_main_axes, ConeArgs) /* of each ray, as int32 in `projections` */
DECLARE_KERNEL(cone_backproject, ConeArgs)
DECLARE_KERNEL(cone_backproject_fdk, ConeArgs)

/* Each kernel's workspace starts with the views. */
static inline int64_t cone_views_bytes(const ConeArgs *args) {
    return round_up(args->views * CONE_VIEW_BYTES, 256);
}

/* Projection reads a copy of the volume in which the slices are the last axis, as rays above each other then read
 * neighbouring memory. */
static inline int64_t cone_packed_voxels(const ConeArgs *args) {
    const int64_t both = 2 * (int64_t)CONE_VOLUME_BORDER;
    return (args->sides[0] + both) * (args->sides[1] + both) * (args->sides[2] + both);
}

/* Which kinds of view there are, as 0 or 1. Only the device knows, so kernels that have nothing to do end at once. */
typedef struct {
    int32_t upright, leaning;
    int32_t
        unbounded; /* a leaning view that sums of integers cannot hold: it is not finite, or its rays are too dense */
} ConeCensus;

/* Back-projection likewise reads views as [columns + 2, height], some at a time. */
typedef struct {
    int64_t height, views;
    int64_t columns, pixels, census, bytes; /* offsets in the workspace, and its size */
} ConeViewLayout;

static inline ConeViewLayout cone_view_layout(const ConeArgs *args, int64_t real_bytes) {
    const int64_t most_bytes = 1 << 30;
    ConeViewLayout layout = {
        round_up(args->rows + 2 * (int64_t)CONE_ROW_BORDER, 8), 0, 0, 0, 0, cone_views_bytes(args)};
    const int64_t view_bytes = (args->columns + 2) * layout.height * real_bytes;
    layout.views = divide_up(args->views, divide_up(args->views * view_bytes, most_bytes));
    layout.columns = carve(&layout.bytes, layout.views * args->columns * CONE_COLUMN_NUMBERS * real_bytes);
    layout.pixels = carve(&layout.bytes, layout.views * view_bytes + CONE_SPARE_PIXELS * real_bytes);
    layout.census = carve(&layout.bytes, sizeof(ConeCensus));
    return layout;
}

#endif
