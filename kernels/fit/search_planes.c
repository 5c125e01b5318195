/* Launches the generated kernels of search_planes.rtc.cuh, for grids whose lines fit in a thread's registers. */
#include "fit/search.h"

#include <stdio.h>

enum { LONGEST_SIDE = 64, PAIR_THREADS = 256, SCORE_THREADS = 64, AGENDA_BYTES = 9 << 10 };
enum { MOST_TEAMS = 4, LARGEST_PLANE = 3000 };       /* beyond it, too few warps fit to hide their loads */
enum { MOST_REGISTERS = 256, SPARE_REGISTERS = 26 }; /* a thread needs those beside its lines */

static void prepare(const SearchMethod *method, const PairArgs *pairs) {
    const int *side = pairs->grid.side;
    const gp_launch launch = {
        "prepare_pairs", {side[1], pairs->pairs}, PAIR_THREADS, FIELDS * method->template_bytes / side[1]};
    gp_launch_run(method->stream, method->module, &launch, pairs);
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    gp_launch score = method->score;
    score.blocks[1] = (unsigned)most_tasks_of_frame(batch);
    score.blocks[2] = (unsigned)batch->count;
    gp_launch_run(method->stream, method->module, &method->multiply, batch);
    gp_launch_run(method->stream, method->module, &score, batch);
}

/* The constants of `multiply`. */
typedef struct {
    int team, teams, threads, blocks, bytes;
    bool ahead;
} Teams;

static Teams fit_teams(const Search *search, int tile_bytes, int64_t room, bool ahead) {
    const int longer = (int)greater(search->grid.side[0], search->grid.side[1]);
    const int tasks = search_tasks_per_pair(search, MOST_FRAMES);
    const int64_t registers = lesser(round_up((ahead ? 4 : 2) * longer + SPARE_REGISTERS, 8), MOST_REGISTERS);
    const int64_t most_threads = lesser(REGISTERS / registers / SCHEDULED_THREADS * SCHEDULED_THREADS, MOST_THREADS);
    Teams t = {8 * round_up(longer, WARP) <= 9 * (int64_t)longer ? (int)round_up(longer, WARP) : longer};
    const int most_teams =
        clamped(lesser((room - AGENDA_BYTES) / tile_bytes - 2, most_threads / t.team - 1), 1, MOST_TEAMS);
    t.teams = (int)divide_up(tasks, divide_up(tasks, most_teams));
    t.threads = (int)round_up((int64_t)(t.teams + 1) * t.team, WARP);
    t.bytes = (t.teams + 2) * tile_bytes;
    t.blocks = clamped(room / (t.bytes + AGENDA_BYTES), 1, most_threads / t.threads);
    t.ahead = ahead && 4 * longer < MOST_REGISTERS - 8;
    return t;
}

/* Loading ahead is worth a block or a team, but not the second block. */
static Teams choose_teams(const Search *search, int tile_bytes, int64_t room) {
    const Teams plain = fit_teams(search, tile_bytes, room, false), ahead = fit_teams(search, tile_bytes, room, true);
    return ahead.ahead && ahead.blocks >= lesser(plain.blocks, 2) ? ahead : plain;
}

bool search_with_planes(SearchMethod *method) {
    const Grid grid = method->search->grid;
    const int *side = grid.side;
    if (!sides_suit_generated_kernels(grid, LONGEST_SIDE) || side[0] * side[1] > LARGEST_PLANE)
        return false;
    const int plane = side[0] * side[1], tile_bytes = side[1] * (side[0] | 1) * COMPLEX_BYTES;
    const int64_t room = gp_shared_memory_limit(method->stream),
                  sheet_bytes = round_up(side[0], 4) * side[2] * COMPLEX_BYTES;
    if (room < 3 * tile_bytes + AGENDA_BYTES || room < FIELDS * sheet_bytes)
        return false;
    const Teams t = choose_teams(method->search, tile_bytes, room);
    char source[256];
    snprintf(source, sizeof source,
             "constexpr int TEAM = %d, TEAMS = %d, THREADS = %d, BLOCKS = %d, AHEAD = %d,\n"
             "PAIR_THREADS = %d, SCORE_THREADS = %d, X1 = 1, GRAIN = 1;\n"
             "#include \"fit/search_planes.rtc.cuh\"\n",
             t.team, t.teams, t.threads, t.blocks, t.ahead, PAIR_THREADS, SCORE_THREADS);
    search_compile(method, source);
    method->multiply = (gp_launch){"multiply", {t.blocks * MULTIPROCESSORS}, t.threads, t.bytes};
    method->score =
        (gp_launch){"score", {divide_up(plane, SCORE_THREADS)}, SCORE_THREADS, SCORE_THREADS * side[2] * COMPLEX_BYTES};
    method->prepare = prepare;
    method->correlate = correlate;
    method->template_bytes = side[1] * sheet_bytes;
    search_keep_lines(method, 1);
    return true;
}
