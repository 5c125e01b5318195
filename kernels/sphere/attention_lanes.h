/* Attention in plain arithmetic, for the CPU and for what tensor cores cannot take. The lanes of a task are
 * neighbouring points of one phase, so their neighbours at one offset lie side by side too, and nothing is masked.
 * Operands are packed as [heads, rows, phases, channels, period + LANE_HALO]. */
#ifndef KERNELS_ATTENTION_LANES_H
#define KERNELS_ATTENTION_LANES_H

#include "common/exp2.h"
#include "sphere/attention.h"

#include <float.h>
#include <string.h>

/* A task sums SLICE channels, over BUNDLE neighbours at a time. */
#ifdef __CUDACC__
enum { LANES = 1, SLICE = 16, BUNDLE = 2 };
#define UNROLLED _Pragma("unroll")
#define FOR_SLICE(c, count) UNROLLED for (int c = 0; c < SLICE; c++) if (c < (count))
#else
enum { LANES = 64 / sizeof(real), SLICE = 128, BUNDLE = 4 };
#define UNROLLED _Pragma("GCC unroll 4")
#define FOR_SLICE(c, count) for (int c = 0; c < (count); c++)
#endif

/* Exactly 0 for what is masked. */
GP_SHARED real weight_of(real logit) {
    return REAL_BITS == 32 && logit < -60 ? 0 : decay2(logit);
}

GP_SHARED int64_t lane_pitch(const AttentionArgs *a) {
    return period(a) + LANE_HALO;
}

/* A place in the packed layout. `ring` counts [heads, rows, phases]. */
typedef struct {
    int64_t ring;
    int column;
} Spot;

GP_SHARED real *lanes_at(const AttentionArgs *a, void *packed, int channels, Spot spot) {
    return (real *)packed + spot.ring * channels * lane_pitch(a) + spot.column;
}

GP_SHARED const real *operand_at(const AttentionArgs *a, int operand, Spot spot) {
    return lanes_at(a, a->packed[operand], channels_of(a, operand), spot);
}

/* Where a spot's channel 0 is in a field [heads, channels, rows, columns]. */
GP_SHARED int64_t field_place(const AttentionArgs *a, const Side *side, int channels, Spot spot) {
    int64_t row = spot.ring / phases(a, side), plane = row / side->rows * channels;
    return (plane * side->rows + row % side->rows) * side->columns + spot.column * phases(a, side) +
           spot.ring % phases(a, side);
}

GP_SHARED int64_t ring_count(const AttentionArgs *a, const Side *side) {
    return a->heads * side->rows * phases(a, side);
}

/* Packs `count` columns from a spot on; they must not cross a multiple of the period. */
GP_SHARED void pack_lanes(const AttentionArgs *a, int operand, Spot spot, int count) {
    const Side *side = side_of(a, operand);
    Spot wrapped = {spot.ring, spot.column % period(a)};
    int channels = channels_of(a, operand);
    int64_t place = field_place(a, side, channels, wrapped), plane = (int64_t)side->rows * side->columns;
    int64_t step = phases(a, side), pitch = lane_pitch(a);
    const real *field = (const real *)a->fields[operand] + place;
    real *packed = lanes_at(a, a->packed[operand], channels, spot);
    for (int c = 0; c < channels; c++)
        FOR_LANES (l, count)
            packed[c * pitch + l] = field[c * plane + l * step];
    if (operand != COTANGENT)
        return;
    real *statistics = lanes_at(a, a->statistics, 2, spot);
    const real *log_sums = (const real *)a->log_sums + field_place(a, side, 1, wrapped);
    FOR_LANES (l, count) {
        statistics[l] = log_sums[l * step];
        statistics[pitch + l] = 0;
    }
    for (int c = 0; c < channels; c++)
        FOR_LANES (l, count)
            statistics[pitch + l] += packed[c * pitch + l] * ((const real *)a->output)[place + c * plane + l * step];
}

typedef struct {
    const Side *own, *other;
    int64_t head;
    int row, phase, first_channel;
    Spot spot;
    int arc; /* the walk through its neighbours */
    Span left;
} Task;

GP_SHARED int64_t slice_count(const AttentionArgs *a, Pass pass) {
    int64_t keys = pass == FORWARD ? 0 : a->key_channels, values = pass == TO_QUERIES ? 0 : a->value_channels;
    return divide_up(greater(keys, values), SLICE);
}

