/* The search's FFTs on the CPU, eight lines at a time, fused with the spectrum product and the score. */
#include "common/lanes.h"
#include "fit/search.h"

#include <float.h>
#include <omp.h>

typedef struct {
    Grid grid;
    LinePlan along[3];
    int64_t strips; /* across x */
    const CorrelateArgs *args;
} Batch;

static void plan_batch(Batch *batch, Grid grid, const CorrelateArgs *args) {
    batch->grid = grid;
    batch->strips = strip_count(grid.side[0]);
    batch->args = args;
    for (int axis = 0; axis < 3; axis++)
        plan_line(&batch->along[axis], grid.side[axis]);
}

/* ---- Spectra of the templates and targets ---- */

GP_SHARED int64_t square_distance(int64_t i, int64_t n) {
    return lesser(i, n - i) * lesser(i, n - i);
}

/* Up to eight lines of interleaved complex numbers; strides count floats. A point counts as 0 where its squared
 * distance from 0 along the line exceeds `room`. */
typedef struct {
    float *first;
    int64_t count, between, along, room[LANES];
} Lines;

GP_VECTORISED static void transform_lines(const LinePlan *plan, const Lines *lines) {
    Lanes line[LONGEST_LINE];
    memset(line, 0, (size_t)plan->length * sizeof *line);
    for (int i = 0; i < plan->length; i++) {
        for (int l = 0; l < lines->count; l++) {
            const float *point = lines->first + l * lines->between + i * lines->along;
            if (square_distance(i, plan->length) <= lines->room[l]) {
                line[i].re[l] = point[0];
                line[i].im[l] = point[1];
            }
        }
    }
    transform_line(plan, line);
    for (int i = 0; i < plan->length; i++) {
        for (int l = 0; l < lines->count; l++) {
            float *point = lines->first + l * lines->between + i * lines->along;
            point[0] = line[plan->place[i]].re[l];
            point[1] = line[plan->place[i]].im[l];
        }
    }
}

/* Along `axis`, for one plane across z (or y, for the lines along z). */
static void transform_plane(const Batch *batch, float *volume, int axis, int plane, int64_t reach) {
    const int *side = batch->grid.side;
    const int64_t stride[] = {2, 2LL * side[0], 2LL * side[0] * side[1]};
    const int across = axis == 0, outer = axis == 2 ? 1 : 2;
    for (int start = 0; start < side[across]; start += LANES) {
        Lines lines = {volume + plane * stride[outer] + start * stride[across], lesser(LANES, side[across] - start),
                       stride[across], stride[axis]};
        bool needed = false;
        for (int l = 0; l < lines.count; l++) {
            lines.room[l] = reach - (axis < 2 ? square_distance(plane, side[2]) : 0) -
                            (axis < 1 ? square_distance(start + l, side[1]) : 0);
            needed |= lines.room[l] >= 0;
        }
        if (needed)
            transform_lines(&batch->along[axis], &lines);
    }
}

static void transform(const SearchMethod *method, void *volumes, int count, const int *reach) {
    Batch batch;
    plan_batch(&batch, method->search->grid, NULL);
#pragma omp parallel
    for (int axis = 0; axis < 3; axis++) {
        int planes = batch.grid.side[axis == 2 ? 1 : 2];
#pragma omp for schedule(dynamic)
        for (int i = 0; i < count * planes; i++)
            transform_plane(&batch, (float *)volumes + 2LL * grid_voxels(batch.grid) * (i / planes), axis, i % planes,
                            reach ? *reach : INT32_MAX);
    }
}

/* ---- The product, and its transform along z ---- */

/* Products are [task, Z, FIELDS, strips, Y]. */
GP_SHARED Lanes *products_at(const Batch *batch, int64_t task, int z, int field) {
    const int *side = batch->grid.side;
    return (Lanes *)batch->args->products + ((task * side[2] + z) * FIELDS + field) * batch->strips * side[1];
}

