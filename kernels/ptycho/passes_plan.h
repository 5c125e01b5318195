/* Chooses the shape of the kernels of passes.rtc.cuh for a window, and compiles them. */
#ifndef KERNELS_PASSES_PLAN_H
#define KERNELS_PASSES_PLAN_H

#include "ptycho/multislice.h"

#include <stdio.h>

enum { PASS_SHORTEST_SIDE = 16, PASS_MOST_HELD = 32 };

/* A line of `held` times `team` points is transformed by a team of threads. Each holds `held` points of the image,
 * or up to `most` of the spectrum. */
typedef struct {
    int held, team, most;
} LineSplit;

/* The split that leaves the fewest lanes idle, while sparing registers and reading whole sectors. Its team is 0 if
 * there is none. */
static inline LineSplit split_line(int64_t length) {
    LineSplit best = {0, 0, 0};
    double least_cost = 0;
    for (int team = 2; team <= WARP && length >= PASS_SHORTEST_SIDE && is_smooth(length, 7); team++) {
        int64_t held = length / team, most = round_up(held, team);
        if (length % team != 0 || held < 2 || most > PASS_MOST_HELD)
            continue;
        int lines = WARP / team;
        double cost = (double)(held + most) / lines * (most > 16 ? 1.3 : 1) * (team < 8 ? 1.8 - 0.1 * team : 1);
        if (!best.team || cost < least_cost) {
            best.held = (int)held;
            best.team = team;
            best.most = (int)most;
            least_cost = cost;
        }
    }
    return best;
}

static inline bool runs_in_passes(const MultisliceArgs *m) {
    return split_line(m->height).team && split_line(m->width).team;
}

typedef struct {
    LineSplit row, column;
    int warps, rows; /* of a block of a row pass: a warp for each mode that it takes at once */
    int columns;     /* of a block of a column pass */
} PassShape;

static inline PassShape pass_shape(const MultisliceArgs *m) {
    PassShape shape = {split_line(m->width), split_line(m->height), 0, 0, 0};
    int64_t rounds = divide_up(m->modes, shape.row.most > 16 ? 4 : 8);
    shape.warps = (int)divide_up(m->modes, rounds);
    shape.rows = WARP / (int)greater(shape.row.team, 1);
    shape.columns = shape.column.team > 16 ? 8 : 16;
    return shape;
}

static inline gp_module *compile_passes(const gp_stream *stream, const MultisliceArgs *m) {
    const PassShape shape = pass_shape(m);
    char source[512];
    snprintf(source, sizeof source,
             "constexpr int HEIGHT = %d, WIDTH = %d, MODES = %lld, ROW_TEAM = %d, COLUMN_TEAM = %d, WARPS = %d, "
             "COLUMNS = %d;\n"
             "constexpr bool SHIFTED = %d;\n"
             "#define PROPAGATES %d\n"
             "#include \"ptycho/passes.rtc.cuh\"\n",
             (int)m->height, (int)m->width, (long long)m->modes, shape.row.team, shape.column.team, shape.warps,
             shape.columns, m->shifted, m->slices > 1);
    return gp_compile(stream, source);
}

#endif
