/* The steps of the search that take one voxel at a time. */
#include "common/portable.h"
#include "fit/search.h"

/* In float32 this is also one 64-bit key, whose order is that of merit. Inactive voxels hold an infinite score. */
typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    int32_t complement; /* of the index */
    real score;
} Best;

GP_SHARED bool beats(real score, int32_t index, real held, int32_t held_index) {
    return score > held || (score == held && index < held_index);
}

/* Frames are opened and merged in bricks of their best scores, which fill whole sectors whichever way the axes are
 * turned. Those of the rows y % split_rows follow each other, as they share the sectors of the grid. */
enum { BRICK = 8, BRICK_VOXELS = BRICK * BRICK * BRICK };

GP_SHARED int sheets_of(const FrameArgs *args) {
    return (int)greater(args->split_rows, 1);
}

GP_SHARED Grid bricks_of(const FrameArgs *args) {
    Grid bricks = args->grid;
    bricks.side[1] /= sheets_of(args);
    for (int axis = 0; axis < 3; axis++)
        bricks.side[axis] = (int)divide_up(bricks.side[axis], BRICK);
    return bricks;
}

GP_SHARED int64_t brick_items(const FrameArgs *args) {
    return (int64_t)grid_voxels(bricks_of(args)) * sheets_of(args) * BRICK_VOXELS;
}

/* Where a voxel is in the grid, in the frame's targets, and in its best scores. */
typedef struct {
    int in_grid, in_frame, in_best;
} Places;

/* Returns whether the item is a voxel. */
GP_SHARED bool find_places(const FrameArgs *args, int64_t item, Places *places) {
    const Grid brick = {{BRICK, BRICK, BRICK}};
    const unsigned number = (unsigned)(item / BRICK_VOXELS), sheets = (unsigned)sheets_of(args);
    const Voxel corner = grid_voxel(bricks_of(args), number / sheets);
    const int *side = args->grid.side, sheet = (int)(number % sheets), rows = side[1] / (int)sheets;
    Voxel p, q = grid_voxel(brick, (unsigned)item % BRICK_VOXELS);
    for (int axis = 0; axis < 3; axis++)
        q.at[axis] += corner.at[axis] * BRICK;
    const int row = q.at[1];
    if (q.at[0] >= side[0] || row >= rows || q.at[2] >= side[2])
        return false;
    q.at[1] = row * (int)sheets + sheet;
    for (int axis = 0; axis < 3; axis++)
        p.at[axis] = args->axes[axis] == 0 ? q.at[0] : args->axes[axis] == 1 ? q.at[1] : q.at[2];
    places->in_grid = grid_index(args->grid, p);
    places->in_frame = grid_index(args->grid, q);
    places->in_best =
        args->split_rows ? ((q.at[2] * (int)sheets + sheet) * side[0] + q.at[0]) * rows + row : places->in_frame;
    return true;
}

GP_SHARED void open_frame_item(const FrameArgs *args, int64_t item) {
    Places at;
    if (!find_places(args, item, &at))
        return;
    const Best start = {~0, args->active[at.in_grid] ? 0 : (real)INFINITY};
    ((Best *)args->best)[at.in_best] = start;
    const int voxels = grid_voxels(args->grid), kept = args->planes * args->grid.side[1] * args->grid.side[0];
    if (at.in_frame >= kept)
        return;
    Complex *targets = (Complex *)args->targets + at.in_frame;
    if (args->spectra) {
        const Complex *spectra = (const Complex *)args->spectra + at.in_grid, first = spectra[0],
                      second = spectra[voxels];
        targets[0] = first;
        targets[kept] = second;
    } else {
        const real value = ((const real *)args->target)[at.in_grid];
        targets[0] = complex_of(value / (real)voxels, 0);
        targets[kept] = complex_of(value * value / (real)voxels, 0);
    }
}

GP_SHARED void merge_frame_item(const FrameArgs *args, int64_t item) {
    Places at;
    if (!find_places(args, item, &at))
        return;
    const int i = at.in_grid;
    const Best best = ((const Best *)args->best)[at.in_best];
    real *score = (real *)args->score + i, found = args->active[i] ? best.score : 0;
    if (args->first || beats(found, ~best.complement, *score, args->index[i])) {
        *score = found;
        args->index[i] = ~best.complement;
    }
}

/* Items count the voxels of each pair. Pruned transforms need only the box around the reach, and then the
 * later items have nothing to do. */