GP_SHARED int64_t task_count(const AttentionArgs *a, Pass pass) {
    return ring_count(a, side_of(a, roles_of(pass).own_first)) * slice_count(a, pass) * divide_up(period(a), LANES);
}

/* Tasks count [rows, heads, phases, slices, columns]. */
GP_SHARED Task task_at(const AttentionArgs *a, Pass pass, int64_t number) {
    Task task;
    task.own = side_of(a, roles_of(pass).own_first);
    task.other = side_of(a, roles_of(pass).other_first);
    int64_t across = divide_up(period(a), LANES), ring = number / across / slice_count(a, pass);
    int count = phases(a, task.own);
    task.first_channel = (int)(number / across % slice_count(a, pass)) * SLICE;
    task.phase = (int)(ring % count);
    task.head = ring / count % a->heads;
    task.row = polar_first((int)(ring / count / a->heads), task.own->rows);
    task.spot.ring = (task.head * task.own->rows + task.row) * count + task.phase;
    task.spot.column = (int)(number % across) * LANES;
    task.arc = task.own->first[task.row] - 1;
    task.left.first = task.left.end = 0;
    return task;
}

typedef struct {
    Spot spots[BUNDLE];
    real log_weights[BUNDLE]; /* -infinity for what only fills the last bundle */
} Bundle;

GP_SHARED bool has_neighbour(Task *task) {
    while (task->left.first >= task->left.end && task->arc + 1 < task->own->first[task->row + 1])
        task->left = arc_span(task->own->arcs[++task->arc], task->phase, task->phase, (unsigned)task->other->step);
    return task->left.first < task->left.end;
}

GP_SHARED bool next_bundle(const AttentionArgs *a, Pass pass, Task *task, Bundle *bundle) {
    if (!has_neighbour(task))
        return false;
    unsigned count = (unsigned)phases(a, task->other);
    UNROLLED for (int n = 0; n < BUNDLE; n++) {
        if (n > 0 && !has_neighbour(task)) {
            bundle->spots[n] = bundle->spots[0];
            bundle->log_weights[n] = -INFINITY;
            continue;
        }
        int row = task->own->arcs[task->arc].row;
        unsigned column = (unsigned)task->left.first++;
        bundle->spots[n].ring = (task->head * task->other->rows + row) * count + column % count;
        bundle->spots[n].column = (int)(((unsigned)task->spot.column + column / count) % (unsigned)period(a));
        bundle->log_weights[n] = ((const real *)a->log_weights)[pass == TO_KEYS ? task->row : row];
    }
    return true;
}

typedef struct {
    real of[BUNDLE][LANES];
} Scores;

GP_SHARED Scores dot_products(const AttentionArgs *a, const Task *task, const Bundle *bundle, int own, int other) {
    Scores scores = {{{0}}};
    const real *mine = operand_at(a, own, task->spot), *theirs[BUNDLE];
    UNROLLED for (int n = 0; n < BUNDLE; n++) theirs[n] = operand_at(a, other, bundle->spots[n]);
    int64_t pitch = lane_pitch(a);
    for (int64_t i = 0; i < channels_of(a, own) * pitch; i += pitch) {
        UNROLLED for (int n = 0; n < BUNDLE; n++) {
            FOR_LANES (l, LANES)
                scores.of[n][l] += mine[i + l] * theirs[n][i + l];
        }
    }
    return scores;
}

GP_SHARED Scores logits(const AttentionArgs *a, Pass pass, const Task *task, const Bundle *bundle) {
    Scores scores = dot_products(a, task, bundle, roles_of(pass).own_first, roles_of(pass).other_first);
    real scale = (real)(a->scale * LOG2_E);
    UNROLLED for (int n = 0; n < BUNDLE; n++) {
        FOR_LANES (l, LANES)
            scores.of[n][l] = scores.of[n][l] * scale + bundle->log_weights[n];
    }
    return scores;
}

/* sums = sums * kept + the neighbours' operand, weighted. `kept` may be NULL. */
GP_SHARED void add_neighbours(const AttentionArgs *a, const Task *task, const Bundle *bundle, int operand,
                              const Scores *weights, const real *kept, real sums[SLICE][LANES]) {
    const real *theirs[BUNDLE];
    int64_t pitch = lane_pitch(a);
    UNROLLED for (int n = 0; n < BUNDLE; n++) {
        theirs[n] = operand_at(a, operand, bundle->spots[n]) + task->first_channel * pitch;
    }
    int count = (int)lesser(SLICE, channels_of(a, operand) - task->first_channel);
    FOR_SLICE(c, count) {
        FOR_LANES (l, LANES) {
            real sum = weights->of[0][l] * theirs[0][c * pitch + l];
            UNROLLED for (int n = 1; n < BUNDLE; n++) sum += weights->of[n][l] * theirs[n][c * pitch + l];
            sums[c][l] = (kept ? sums[c][l] * kept[l] : sums[c][l]) + sum;
        }
    }
}

