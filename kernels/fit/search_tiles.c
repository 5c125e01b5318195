/* Divides a grid among the generated kernels of search_tiles.rtc.cuh, and launches them. */
#include "fit/search.h"

#include <math.h>
#include <stdio.h>

enum { LONGEST_SIDE = 512, SPLIT_THREADS = 128 };

enum { SCORE_WAVES = 4 }; /* so that a GPU with fewer multiprocessors has only a short tail */
enum { TABLE_BYTES = LIVE_PLANE_BYTES + 2 * LONGEST_SIDE * COMPLEX_BYTES + 512 }; /* with twiddles and tasks */

/* The constants of `multiply`. It has no blocks if it does not fit. */
typedef struct {
    int fused, columns, z1, z2, z3, pitch, threads, blocks, bytes;
    bool ahead;
    double time; /* for each point, as that of a Sheet */
} Columns;

typedef struct {
    int split;
    Columns columns;
    Sheet sheet;
    int neighbours; /* strips in a row */
    bool staged;    /* whether the next sheet is loaded into shared memory */
} Tiling;

/* Narrow strips waste the requests that carry them. The weights are rough: they only have to rank the choices. */
static double columns_time(const Columns *c) {
    const int last_items = c->z1 * c->z2 * c->columns, resident = c->blocks * c->threads;
    const double stages = c->z2 > 1 ? 3 : 2, idle = (double)round_up(last_items, c->threads) / last_items;
    return (8 + 3 * stages + 2 * idle + 64.0 / c->columns) * (1 + 64.0 / resident) * (c->ahead ? 1 : 1.06);
}

/* Two stages if neither is long; otherwise three, of which the last is left to y. */
static Columns fit_columns(Columns c, int depth, int64_t room) {
    const bool three = depth / c.z1 * c.fused > MOST_POINTS;
    c.z2 = three ? depth / c.z1 : 1;
    c.z3 = three ? 1 : depth / c.z1;
    const int last = c.z3 * c.fused, later = (int)greater(c.z2, last);
    c.threads = (int)round_up((int64_t)c.z2 * last * c.columns, WARP);
    c.pitch = c.columns * (c.columns < 16 ? last | 1 : last); /* the groups that half a warp reads share no bank */
    c.bytes = c.z1 * c.z2 * c.pitch * COMPLEX_BYTES;
    const int points = c.z1 + (c.ahead ? c.z1 + later : (int)greater(c.z1 + c.z1 / 4, later)) + three * c.z1 / 2;
    c.blocks = later > MOST_POINTS ? 0 : blocks_that_fit(c.threads, points, c.bytes + TABLE_BYTES, room);
    c.time = c.blocks ? columns_time(&c) : INFINITY;
    return c;
}

static Columns choose_columns(int depth, int fused, int64_t room) {
    Columns best = {.time = INFINITY};
    for (int z1 = 1; z1 <= LONGEST_RADIX; z1++) {
        for (int columns = 8; columns <= WARP && depth % z1 == 0; columns *= 2) {
            for (int ahead = 0; ahead < 2; ahead++) {
                const Columns c = fit_columns((Columns){fused, columns, z1, .ahead = ahead}, depth, room);
                best = c.time < best.time ? c : best;
            }
        }
    }
    return best;
}

/* The first stage along y joins those along z, unless the strips that this leaves cost more than a pass of its own. */
static Tiling choose_tiling(Grid grid, int64_t room) {
    const double time_of_pass = 18;
    const Columns alone = choose_columns(grid.side[2], 1, room);
    Tiling best = {0};
    double least = INFINITY;
    for (int split = 1; split <= LONGEST_RADIX; split++) {
        if (grid.side[1] % split)
            continue;
        const Columns fused = choose_columns(grid.side[2], split, room);
        const bool apart = alone.time + time_of_pass < fused.time;
        if ((apart ? alone.time + time_of_pass : fused.time) >= least)
            continue;
        const Tiling t = {split, apart ? alone : fused,
                          choose_sheet(grid.side[1] / split, grid.side[0], FOR_SCORES, room)};
        const double time = t.columns.time + apart * time_of_pass + t.sheet.time;
        if (time < least) {
            best = t;
            least = time;
        }
    }
    return best;
}