/* Frequencies start, start + 1... of a row, or their negatives. */
GP_SHARED Lanes load_frequencies(const float *row, int64_t start, int width, bool flipped) {
    if (!flipped)
        return load_lanes(row + 2 * start);
    Lanes a = load_lanes(row + 2 * (width - greater(start, 1) - (LANES - 1)));
    a = (Lanes){reversed(a.re), reversed(a.im)};
    if (start > 0)
        return a;
    return (Lanes){SHUFFLE(a.re, (Floats){row[0]}, 8, 0, 1, 2, 3, 4, 5, 6),
                   SHUFFLE(a.im, (Floats){row[1]}, 8, 0, 1, 2, 3, 4, 5, 6)};
}

/* What pole_change adds to a strip at even and at odd kz. */
GP_SHARED void pole_terms(const float *poles, int flips, int64_t start, int ky, Lanes terms[2]) {
    const Floats alternating = {1, -1, 1, -1, 1, -1, 1, -1};
    Floats x = alternating * (float)((flips & 1) * (1 - 2 * (start % 2)));
    float y = (float)((flips >> 1 & 1) * (1 - 2 * (ky % 2))), z = (float)(flips >> 2);
    Lanes across = {x * poles[0] + y * poles[2], x * poles[1] + y * poles[3]};
    terms[0] = (Lanes){across.re + z * poles[4], across.im + z * poles[5]};
    terms[1] = (Lanes){across.re - z * poles[4], across.im - z * poles[5]};
}

GP_VECTORISED static void multiply_row(const Batch *batch, int64_t slot, int field, int ky) {
    const CorrelateArgs *args = batch->args;
    const int width = batch->grid.side[0], height = batch->grid.side[1], depth = batch->grid.side[2];
    const int flips = args->tasks[slot].flips;
    const int64_t spectrum = (args->tasks[slot].pair - args->first_pair) * FIELDS + field, plane = 2LL * width * height;
    const float *probe =
        (const float *)args->templates + spectrum * depth * plane + 2LL * width * (flips & 2 && ky ? height - ky : ky);
    const float *target =
        (const float *)args->targets + plane * depth * (field == FIELD_MASK_SQUARED) + 2LL * width * ky;
    for (int64_t strip = 0; strip < batch->strips; strip++) {
        const int64_t start = strip_start(strip, width);
        Lanes line[LONGEST_LINE], poles[2];
        pole_terms((const float *)args->poles + 6 * spectrum, flips, start, ky, poles);
        for (int kz = 0; kz < depth; kz++) {
            const float *row = probe + (flips & 4 && kz ? depth - kz : kz) * plane;
            Lanes a = plus(load_frequencies(row, start, width, flips & 1), poles[kz % 2]);
            Lanes f = load_lanes(target + kz * plane + 2 * start);
            line[kz].re = a.re * f.re + a.im * f.im;
            line[kz].im = a.im * f.re - a.re * f.im;
        }
        transform_line(&batch->along[2], line);
        for (int z = 0; z < depth; z++) {
            Lanes *to = products_at(batch, slot, z, field) + strip * height + ky,
                  *from = &line[batch->along[2].place[z]];
            if (args->live_planes[z]) {
                to->re = from->re;
                to->im = from->im;
            }
        }
    }
}

/* ---- A plane's transform, and its scores ---- */

