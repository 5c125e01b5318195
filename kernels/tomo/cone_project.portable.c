/* One item follows one ray. */
#include "tomo/cone_rays.h"

/* A block has rays above each other, in a few columns of a few neighbouring views, which cross the same voxels. Blocks
 * that run together have more such views, so the volume comes from the device's memory once for all of them. */
enum { BLOCK_RAYS = 512, BLOCK_VIEWS = 4, BLOCKS_OF_VIEWS = 4 };

typedef struct {
    ConeArgs args;
    ConeView *views;
    real *packed;
    uint32_t strides[3];
    int32_t tile_rows, tile_columns; /* of a block, for each of its views */
    gp_reporter reporter;
} Tracing;

GP_SHARED void find_view(const Tracing *t, int64_t index) {
    t->views[index] = cone_view(&t->args, index);
    if (!t->views[index].is_valid)
        gp_report(t->reporter, index);
}

GP_SHARED void pack_voxel(const Tracing *t, int64_t item) {
    const int64_t *sides = t->args.sides;
    const int64_t border = CONE_VOLUME_BORDER;
    int64_t j;
    int64_t z;
    const int64_t i = place_in_tiles(item, sides[2] + 2 * border, sides[0] + 2 * border, &j, &z);
    if (j >= sides[2] + 2 * border || z >= sides[0] + 2 * border)
        return;
    const bool is_inside = z >= border && z < sides[0] + border && i >= border && i < sides[1] + border &&
                           j >= border && j < sides[2] + border;
    t->packed[i * t->strides[CONE_DOWN] + j * t->strides[CONE_ACROSS] + z] =
        is_inside ? ((const real *)t->args.volume)[((z - border) * sides[1] + i - border) * sides[2] + j - border] : 0;
}

/* A ray among the voxels. */
typedef struct {
    real crossing[2], slope[2];
    real first, last; /* levers */
    uint32_t origin;  /* of the first plane */
    uint32_t strides[3];
} Path;

/* Keeps the planes in which the ray is within a voxel and a half of the volume. The border covers the rest. */
GP_SHARED void cut_path(Path *path, int k, int64_t length) {
    const real low = CONE_VOLUME_BORDER - (real)1.5 - path->crossing[k];
    const real high = low + (real)(length + 2);
    if (path->slope[k] == 0) {
        path->last = low <= 0 && high >= 0 ? path->last : path->first - 1;
        return;
    }
    path->first = fmax(path->first, (path->slope[k] > 0 ? low : high) / path->slope[k]);
    path->last = fmin(path->last, (path->slope[k] > 0 ? high : low) / path->slope[k]);
}

GP_SHARED Path path_of(const Tracing *t, const ConeRay *ray) {
    const real middle = middle_of(ALONG(t->args.sides, ray->axes[0]));
    Path path;
    path.first = -middle;
    path.last = middle;
    for (int k = 0; k < 3; k++)
        path.strides[k] = ALONG(t->strides, ray->axes[k]);
    for (int k = 0; k < 2; k++) {
        path.crossing[k] = crossing_index(&t->args, ray, k);
        path.slope[k] = ray->slope[k];
        cut_path(&path, k, ALONG(t->args.sides, ray->axes[k + 1]));
    }
    const real plane = ceil(fmin(path.first, middle + 1) + middle);
    path.first = plane - middle;
    path.origin = ((uint32_t)plane + CONE_VOLUME_BORDER) * path.strides[0];
    return path;
}

/* It is inlined with constants for the usual ray. */
GP_SHARED real sum_along(const real *packed, const Path *path, uint32_t last_stride, int derivative, int power) {
    const int planes = path->last < path->first ? 0 : (int)(path->last - path->first) + 1;
    uint32_t origin = path->origin;
    real lever = path->first;
    real sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int plane = 0; plane < planes; plane++) {
        real first;
        real second;
        const uint32_t at =
            origin + split_product(times_plus(lever, path->slope[0], path->crossing[0]), 1, &first) * path->strides[1] +
            split_product(times_plus(lever, path->slope[1], path->crossing[1]), 1, &second) * last_stride;
        const real *near = packed + at;
        const real *far = packed + (at + path->strides[1]);
        const real near_rise = near[last_stride] - near[0];
        const real far_rise = far[last_stride] - far[0];
        const real low = derivative & 2 ? near_rise : near[0] + second * near_rise;
        const real high = derivative & 2 ? far_rise : far[0] + second * far_rise;
        sum += lever_power(lever, power) * (derivative & 1 ? high - low : low + first * (high - low));
        origin += path->strides[0];
        lever += 1;
    }
    return sum;
}

