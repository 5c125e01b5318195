/* Launches the generated kernels of search_planes.rtc.cuh, for grids whose lines fit in a thread's registers. */
#include "fit/search.h"

#include <stdio.h>

enum { LONGEST_SIDE = 64, SCORE_THREADS = 64, LIST_THREADS = 1024, AGENDA_BYTES = 6 << 10 };
enum { MOST_TEAMS = 4, SPARE_REGISTERS = 26 }; /* the registers that a thread needs beside its line */

static void transform(const SearchMethod *method, void *volumes, int count, const int *reach) {
    const gp_launch launch = {"transform_templates", {method->score.blocks[0], (unsigned)count}, SCORE_THREADS};
    if (reach)
        gp_launch_run(method->stream, method->module, &launch, &(TransformArgs){volumes, reach});
    else
        search_transform(method, volumes, count, NULL);
}

static void list_lines(const SearchMethod *method, const CorrelateArgs *frame) {
    gp_launch_run(method->stream, method->module, &(gp_launch){"list_lines", {1}, LIST_THREADS}, frame);
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    gp_launch score = method->score;
    score.blocks[2] = (unsigned)batch->count;
    for (int i = 0; i < batch->count; i++)
        score.blocks[1] = (unsigned)greater(score.blocks[1], batch->frames[i].task_count);
    gp_launch_run(method->stream, method->module, &method->multiply, batch);
    gp_launch_run(method->stream, method->module, &score, batch);
}

bool search_with_planes(SearchMethod *method) {
    const Grid grid = method->search->grid;
    const int *side = grid.side, plane = side[0] * side[1], longer = (int)greater(side[0], side[1]);
    const int tile_bytes = side[1] * (side[0] | 1) * COMPLEX_BYTES;
    const int64_t room = gp_shared_memory_limit(method->stream);
    if (!sides_suit_generated_kernels(grid, LONGEST_SIDE) || room < 3 * tile_bytes + AGENDA_BYTES)
        return false;
    const int team = 8 * round_up(longer, WARP) <= 9 * (int64_t)longer ? (int)round_up(longer, WARP) : longer;
    const int registers = (int)round_up(2 * longer + SPARE_REGISTERS, 8),
              tasks = search_tasks_per_pair(method->search, MOST_FRAMES);
    const int most_teams = clamped(
        lesser((room - AGENDA_BYTES) / tile_bytes - 2, REGISTERS / registers / WARP * WARP / team - 1), 1, MOST_TEAMS);
    const int teams = (int)divide_up(tasks, divide_up(tasks, most_teams));
    const int threads = (int)round_up((int64_t)(teams + 1) * team, WARP), bytes = (teams + 2) * tile_bytes;
    const int blocks = clamped(room / (bytes + AGENDA_BYTES), 1, lesser(REGISTERS / registers, MOST_THREADS) / threads);
    char source[256];
    snprintf(source, sizeof source,
             "constexpr int TEAM = %d, TEAMS = %d, THREADS = %d, BLOCKS = %d, SCORE_THREADS = %d, LIST_THREADS = %d;\n"
             "#include \"fit/search_planes.rtc.cuh\"\n",
             team, teams, threads, blocks, SCORE_THREADS, LIST_THREADS);
    search_compile(method, source);
    method->multiply = (gp_launch){"multiply", {blocks * MULTIPROCESSORS}, threads, bytes};
    method->score =
        (gp_launch){"score", {divide_up(plane, SCORE_THREADS)}, SCORE_THREADS, SCORE_THREADS * side[2] * COMPLEX_BYTES};
    method->order = (BestOrder){1, side[1], 1};
    method->transform = transform, method->correlate = correlate, method->list_lines = list_lines;
    method->line_bytes = (int64_t)sizeof(int64_t) * (side[0] + side[1]) + (int64_t)sizeof(short) * plane;
    search_choose_batch(method, round_up(plane, 16) * side[2] * FIELDS * COMPLEX_BYTES);
    return true;
}
