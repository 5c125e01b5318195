/* Chooses the shape of the kernels of passes.rtc.cuh for a window, and compiles them. */
#ifndef KERNELS_PASSES_PLAN_H
#define KERNELS_PASSES_PLAN_H

#include "ptycho/multislice.h"

#include <stdio.h>
#include <stdlib.h>

enum { PASS_SHORTEST_SIDE = 16, PASS_MOST_HELD = 32, PASS_LARGEST_PRIME = 19 };

/* By TeamFft, ChirpFft and RaderFft. */
typedef enum { LINE_DIRECT, LINE_CHIRPED, LINE_PERMUTED } LineMethod;

/* A line is transformed by a team of threads. Each holds `held` points of the image, or up to `most` of the spectrum.
 * In between, the line is `parts` short ones, each as long as the team. */
typedef struct {
    LineMethod method;
    int held, team, most, parts;
} LineSplit;

/* The split that leaves the fewest lanes idle, while sparing registers and reading whole sectors. Its team is 0 if
 * there is none. */
static inline LineSplit split_line(int64_t length) {
    LineSplit best = {LINE_DIRECT, 0, 0, 0, 0};
    double least_cost = 0;
    for (int team = 2; team <= WARP && is_smooth(length, PASS_LARGEST_PRIME); team++) {
        int64_t held = length / team, most = round_up(held, team);
        if (length % team != 0 || held < 2 || most > PASS_MOST_HELD)
            continue;
        int lines = WARP / team;
        double cost = (double)(held + most) / lines * (most > 16 ? 1.3 : 1) * (team < 8 ? 1.8 - 0.1 * team : 1);
        if (!best.team || cost < least_cost) {
            best.held = best.parts = (int)held;
            best.team = team;
            best.most = (int)most;
            least_cost = cost;
        }
    }
    return best;
}

/* About the instructions of a transform in registers, for each point. */
static inline double dft_cost(int length) {
    double cost = 0;
    for (int factor = 2; length > 1; factor++)
        for (; length % factor == 0; length /= factor)
            cost += factor == 2 ? 2.3 : factor + 1.3;
    return cost;
}

/* About the instructions of a line's convolution. A warp's rows share it, and idle lanes cost as much as others; a
 * column's idle threads only take room. */
static inline double convolution_cost(LineSplit split, bool is_row) {
    const int held = split.held, team = split.team, parts = split.parts, lines = WARP / team;
    const double of_member =
        parts * (split.method == LINE_CHIRPED ? 2 * dft_cost(held) + (held % 2 ? 3 : 6) : 2 * dft_cost(parts) + 2);
    const double of_part = team * (2 * dft_cost(team) + 14);
    if (!is_row)
        return (of_member * team + of_part * parts) * (1 + 0.3 * abs(parts - team) / (double)lesser(parts, team));
    const int64_t rounds = parts > WARP ? lines * divide_up(parts, WARP) : divide_up(lines, WARP / parts);
    return (of_member + of_part * (double)rounds) * WARP / lines * (held > 16 ? 1.3 : 1);
}

/* The least number whose powers are all of 1 to length - 1. Only a prime has one; others get 0. */
static inline int generator_of(int length) {
    for (int g = 2; g < length && length % g != 0; g++) {
        int order = 1;
        for (int power = g; power != 1 && order < length; order++)
            power = power * g % length;
        if (order == length - 1)
            return g;
    }
    return 0;
}

/* Either may be missing, with a team of 0. */
static inline LineSplit cheaper_split(LineSplit a, LineSplit b, bool is_row) {
    return !b.team || (a.team && convolution_cost(a, is_row) <= convolution_cost(b, is_row)) ? a : b;
}

static inline LineSplit split_chirped(int64_t length, bool is_row) {
    LineSplit best = {LINE_DIRECT, 0, 0, 0, 0};
    for (int team = 2; team <= WARP; team++) {
        for (int held = (int)greater(divide_up(length, team), 2); held <= PASS_MOST_HELD; held++) {
            const LineSplit split = {LINE_CHIRPED, held, team, (int)greater(held, team), 2 * held};
            best = cheaper_split(best, split, is_row);
        }
    }
    return best;
}

/* Returns `chirped` unless the length is a prime that is permuted for less, within the limits. */
static inline LineSplit split_permuted(int64_t length, LineSplit chirped, bool is_row, int most_team, int most_parts) {
    LineSplit best = chirped;
    if (chirped.method != LINE_CHIRPED || !generator_of((int)length))
        return best;
    for (int team = 2; team <= most_team; team++) {
        const int parts = (int)(length - 1) / team;
        const LineSplit split = {LINE_PERMUTED, parts + 1, team, (int)greater(parts + 1, team), parts};
        if ((length - 1) % team == 0 && parts >= 2 && parts <= most_parts)
            best = cheaper_split(best, split, is_row);
    }
    return best;
}