GP_SHARED void rotate_pairs_item(const PairArgs *args, int64_t i) {
    const int radius = grid_radius(args->grid), reached = (int)lesser((int)sqrtf((float)*args->reach) + 1, radius);
    const int last = args->pruned ? reached : radius;
    Grid box = args->grid;
    for (int axis = 0; axis < 3 && args->pruned; axis++)
        box.side[axis] = (int)lesser(2 * reached + 1, box.side[axis]);
    if (i < 3 * (int64_t)args->pairs)
        pole_change(args, (int)i / 3, (int)i % 3);
    const unsigned count = (unsigned)grid_voxels(box), pair = (unsigned)i / count;
    if (pair >= (unsigned)args->pairs)
        return;
    Voxel u = grid_voxel(box, (unsigned)i % count), voxel;
    for (int axis = 0; axis < 3; axis++) {
        u.at[axis] += last + 1 - box.side[axis];
        voxel.at[axis] = u.at[axis] + (u.at[axis] < 0 ? args->grid.side[axis] : 0);
    }
    Complex fields[FIELDS] = {{0, 0}, {0, 0}, {0, 0}};
    const bool inside = square_length(u) <= *args->reach;
    if (inside)
        rotated_fields(args, (int)pair, u, fields);
    Complex *place = (Complex *)args->templates + grid_index(args->grid, voxel);
    for (int field = 0; field < FIELDS && (inside || !args->pruned); field++)
        place[(int64_t)(pair * FIELDS + field) * grid_voxels(args->grid)] = fields[field];
}

GP_SHARED void multiply_spectra_item(const LibraryArgs *args, int64_t i) {
    const CorrelateArgs *batch = &args->batch;
    unsigned voxels = (unsigned)grid_voxels(args->grid), slot = (unsigned)i / voxels, voxel = (unsigned)i % voxels;
    SearchTask task = batch->tasks[slot];
    Voxel k = grid_voxel(args->grid, voxel), flipped = k;
    for (int axis = 0; axis < 3; axis++)
        flipped.at[axis] = task.flips >> axis & 1 && k.at[axis] ? args->grid.side[axis] - k.at[axis] : k.at[axis];
    for (int field = 0; field < FIELDS; field++) {
        int64_t spectrum = (task.pair - batch->first_pair) * FIELDS + field;
        Complex a = ((const Complex *)batch->templates)[spectrum * voxels + grid_index(args->grid, flipped)];
        Complex f = ((const Complex *)batch->targets)[(field == FIELD_MASK_SQUARED) * voxels + voxel];
        for (int axis = 0; axis < 3; axis++) {
            Complex pole = ((const Complex *)batch->poles)[3 * spectrum + axis];
            real sign = (real)(task.flips >> axis & 1 ? 1 - 2 * (k.at[axis] % 2) : 0);
            a = complex_of(a.re + sign * pole.re, a.im + sign * pole.im);
        }
        ((Complex *)batch->products)[(int64_t)(slot * FIELDS + field) * voxels + voxel] =
            complex_of(a.re * f.re + a.im * f.im, a.im * f.re - a.re * f.im);
    }
}

GP_SHARED void consider(Best *best, const real *norms, int32_t index, real mask, real squares, real correlation) {
    real variance = norms[0] * squares - mask * mask;
    real round_off = (real)(ROUND_OFF_EPSILONS * (REAL_BITS == 64 ? 0x1p-52 : 0x1p-23)) * mask * mask;
    real score = index >= 0 && variance > norms[1] && variance > round_off ? correlation / sqrt(variance) : -1;
    if (beats(score, index, best->score, ~best->complement)) {
        best->score = score;
        best->complement = ~index;
    }
}

GP_SHARED void keep_best_item(const LibraryArgs *args, int64_t i) {
    const CorrelateArgs *batch = &args->batch;
    const real *norms = (const real *)batch->norms;
    int64_t voxels = grid_voxels(args->grid);
    Best best = ((Best *)batch->best)[i];
    if (best.score == (real)INFINITY)
        return;
    for (int slot = 0; slot < batch->task_count; slot++) {
        const Complex *fields = (const Complex *)batch->products + slot * voxels * FIELDS + i;
        Complex mask = fields[FIELD_MASK * voxels], squares = fields[FIELD_MASK_SQUARED * voxels];
        Complex correlation = fields[FIELD_TEMPLATE * voxels];
        consider(&best, norms, batch->tasks[slot].index[0], mask.re, squares.re, correlation.re);
        consider(&best, norms, batch->tasks[slot].index[1], mask.im, squares.im, correlation.im);
    }
    ((Best *)batch->best)[i] = best;
}

ITEM_KERNEL(open_frame, FrameArgs, brick_items(args))
ITEM_KERNEL(merge_frame, FrameArgs, brick_items(args))
ITEM_KERNEL(rotate_pairs, PairArgs, greater(grid_voxels(args->grid), 3) * args->pairs)
ITEM_KERNEL(multiply_spectra, LibraryArgs, (int64_t)args->batch.task_count *grid_voxels(args->grid))
ITEM_KERNEL(keep_best, LibraryArgs, grid_voxels(args->grid))
