/* Voxels gather from the views, so no two items add to one. They go in stacks, which share the work of finding their
 * columns if a view is upright, and only the shape of their footprints if it leans. In float32 on a GPU, a volume that
 * is large enough has faster kernels for the transpose: a sweep for upright views, and a scatter for those that lean.
 * The CPU scatters those too. */
#include "tomo/cone_leaning.h"
#include "tomo/cone_stacks.h"

#ifndef __CUDACC__
#include "tomo/cone_boxes.h"
#endif

#if defined(__CUDACC__) && REAL_BITS == 32
#include "tomo/cone_scatter.cuh"
#include "tomo/cone_staged.cuh"
#include "tomo/cone_sweep.cuh"
#define USES_SHARED_MEMORY
#define DEFINE_TALL_STACKS(name, is_fdk) static constexpr auto name##_pass = gather_staged_pass<is_fdk, false>;
#else
#define DEFINE_TALL_STACKS(name, is_fdk) DEFINE_STACKS(name, is_fdk, TALLEST_STACK)
#endif

enum { LEANING_STACK = 8, LEANING_FDK_STACK = 4 }; /* voxels */
/* Within these, a shadow's column fits in a strip, and a pixel keeps 18 bits in a brick's sums. */
enum { MOST_SWEPT_REACH = 32, MOST_SCATTERED_WEIGHT = 256 };

GP_SHARED void find_view(const Gathering *g, int64_t index) {
    ConeView view = cone_view(&g->args, index);
    view.is_upright = view.is_upright && g->args.derivative == 0 && g->args.power == 0;
    view.is_upright = view.is_upright && (!g->swept_voxels || most_reach(&g->args, &view, TO_ROW) <= MOST_SWEPT_REACH);
    g->views[index] = view;
    if (!view.is_valid) {
        gp_report(g->reporter, index);
        return;
    }
    atomic_raise(view.is_upright ? &g->census->upright : &g->census->leaning, 1);
    if (!view.is_upright && most_weight(&g->args, &view) > MOST_SCATTERED_WEIGHT)
        atomic_raise(&g->census->unbounded, 1);
}

GP_SHARED void find_column(const Gathering *g, int64_t item) {
    g->columns[item] = cone_column(&g->args, &g->views[g->first + item / g->args.columns], item % g->args.columns);
}

GP_SHARED void pack_pixel(const Gathering *g, int64_t item) {
    const ConeArgs *args = &g->args;
    int64_t slow;
    int64_t fast;
    const int64_t packed = place_in_tiles(item, args->columns + 2, g->height, &slow, &fast);
    if (slow >= args->columns + 2 || fast >= g->height)
        return;
    const int64_t column = slow - 1;
    const int64_t row = fast - CONE_ROW_BORDER;
    const int64_t index = g->first + packed;
    real value = 0;
    if (column >= 0 && column < args->columns && row >= 0 && row < args->rows)
        value = ((const real *)args->projections)[(index * args->rows + row) * args->columns + column];
    if (value != 0 && !g->is_fdk) {
        const ConeRay ray =
            cone_ray(&g->views[index], (real)column - middle_of(args->columns), (real)row - middle_of(args->rows));
        value *= step_length(&ray);
        if (!isfinite(value) && !g->views[index].is_upright)
            atomic_raise(&g->census->unbounded, 1);
    }
    g->pixels[(packed * (args->columns + 2) + slow) * g->height + fast] = value;
}

GP_SHARED void gather_upright(const Gathering *g, int64_t item, bool is_fdk, int voxels) {
    int64_t index[3];
    Stack stack;
    if (!find_stack(&g->args, &g->stacks, item, index, &stack))
        return;
    real sums[TALLEST_STACK] = {0};
    PackedView v = first_view(g);
    for (int left = g->census->upright ? (int)g->count : 0; left > 0; left--, next_view(&v))
        if (v.view->is_upright)
            add_view(&v, &stack, is_fdk, voxels, sums);
    store_stack(g, index, voxels, g->first == 0, sums);
}