static inline LineSplit split_side(int64_t length, bool is_row) {
    const LineSplit direct = split_line(length);
    return direct.team ? direct : split_chirped(length, is_row);
}

static inline int generator_for(LineSplit split) {
    return split.method == LINE_PERMUTED ? generator_of(split.parts * split.team + 1) : 0;
}

/* The frequencies of a line's convolution, if it has one. */
static inline int response_length(LineSplit split) {
    return split.method == LINE_DIRECT ? 0 : split.parts * split.team;
}

/* The complex numbers in the table of TeamConvolution. */
static inline int64_t line_table_length(LineSplit split) {
    return response_length(split) + (split.method == LINE_CHIRPED ? split.held * split.team : 0);
}

static inline bool runs_in_passes(const MultisliceArgs *m) {
    return lesser(m->height, m->width) >= PASS_SHORTEST_SIDE &&
           greater(m->height, m->width) <= (int64_t)PASS_MOST_HELD * WARP;
}

typedef struct {
    LineSplit row, column;
    LineSplit end_column; /* at the probe and the detector. It may be permuted, in the blocks of a chirped column */
    int warps, rows;      /* of a block of a row pass: a warp for each mode that it takes at once */
    int columns;          /* of a block of a column pass */
    int column_threads;   /* for each of them */
    int column_pitch;     /* between parts in shared memory */
} PassShape;

static inline void shape_column_blocks(PassShape *shape) {
    const int FOUR_WARPS = 4 * WARP, MOST_POINTS = 8192; /* in the shared memory of every GPU */
    const LineSplit column = shape->column;
    if (column.method == LINE_CHIRPED) {
        shape->column_threads = (int)greater(column.team, column.parts);
        shape->columns = (int)greater(FOUR_WARPS / shape->column_threads, 4);
    } else {
        shape->column_threads = column.team;
        shape->columns = column.team > 16 ? 8 : 16;
    }
    /* With this gap, neighbouring threads that take different parts still use different banks. */
    const int points = column.team * shape->columns, gap = (int)wrapped(shape->columns - points, WARP / 2);
    shape->column_pitch = column.parts * (points + gap) <= MOST_POINTS ? points + gap : points;
}

static inline PassShape pass_shape(const MultisliceArgs *m) {
    const LineSplit row = split_permuted(m->width, split_side(m->width, true), true, WARP, PASS_MOST_HELD);
    const LineSplit column = split_side(m->height, false);
    const int most_parts = (int)lesser(column.parts - 1, PASS_MOST_HELD);
    PassShape shape = {row, column, split_permuted(m->height, column, false, column.team, most_parts), 0, 0, 0, 0, 0};
    const int64_t rounds = divide_up(m->modes, row.parts > WARP ? 2 : row.most > 16 ? 4 : 8);
    shape.warps = (int)divide_up(m->modes, rounds);
    shape.rows = WARP / (int)greater(row.team, 1);
    shape_column_blocks(&shape);
    return shape;
}

static inline gp_module *compile_passes(const gp_stream *stream, const MultisliceArgs *m) {
    const PassShape shape = pass_shape(m);
    char source[768];
    snprintf(source, sizeof source,
             "constexpr int HEIGHT = %d, WIDTH = %d, MODES = %lld, WARPS = %d, ROW_HELD = %d, ROW_TEAM = %d;\n"
             "constexpr int COLUMNS = %d, COLUMN_THREADS = %d, COLUMN_PITCH = %d;\n"
             "constexpr int COLUMN_HELD = %d, COLUMN_TEAM = %d, END_COLUMN_TEAM = %d;\n"
             "constexpr bool SHIFTED = %d;\n"
             "#define ROWS_CHIRPED %d\n"
             "#define COLUMNS_CHIRPED %d\n"
             "#define ROW_GENERATOR %d\n"
             "#define COLUMN_GENERATOR %d\n"
             "#define PROPAGATES %d\n"
             "#include \"ptycho/passes.rtc.cuh\"\n",
             (int)m->height, (int)m->width, (long long)m->modes, shape.warps, shape.row.held, shape.row.team,
             shape.columns, shape.column_threads, shape.column_pitch, shape.column.held, shape.column.team,
             shape.end_column.team, m->shifted, shape.row.method == LINE_CHIRPED, shape.column.method == LINE_CHIRPED,
             generator_for(shape.row), generator_for(shape.end_column), m->slices > 1);
    return gp_compile(stream, source);
}

#endif