/* A key is a score's bits above the complement of its index. */
static void offer(uint64_t *best, float score, int index) {
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    uint64_t key = (uint64_t)bits << 32 | ~(uint32_t)index, held = __atomic_load_n(best, __ATOMIC_RELAXED);
    while (score > 0 && key > held &&
           !__atomic_compare_exchange_n(best, &held, key, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

GP_SHARED void score_lanes(uint64_t *best, const float *norms, int index, Floats mask, Floats squares,
                           Floats correlation) {
    Floats variance = norms[0] * squares - mask * mask, held = load_lanes((const float *)best).im;
    /* Few scores can win, so most roots are spared; the margin covers round-off. */
    Integers hopeful = (variance > norms[1]) & (variance > (float)ROUND_OFF_EPSILONS * FLT_EPSILON * mask * mask) &
                       (correlation > 0) & (correlation * correlation >= 0.999F * held * held * variance);
    uint64_t any[LANES / 2];
    memcpy(any, &hopeful, sizeof any);
    if (index < 0 || !(any[0] | any[1] | any[2] | any[3]))
        return;
    for (int l = 0; l < LANES; l++)
        if (hopeful[l])
            offer(best + l, correlation[l] / sqrtf(variance[l]), index);
}

/* Rows stay where the transform along y leaves them. Best is [Z, X, Y], with its rows in order. */
GP_SHARED void gather_rows(const Batch *batch, const Lanes *plane, int64_t first_row, Lanes *line) {
    const int width = batch->grid.side[0], height = batch->grid.side[1];
    for (int64_t strip = 0; strip < batch->strips; strip++)
        transpose_outputs(plane + strip * height, batch->along[1].place + first_row, line + strip_start(strip, width));
}

GP_VECTORISED static void score_plane(const Batch *batch, int64_t slot, int z) {
    const CorrelateArgs *args = batch->args;
    const int width = batch->grid.side[0], height = batch->grid.side[1];
    const int *index = args->tasks[slot].index;
    for (int64_t strip = 0; strip < FIELDS * batch->strips; strip++)
        transform_line(&batch->along[1], products_at(batch, slot, z, 0) + strip * height);
    for (int64_t strip = 0; strip < strip_count(height); strip++) {
        int64_t first_row = strip_start(strip, height);
        Lanes lines[FIELDS][LONGEST_LINE];
        for (int field = 0; field < FIELDS; field++) {
            gather_rows(batch, products_at(batch, slot, z, field), first_row, lines[field]);
            transform_line(&batch->along[0], lines[field]);
        }
        for (int x = 0; x < width; x++) {
            uint64_t *best = (uint64_t *)args->best + ((int64_t)z * width + x) * height + first_row;
            int at = batch->along[0].place[x];
            const Lanes *mask = &lines[FIELD_MASK][at], *squares = &lines[FIELD_MASK_SQUARED][at],
                        *correlation = &lines[FIELD_TEMPLATE][at];
            score_lanes(best, args->norms, index[0], mask->re, squares->re, correlation->re);
            score_lanes(best, args->norms, index[1], mask->im, squares->im, correlation->im);
        }
    }
}

/* With a task for each thread, both loops give a thread the same task, whose products are then in its cache. */
static void correlate(const SearchMethod *method, const SearchBatch *frames) {
    const CorrelateArgs *args = frames->frames;
    Batch batch;
    plan_batch(&batch, method->search->grid, args);
    const int height = batch.grid.side[1], depth = batch.grid.side[2];
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 0; i < args->task_count * FIELDS * height; i++)
            multiply_row(&batch, i / height / FIELDS, i / height % FIELDS, i % height);
#pragma omp for schedule(static) nowait
        for (int i = 0; i < args->task_count * depth; i++)
            if (args->live_planes[i % depth])
                score_plane(&batch, i / depth, i % depth);
    }
}

bool search_with_lanes(SearchMethod *method) {
    const int *side = method->search->grid.side;
    for (int axis = 0; axis < 3; axis++)
        if (!suits_lanes(side[axis]))
            return false;
    int64_t task_bytes = strip_count(side[0]) * side[1] * side[2] * FIELDS * (int64_t)sizeof(Lanes);
    method->tasks = clamped((512 << 20) / task_bytes, 1, omp_get_max_threads());
    method->pairs = (int)divide_up(method->tasks, search_tasks_per_pair(method->search, 1));
    method->scratch_bytes = method->tasks * task_bytes;
    method->split_rows = 1;
    method->pruned = true;
    method->transform = transform;
    method->correlate = correlate;
    return true;
}