GP_SHARED void gather_leaning(const Gathering *g, int64_t item, bool is_fdk, int voxels) {
    int64_t index[3];
    Stack stack;
    const int lanes = g->leaning_stacks.lanes;
    if (!(g->brick_slices ? g->census->unbounded : g->census->leaning) ||
        !find_stack(&g->args, &g->leaning_stacks, item, index, &stack))
        return;
    const int inside = (int)lesser(divide_up(g->args.sides[CONE_SLICES] - index[CONE_SLICES], lanes), voxels);
    real sums[TALLEST_STACK] = {0};
    PackedView v = first_view(g);
    for (int left = (int)g->count; left > 0; left--, next_view(&v)) {
        if (v.view->is_upright || !v.view->is_valid)
            continue;
        if (is_fdk)
            add_leaning_interpolated(&v, &stack, voxels, sums);
        else
            add_leaning_transposed(&v, &stack, voxels, inside, sums);
    }
    FOR_UNROLLED (k, voxels)
        if (k < inside)
            *voxel_at(&g->args, index, (int64_t)k * lanes) += sums[k];
}

GP_SHARED void leaning_transposed(const Gathering *g, int64_t item) {
    gather_leaning(g, item, false, LEANING_STACK);
}

GP_SHARED void leaning_interpolated(const Gathering *g, int64_t item) {
    gather_leaning(g, item, true, LEANING_FDK_STACK);
}

#define DEFINE_STACKS(name, is_fdk, voxels)                                                                            \
    GP_SHARED void name(const Gathering *g, int64_t item) {                                                            \
        gather_upright(g, item, is_fdk, voxels);                                                                       \
    }                                                                                                                  \
    DEFINE_TILED_PASS(name, Gathering, BLOCK_ITEMS)

DEFINE_STACKS(transposed_1, false, 1)
DEFINE_STACKS(transposed_4, false, 4)
DEFINE_TALL_STACKS(transposed_16, false)
DEFINE_STACKS(interpolated_1, true, 1)
DEFINE_STACKS(interpolated_4, true, 4)
DEFINE_TALL_STACKS(interpolated_16, true)
DEFINE_PASS(find_view, Gathering)
DEFINE_PASS(find_column, Gathering)
DEFINE_PASS(pack_pixel, Gathering)
DEFINE_TILED_PASS(leaning_transposed, Gathering, BLOCK_ITEMS)
DEFINE_PASS(leaning_interpolated, Gathering)

static Cover cover_of(int voxels, int lanes) {
    Cover cover = {voxels, lanes, 1, BLOCK_ITEMS / lanes};
    for (; cover.across > 2 * cover.down; cover.across /= 2)
        cover.down *= 2;
    return cover;
}

/* The one with the least work. Finding a stack's columns costs as much
 * as four voxels, and a GPU's reads cost more the fewer lanes are above each other. */
static Cover choose_cover(const gp_stream *stream, int64_t slices, int most_lanes) {
    Cover best = cover_of(1, 1);
    double least = INFINITY;
    for (int voxels = 1; voxels <= TALLEST_STACK; voxels *= 4) {
        for (int lanes = 1; lanes <= (stream->backend == GP_CUDA ? most_lanes : 1); lanes *= 2) {
            const double work = (double)round_up(slices, (int64_t)voxels * lanes) * (1 + 4.0 / voxels + 4.0 / lanes);
            best = work < least ? cover_of(voxels, lanes) : best;
            least = work < least ? work : least;
        }
    }
    return best;
}

/* Short stacks keep a block's shadow small, and seldom have rays of two main axes. */
static Cover leaning_cover(const gp_stream *stream, int64_t slices, int voxels) {
    int lanes = 1;
    while (stream->backend == GP_CUDA && lanes < WARP / 2 && 2 * (int64_t)lanes * voxels <= slices)
        lanes *= 2;
    return cover_of(voxels, lanes);
}

static int64_t items_of(const ConeArgs *args, const Cover *cover) {
    return divide_up(args->sides[CONE_SLICES], (int64_t)cover->voxels * cover->lanes) * cover->lanes *
           round_up(args->sides[CONE_DOWN], cover->down) * round_up(args->sides[CONE_ACROSS], cover->across);
}