GP_SHARED void trace_ray(const Tracing *t, int64_t item) {
    const ConeArgs *args = &t->args;
    const int within = (int)(item % BLOCK_RAYS);
    const int64_t tile = item / BLOCK_RAYS / BLOCKS_OF_VIEWS;
    const int64_t across = divide_up(args->columns, t->tile_columns);
    const int64_t down = divide_up(args->rows, t->tile_rows);
    const int64_t row = tile / across % down * t->tile_rows + within % t->tile_rows;
    const int64_t column = tile % across * t->tile_columns + within / t->tile_rows % t->tile_columns;
    const int64_t index = (tile / across / down * BLOCKS_OF_VIEWS + item / BLOCK_RAYS % BLOCKS_OF_VIEWS) * BLOCK_VIEWS +
                          within / (BLOCK_RAYS / BLOCK_VIEWS);
    if (row >= args->rows || column >= args->columns || index >= args->views)
        return;
    real *pixel = (real *)args->projections + (index * args->rows + row) * args->columns + column;
    if (!t->views[index].is_valid) {
        *pixel = 0;
        return;
    }
    const ConeRay ray =
        cone_ray(&t->views[index], (real)column - middle_of(args->columns), (real)row - middle_of(args->rows));
    const Path path = path_of(t, &ray);
    const bool is_usual = ray.axes[0] != CONE_SLICES && args->derivative == 0 && args->power == 0;
    *pixel =
        step_length(&ray) * (is_usual ? sum_along(t->packed, &path, 1, 0, 0)
                                      : sum_along(t->packed, &path, path.strides[2], args->derivative, args->power));
}

GP_SHARED void find_main_axis(const Tracing *t, int64_t item) {
    const ConeArgs *args = &t->args;
    const real column = (real)(item % args->columns) - middle_of(args->columns);
    const real row = (real)(item / args->columns % args->rows) - middle_of(args->rows);
    ((int32_t *)args->projections)[item] = cone_ray(&t->views[item / args->columns / args->rows], column, row).axes[0];
}

DEFINE_PASS(find_view, Tracing)
DEFINE_PASS(pack_voxel, Tracing)
DEFINE_PASS(find_main_axis, Tracing)
DEFINE_TILED_PASS(trace_ray, Tracing, BLOCK_RAYS)

static Tracing begin(const gp_stream *stream, const ConeArgs *args) {
    Tracing t;
    t.args = *args;
    t.views = (ConeView *)args->workspace;
    t.packed = (real *)((char *)args->workspace + cone_views_bytes(args));
    t.strides[CONE_SLICES] = 1;
    t.strides[CONE_ACROSS] = (uint32_t)args->sides[CONE_SLICES] + 2 * CONE_VOLUME_BORDER;
    t.strides[CONE_DOWN] = t.strides[CONE_ACROSS] * ((uint32_t)args->sides[CONE_ACROSS] + 2 * CONE_VOLUME_BORDER);
    t.tile_rows = WARP;
    while (t.tile_rows >= 2 * args->rows)
        t.tile_rows /= 2;
    t.tile_columns = BLOCK_RAYS / BLOCK_VIEWS / t.tile_rows;
    t.reporter = stream->reporter;
    find_view_pass(stream, &t, args->views);
    return t;
}

PORTABLE_KERNEL(cone_project, ConeArgs) {
    const Tracing t = begin(stream, args);
    const int64_t both = 2 * (int64_t)CONE_VOLUME_BORDER;
    pack_voxel_pass(stream, &t, items_in_tiles(args->sides[1] + both, args->sides[2] + both, args->sides[0] + both));
    trace_ray_pass(stream, &t,
                   round_up(args->views, (int64_t)BLOCK_VIEWS * BLOCKS_OF_VIEWS) * round_up(args->rows, t.tile_rows) *
                       round_up(args->columns, t.tile_columns));
}

PORTABLE_KERNEL(cone_main_axes, ConeArgs) {
    const Tracing t = begin(stream, args);
    find_main_axis_pass(stream, &t, args->views * args->rows * args->columns);
}