GP_SHARED void clear_slice(real sums[SLICE][LANES], int channels) {
    FOR_SLICE(c, lesser(SLICE, channels)) {
        FOR_LANES (l, LANES)
            sums[c][l] = 0;
    }
}

GP_SHARED void store_slice(const AttentionArgs *a, const Task *task, void *field, int channels,
                           real sums[SLICE][LANES]) {
    if (!field)
        return;
    int64_t plane = (int64_t)task->own->rows * task->own->columns, step = phases(a, task->own);
    real *first = (real *)field + field_place(a, task->own, channels, task->spot);
    int lanes = (int)lesser(LANES, period(a) - task->spot.column);
    FOR_SLICE(c, lesser(lesser(SLICE, channels), channels - task->first_channel)) {
        for (int l = 0; l < LANES && l < lanes; l++) /* NOLINTNEXTLINE(*.Assign): clear_slice covers these */
            first[(task->first_channel + c) * plane + l * step] = sums[c][l];
    }
}

GP_SHARED void attend_task(const AttentionArgs *a, int64_t number) {
    Task task = task_at(a, FORWARD, number);
    real sums[SLICE][LANES], top[LANES], total[LANES], kept[LANES];
    clear_slice(sums, a->value_channels);
    FOR_LANES (l, LANES) {
        top[l] = -INFINITY;
        total[l] = 0;
    }
    for (Bundle bundle; next_bundle(a, FORWARD, &task, &bundle);) {
        Scores scores = logits(a, FORWARD, &task, &bundle);
        FOR_LANES (l, LANES) {
            real highest = top[l], sum = 0;
            UNROLLED for (int n = 0; n < BUNDLE; n++) highest = scores.of[n][l] > highest ? scores.of[n][l] : highest;
            UNROLLED for (int n = 0; n < BUNDLE; n++) sum += scores.of[n][l] = weight_of(scores.of[n][l] - highest);
            kept[l] = weight_of(top[l] - highest);
            top[l] = highest;
            total[l] = total[l] * kept[l] + sum;
        }
        add_neighbours(a, &task, &bundle, VALUE, &scores, kept, sums);
    }
    FOR_SLICE(c, lesser(SLICE, a->value_channels)) {
        FOR_LANES (l, LANES)
            sums[c][l] /= total[l];
    }
    store_slice(a, &task, a->output, a->value_channels, sums);
    for (int l = 0; l < LANES; l++)
        sums[0][l] = top[l] + log2(total[l]);
    store_slice(a, &task, a->log_sums, 1, sums);
}

GP_SHARED void backward_task(const AttentionArgs *a, Pass pass, int64_t number) {
    Task task = task_at(a, pass, number);
    Roles roles = roles_of(pass);
    real firsts[SLICE][LANES], seconds[SLICE][LANES], scale = (real)a->scale;
    clear_slice(firsts, a->key_channels);
    clear_slice(seconds, a->value_channels);
    for (Bundle bundle; next_bundle(a, pass, &task, &bundle);) {
        Scores weights = logits(a, pass, &task, &bundle);
        Scores slopes = dot_products(a, &task, &bundle, roles.own_second, roles.other_second);
        UNROLLED for (int n = 0; n < BUNDLE; n++) {
            const real *log_sums = lanes_at(a, a->statistics, 2, pass == TO_KEYS ? bundle.spots[n] : task.spot);
            const real *means = log_sums + lane_pitch(a);
            FOR_LANES (l, LANES) {
                weights.of[n][l] = weight_of(weights.of[n][l] - log_sums[l]);
                slopes.of[n][l] = scale * weights.of[n][l] * (slopes.of[n][l] - means[l]);
            }
        }
        add_neighbours(a, &task, &bundle, roles.other_first, &slopes, NULL, firsts);
        if (pass == TO_KEYS)
            add_neighbours(a, &task, &bundle, COTANGENT, &weights, NULL, seconds);
    }
    store_slice(a, &task, a->gradients[roles.own_first], a->key_channels, firsts);
    if (pass == TO_KEYS)
        store_slice(a, &task, a->gradients[VALUE], a->value_channels, seconds);
}

#endif