static void add_upright_views(const gp_stream *stream, const Gathering *g) {
    void (*const passes[2][3])(const gp_stream *, const Gathering *,
                               int64_t) = {{transposed_1_pass, transposed_4_pass, transposed_16_pass},
                                           {interpolated_1_pass, interpolated_4_pass, interpolated_16_pass}};
#ifdef USES_SHARED_MEMORY
    if (g->swept_voxels) {
        sweep(stream, g);
        return;
    }
#endif
    passes[g->is_fdk][(g->stacks.voxels > 1) + (g->stacks.voxels > 4)](stream, g, items_of(&g->args, &g->stacks));
}

static void add_leaning_views(const gp_stream *stream, const Gathering *g) {
#ifdef USES_SHARED_MEMORY
    /* Staging pays unless the stacks reach far above the volume. */
    const int64_t slices = g->args.sides[CONE_SLICES];
    if (g->is_fdk && 2 * round_up(slices, TALLEST_STACK) < 3 * slices) {
        Gathering cubes = *g;
        cubes.stacks = cover_of(TALLEST_STACK, 1);
        gather_staged_pass<true, true>(stream, &cubes, items_of(&g->args, &cubes.stacks));
        return;
    }
    if (g->brick_slices)
        scatter(stream, g);
#elif !defined(__CUDACC__)
    if (!g->is_fdk && g->args.derivative == 0 && g->args.power == 0) {
        scatter_in_boxes(stream, g);
        return;
    }
#endif
    (g->is_fdk ? leaning_interpolated_pass : leaning_transposed_pass)(stream, g,
                                                                      items_of(&g->args, &g->leaning_stacks));
}

static void gather_packed(const gp_stream *stream, const Gathering *g) {
    if (!g->is_fdk)
        find_column_pass(stream, g, g->count * g->args.columns);
    pack_pixel_pass(stream, g, items_in_tiles(g->count, g->args.columns + 2, g->height));
    add_upright_views(stream, g);
    add_leaning_views(stream, g);
}

static void gather(const gp_stream *stream, const ConeArgs *args, bool is_fdk) {
    const ConeViewLayout layout = cone_view_layout(args, sizeof(real));
    char *workspace = (char *)args->workspace;
    Gathering g;
    g.args = *args;
    g.detector.columns = (real)args->columns;
    g.detector.rows = (real)args->rows;
    g.detector.top = (real)(is_fdk ? args->rows - 1 : args->rows + CONE_ROW_BORDER);
    g.detector.per_top = 1 / fmax(g.detector.top, (real)1);
    g.detector.row_bias = BITS_OF_2_TO_23;
    g.is_fdk = is_fdk;
    g.swept_voxels = 0;
    g.brick_slices = 0;
#ifdef USES_SHARED_MEMORY
    if (!is_fdk && args->derivative == 0 && args->power == 0) {
        g.swept_voxels = choose_swept_voxels(args);
        g.brick_slices = choose_brick_slices(stream, args);
    }
#endif
    g.first = 0;
    g.count = 0;
    g.height = (int32_t)layout.height;
    g.views = (ConeView *)workspace;
    g.columns = (ConeColumn *)(workspace + layout.columns);
    g.pixels = (real *)(workspace + layout.pixels);
    g.census = (ConeCensus *)(workspace + layout.census);
    /* Stacks in two places make a smaller shadow, but in the transpose they would take different branches. */
    g.stacks = choose_cover(stream, args->sides[CONE_SLICES], is_fdk ? WARP / 2 : WARP);
    g.leaning_stacks = leaning_cover(stream, args->sides[CONE_SLICES], is_fdk ? LEANING_FDK_STACK : LEANING_STACK);
    g.reporter = stream->reporter;
    fill_bytes(stream, g.census, 0, sizeof *g.census);
    find_view_pass(stream, &g, args->views);
    for (; g.first < args->views; g.first += layout.views) {
        g.count = lesser(layout.views, args->views - g.first);
        gather_packed(stream, &g);
    }
}

PORTABLE_KERNEL(cone_backproject, ConeArgs) {
    gather(stream, args, false);
}

PORTABLE_KERNEL(cone_backproject_fdk, ConeArgs) {
    gather(stream, args, true);
}