static void stage_if_room(Tiling *t, int64_t room) {
    Sheet *s = &t->sheet;
    const int64_t points = (int64_t)s->y1 * s->y2 * s->x1 * s->x2;
    const int64_t bytes = round_up(s->bytes, 128) + round_up(points, 16) * COMPLEX_BYTES;
    t->staged = !s->ahead && (bytes + TABLE_BYTES) * s->blocks <= room;
    s->bytes = t->staged ? (int)bytes : s->bytes;
}

static void compile(SearchMethod *method, const Tiling *t) {
    const Columns *c = &t->columns;
    const Sheet *s = &t->sheet;
    char source[512];
    snprintf(source, sizeof source,
             "constexpr int SPLIT = %d, FUSED = %d, COLUMNS = %d, Z1 = %d, Z2 = %d, Z3 = %d, GROUP_PITCH = %d,\n"
             "COLUMN_THREADS = %d, COLUMN_BLOCKS = %d, COLUMNS_AHEAD = %d,\n"
             "Y1 = %d, Y2 = %d, X1 = %d, X2 = %d, ROW_PITCH = %d, SHEET_THREADS = %d, SHEET_BLOCKS = %d,\n"
             "SHEET_AHEAD = %d, SHEET_STAGED = %d, NEIGHBOURS = %d, SPLIT_THREADS = %d;\n"
             "#include \"fit/search_tiles.rtc.cuh\"\n",
             t->split, c->fused, c->columns, c->z1, c->z2, c->z3, c->pitch, c->threads, c->blocks, c->ahead, s->y1,
             s->y2, s->x1, s->x2, s->pitch, s->threads, s->blocks, s->ahead, t->staged, t->neighbours, SPLIT_THREADS);
    search_compile(method, source);
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    gp_launch multiply = method->multiply, split = method->split, score = method->score;
    multiply.blocks[1] = (unsigned)divide_up(batch->tasks, TASKS_PER_BLOCK);
    split.blocks[0] *= (unsigned)most_tasks_of_frame(batch);
    split.blocks[2] = (unsigned)batch->count;
    gp_launch_run(method->stream, method->module, &multiply, batch);
    if (split.kernel)
        gp_launch_run(method->stream, method->module, &split, batch);
    gp_launch_run(method->stream, method->module, &score, batch);
}

bool search_with_tiles(SearchMethod *method) {
    const Grid grid = method->search->grid;
    const int *side = grid.side;
    const int64_t room = gp_shared_memory_limit(method->stream);
    if (!sides_suit_generated_kernels(grid, (int)lesser(LONGEST_SIDE, room / (LINES_PER_BLOCK + 1) / COMPLEX_BYTES)))
        return false;
    Tiling t = choose_tiling(grid, room);
    if (!t.split)
        return false;
    t.neighbours = (int)divide_up(side[0], t.columns.columns);
    stage_if_room(&t, room);
    method->halves_targets = true;
    compile(method, &t);
    const int plane = side[0] * side[1], sheet = plane / t.split;
    const int64_t strips = divide_up(plane / t.columns.fused, t.columns.columns);
    method->multiply = (gp_launch){"multiply",
                                   {2 * t.neighbours * FIELDS, 0, divide_up(strips, 2LL * t.neighbours)},
                                   t.columns.threads,
                                   t.columns.bytes};
    if (t.columns.fused < t.split)
        method->split = (gp_launch){"split_planes", {divide_up(sheet, SPLIT_THREADS) * FIELDS, side[2]}, SPLIT_THREADS};
    method->score =
        (gp_launch){"score", {SCORE_WAVES * t.sheet.blocks * MULTIPROCESSORS}, t.sheet.threads, t.sheet.bytes};
    method->split_rows = t.split;
    method->transform = search_transform;
    method->correlate = correlate;
    search_choose_batch(method, round_up(sheet, 16) * t.split * side[2] * FIELDS * COMPLEX_BYTES);
    return true;
}
