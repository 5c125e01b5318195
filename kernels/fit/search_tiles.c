/* Divides a grid among the generated kernels of search_tiles.rtc.cuh, and launches them. */
#include "fit/search.h"

#include <math.h>
#include <stdio.h>

enum { WARP = 32, MOST_THREADS = 1024, REGISTERS = 1 << 16, COMPLEX_BYTES = 8, SCRATCH_BUDGET = 512 << 20 };
enum { TRANSFORM_X, TRANSFORM_Y, TRANSFORM_Z, MULTIPLY, SCORE };

/* The kernels' constants of the same names. */
typedef struct {
    int split, columns, z1, z2, z3, holds_target, column_blocks;
    int y1, y2, x1, x2, sheet_threads, sheet_blocks;
} Tiling;

/* The larger of the two most nearly equal factors. */
static int larger_factor(int n) {
    int factor = (int)ceil(sqrt(n));
    while (n % factor != 0)
        factor++;
    return factor;
}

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
        if (grid.side[1] % d == 0 && points < least)
            split = d, least = points;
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
    t->z1 = larger_factor(depth), t->z2 = 1, t->z3 = depth / t->z1;
    if (t->z3 * t->split > 16)
        t->z2 = t->z3, t->z3 = 1;
    for (t->columns = 32; t->columns > 4 && depth * t->split * t->columns > (t->columns > 8 ? 4096 : 8192);)
        t->columns /= 2;
    t->holds_target = t->z1 <= 16 && column_threads(t) * (4 * t->z1 + 32) <= REGISTERS;
    t->column_blocks = blocks_that_fit(column_threads(t), (1 + t->holds_target) * t->z1, column_bytes(t), shared_bytes);
}

static void tile_sheet(Tiling *t, int rows, int width, int64_t shared_bytes) {
    t->y1 = rows <= 16 ? rows : larger_factor(rows), t->y2 = rows / t->y1;
    t->x2 = larger_factor(width), t->x1 = width / t->x2;
    /* The last stage's results stay in registers, so it should be the shorter where the other is long. */
    if (t->x2 > 16)
        t->x1 = t->x2, t->x2 = width / t->x1;
    int items = t->x1 * rows, rounds = (int)divide_up(items, 640);
    t->sheet_threads = (int)round_up(divide_up(items, rounds), WARP);
    int points = rounds * t->x2 + (int)greater(t->y1, greater(t->x1, t->x2));
    t->sheet_blocks = blocks_that_fit(t->sheet_threads, points, sheet_bytes(t), shared_bytes);
}

static gp_module *compile(const gp_stream *stream, Grid grid, const Tiling *t, int line_threads) {
    char source[1024];
    const int *side = grid.side;
    snprintf(source, sizeof source,
             "constexpr int NX = %d, NY = %d, NZ = %d, LINE_RADIX_X = %d, LINE_RADIX_Y = %d, LINE_RADIX_Z = %d,\n"
             "LINE_THREADS = %d, SPLIT = %d, COLUMNS = %d, Z1 = %d, Z2 = %d, Z3 = %d, HOLDS_TARGET = %d,\n"
             "GROUP_PITCH = %d, COLUMN_THREADS = %d, COLUMN_BLOCKS = %d, Y1 = %d, Y2 = %d, X1 = %d, X2 = %d,\n"
             "SHEET_THREADS = %d, SHEET_BLOCKS = %d;\n"
             "#include \"fit/search_tiles.rtc.cuh\"\n",
             side[0], side[1], side[2], larger_factor(side[0]), larger_factor(side[1]), larger_factor(side[2]),
             line_threads, t->split, t->columns, t->z1, t->z2, t->z3, t->holds_target, group_pitch(t),
             column_threads(t), t->column_blocks, t->y1, t->y2, t->x1, t->x2, t->sheet_threads, t->sheet_blocks);
    return gp_compile(stream, source);
}

static void transform(const SearchMethod *method, void *volumes, int count, const int *reach) {
    for (int pass = TRANSFORM_X; pass <= TRANSFORM_Z; pass++) {
        gp_launch launch = method->launches[pass];
        launch.blocks[1] = (unsigned)count;
        gp_launch_run(method->stream, method->module, &launch, &(TransformArgs){volumes, reach});
    }
}

static void correlate(const SearchMethod *method, const CorrelateArgs *args) {
    gp_launch multiply = method->launches[MULTIPLY], score = method->launches[SCORE];
    multiply.blocks[2] = (unsigned)divide_up(args->task_count, TASKS_PER_BLOCK);
    score.blocks[0] = (unsigned)args->task_count;
    gp_launch_run(method->stream, method->module, &multiply, args);
    gp_launch_run(method->stream, method->module, &score, args);
}

/* Returns the threads of the three transforms. */
static int describe_launches(gp_launch *launches, Grid grid, const Tiling *t) {
    static const char *const transforms[] = {"transform_x", "transform_y", "transform_z"};
    const int *side = grid.side;
    int longest = (int)greater(side[0], greater(side[1], side[2]));
    int line_threads = (int)round_up((int64_t)LINES_PER_BLOCK * (longest / larger_factor(longest)), WARP);
    for (int axis = 0; axis < 3; axis++)
        launches[axis] = (gp_launch){transforms[axis],
                                     {divide_up(grid_voxels(grid) / side[axis], LINES_PER_BLOCK)},
                                     line_threads,
                                     side[axis] * (LINES_PER_BLOCK + 1) * COMPLEX_BYTES};
    launches[MULTIPLY] = (gp_launch){
        "multiply", {divide_up(side[0] * side[1] / t->split, t->columns), FIELDS}, column_threads(t), column_bytes(t)};
    launches[SCORE] = (gp_launch){"score", {0, side[2] * t->split}, t->sheet_threads, sheet_bytes(t)};
    return line_threads;
}

/* Launches should be long enough to hide their tails, and a target should serve several tasks. */
static void choose_batch(SearchMethod *method, int64_t task_bytes) {
    int per_pair = search_tasks_per_pair(method->search);
    int64_t least_tasks = task_bytes < 200 << 20 ? TASKS_PER_BLOCK : TASKS_PER_BLOCK / 2;
    int64_t tasks = round_up(clamped(SCRATCH_BUDGET / task_bytes, least_tasks, 512), least_tasks);
    method->pairs = clamped(tasks / per_pair, 1, method->search->pair_count);
    method->tasks = method->pairs * per_pair;
    method->scratch_bytes = method->tasks * task_bytes;
}

bool search_with_tiles(SearchMethod *method) {
    Grid grid = method->search->grid;
    for (int axis = 0; axis < 3; axis++)
        if (grid.side[axis] > LONGEST_TILED_SIDE || !is_smooth(grid.side[axis], 7))
            return false;
    int64_t shared_bytes = gp_shared_memory_limit(method->stream);
    Tiling t = {choose_split(grid)};
    tile_columns(&t, grid.side[2], shared_bytes);
    tile_sheet(&t, grid.side[1] / t.split, grid.side[0], shared_bytes);
    if (greater(column_bytes(&t), sheet_bytes(&t)) > shared_bytes)
        return false;
    method->module = compile(method->stream, grid, &t, describe_launches(method->launches, grid, &t));
    method->order = (BestOrder){t.split, t.y1, t.y2};
    method->pruned = true, method->transform = transform, method->correlate = correlate;
    int64_t sheet_pitch = round_up(grid.side[0] * grid.side[1] / t.split, 16);
    choose_batch(method, sheet_pitch * t.split * grid.side[2] * FIELDS * COMPLEX_BYTES);
    return true;
}
