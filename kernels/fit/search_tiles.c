/* Divides a grid among the generated kernels of search_tiles.rtc.cuh, and launches them. */
#include "fit/search.h"

#include <stdio.h>

enum { LONGEST_SIDE = 256 };

/* The kernels' constants of the same names. */
typedef struct {
    int split, columns, z1, z2, z3, holds_target, column_blocks;
    int y1, y2, x1, x2, sheet_threads, sheet_blocks;
} Tiling;

static int column_threads(const Tiling *t) {
    return (int)round_up((int64_t)t->z2 * t->z3 * t->split * t->columns, WARP);
}

/* Padded, so that the groups that half a warp reads lie in different banks. */
static int group_pitch(const Tiling *t) {
    return t->columns * (t->columns < 16 ? t->z3 * t->split | 1 : t->z3 * t->split);
}

static int column_bytes(const Tiling *t) {
    return t->z1 * t->z2 * group_pitch(t) * COMPLEX_BYTES;
}

static int sheet_bytes(const Tiling *t) {
    return t->y1 * t->y2 * (t->x1 * t->x2 | 1) * COMPLEX_BYTES;
}

/* The least split that leaves a sheet no larger than the tile of eight columns that it needs, or small in any case. */
static int choose_split(Grid grid) {
    int split = 1, least = INT32_MAX;
    for (int d = 1; d <= 10; d++) {
        int points = (int)greater(grid.side[0] * grid.side[1] / d, greater(grid.side[2] * d * 8, 5000));
        if (grid.side[1] % d == 0 && points < least) {
            split = d;
            least = points;
        }
    }
    return split;
}

static int blocks_that_fit(int threads, int points_in_registers, int bytes, int64_t shared_bytes) {
    int registers = (int)round_up(2 * points_in_registers + 32, 8);
    return clamped(lesser(REGISTERS / (threads * registers), shared_bytes / (bytes + 1024)), 1,
                   lesser(16, MOST_THREADS / threads));
}

/* Two stages if neither is long; otherwise three, of which the last is left to y. */
static void tile_columns(Tiling *t, int depth, int64_t shared_bytes) {
    t->z1 = larger_factor(depth);
    t->z2 = 1;
    t->z3 = depth / t->z1;
    if (t->z3 * t->split > 16) {
        t->z2 = t->z3;
        t->z3 = 1;
    }
    for (t->columns = 32; t->columns > 4 && depth * t->split * t->columns > (t->columns > 8 ? 4096 : 8192);)
        t->columns /= 2;
    t->holds_target = t->z1 <= 16 && column_threads(t) * (4 * t->z1 + 32) <= REGISTERS;
    t->column_blocks = blocks_that_fit(column_threads(t), (1 + t->holds_target) * t->z1, column_bytes(t), shared_bytes);
}

static void tile_sheet(Tiling *t, int rows, int width, int64_t shared_bytes) {
    t->y1 = rows <= 16 ? rows : larger_factor(rows);
    t->y2 = rows / t->y1;
    t->x2 = larger_factor(width);
    t->x1 = width / t->x2;
    /* The last stage's results stay in registers, so it should be the shorter where the other is long. */
    if (t->x2 > 16) {
        t->x1 = t->x2;
        t->x2 = width / t->x1;
    }
    int items = t->x1 * rows, rounds = (int)divide_up(items, 640);
    t->sheet_threads = (int)round_up(divide_up(items, rounds), WARP);
    int points = rounds * t->x2 + (int)greater(t->y1, greater(t->x1, t->x2));
    t->sheet_blocks = blocks_that_fit(t->sheet_threads, points, sheet_bytes(t), shared_bytes);
}

static void compile(SearchMethod *method, const Tiling *t) {
    char source[512];
    snprintf(source, sizeof source,
             "constexpr int SPLIT = %d, COLUMNS = %d, Z1 = %d, Z2 = %d, Z3 = %d, HOLDS_TARGET = %d,\n"
             "GROUP_PITCH = %d, COLUMN_THREADS = %d, COLUMN_BLOCKS = %d, Y1 = %d, Y2 = %d, X1 = %d, X2 = %d,\n"
             "SHEET_THREADS = %d, SHEET_BLOCKS = %d;\n"
             "#include \"fit/search_tiles.rtc.cuh\"\n",
             t->split, t->columns, t->z1, t->z2, t->z3, t->holds_target, group_pitch(t), column_threads(t),
             t->column_blocks, t->y1, t->y2, t->x1, t->x2, t->sheet_threads, t->sheet_blocks);
    search_compile(method, source);
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    const CorrelateArgs *args = batch->frames;
    gp_launch multiply = method->multiply, score = method->score;
    multiply.blocks[2] = (unsigned)divide_up(args->task_count, TASKS_PER_BLOCK);
    score.blocks[0] = (unsigned)args->task_count;
    gp_launch_run(method->stream, method->module, &multiply, args);
    gp_launch_run(method->stream, method->module, &score, args);
}

bool search_with_tiles(SearchMethod *method) {
    const Grid grid = method->search->grid;
    const int *side = grid.side;
    if (!sides_suit_generated_kernels(grid, LONGEST_SIDE))
        return false;
    int64_t shared_bytes = gp_shared_memory_limit(method->stream);
    Tiling t = {choose_split(grid)};
    tile_columns(&t, side[2], shared_bytes);
    tile_sheet(&t, side[1] / t.split, side[0], shared_bytes);
    if (greater(column_bytes(&t), sheet_bytes(&t)) > shared_bytes)
        return false;
    compile(method, &t);
    const int sheet = side[0] * side[1] / t.split;
    method->multiply =
        (gp_launch){"multiply", {divide_up(sheet, t.columns), FIELDS}, column_threads(&t), column_bytes(&t)};
    method->score = (gp_launch){"score", {0, side[2] * t.split}, t.sheet_threads, sheet_bytes(&t)};
    method->order = (BestOrder){t.split, t.y1, t.y2};
    method->transform = search_transform;
    method->correlate = correlate;
    search_choose_batch(method, round_up(sheet, 16) * t.split * side[2] * FIELDS * COMPLEX_BYTES);
    return true;
}
