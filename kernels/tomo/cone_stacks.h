/* How back-projection divides a volume into stacks of voxels, and goes through the packed views. */
#ifndef KERNELS_TOMO_CONE_STACKS_H
#define KERNELS_TOMO_CONE_STACKS_H

#include "tomo/cone_gather.h"

enum { BLOCK_ITEMS = 256, TALLEST_STACK = 16 };

/* How items cover the volume. Stacks are interleaved, so that neighbouring items read neighbouring rows. */
typedef struct {
    int32_t voxels, lanes; /* in a stack; stacks in one place */
    int32_t down, across;  /* places of a block */
} Cover;

typedef struct {
    ConeArgs args;
    Detector detector;
    bool is_fdk;
    int32_t swept_voxels; /* of a lane's stack, if upright views are swept; or 0 */
    int32_t brick_slices; /* if leaning views are scattered; or 0 */
    int64_t first, count; /* the views that are packed */
    int32_t height;
    ConeView *views;
    ConeColumn *columns;
    real *pixels;
    ConeCensus *census;
    Cover stacks, leaning_stacks;
    gp_reporter reporter;
} Gathering;

GP_SHARED PackedView first_view(const Gathering *g) {
    const PackedView view = {&g->args,
                             &g->detector,
                             g->views + g->first,
                             g->columns,
                             g->pixels + g->height,
                             g->height,
                             0,
                             (int)g->args.columns - 1,
                             false};
    return view;
}

GP_SHARED void next_view(PackedView *v) {
    v->view++;
    v->columns += v->args->columns;
    v->pixels += (v->args->columns + 2) * v->height;
}

/* Gives the index of its lowest voxel along each axis. False if that is outside the volume. */
GP_SHARED bool find_stack(const ConeArgs *args, const Cover *cover, int64_t item, int64_t *index, Stack *stack) {
    const int within = (int)(item % BLOCK_ITEMS);
    const int64_t block = item / BLOCK_ITEMS;
    const int64_t across = divide_up(args->sides[CONE_ACROSS], cover->across);
    const int64_t down = divide_up(args->sides[CONE_DOWN], cover->down);
    index[CONE_SLICES] = block / across / down * cover->voxels * cover->lanes + within % cover->lanes;
    index[CONE_DOWN] = block / across % down * cover->down + within / cover->lanes / cover->across;
    index[CONE_ACROSS] = block % across * cover->across + within / cover->lanes % cover->across;
    for (int k = 0; k < 3; k++)
        stack->place[k] = (real)index[k] - middle_of(args->sides[k]);
    stack->spacing = (real)cover->lanes;
    return index[0] < args->sides[0] && index[1] < args->sides[1] && index[2] < args->sides[2];
}

GP_SHARED real *voxel_at(const ConeArgs *args, const int64_t *index, int64_t higher) {
    return (real *)args->volume + ((index[0] + higher) * args->sides[1] + index[1]) * args->sides[2] + index[2];
}

GP_SHARED void add_view(const PackedView *v, const Stack *stack, bool is_fdk, int voxels, real *sums) {
    if (is_fdk)
        add_interpolated(v, stack, voxels, sums);
    else
        add_transposed(v, stack, voxels, sums);
}

/* Adds to what earlier views have given. */
GP_SHARED void store_stack(const Gathering *g, const int64_t *index, int voxels, bool is_first, const real *sums) {
    for (int k = 0; k < voxels; k++) {
        const int64_t higher = (int64_t)k * g->stacks.lanes;
        real *voxel = voxel_at(&g->args, index, higher);
        if (index[CONE_SLICES] + higher < g->args.sides[CONE_SLICES])
            *voxel = is_first ? sums[k] : *voxel + sums[k];
    }
}

#endif
