/* Launches the generated kernels of search_stages.rtc.cuh, for grids whose planes fit in a block. */
#include "fit/search.h"

#include <stdio.h>

enum { LONGEST_SIDE = 256, MOST_SHARES = 6, SECTOR_POINTS = 4, CACHE_BYTES = 32 << 20 };

static void prepare(const SearchMethod *method, const PairArgs *pairs) {
    gp_launch launch = method->transforms[2];
    launch.blocks[1] = (unsigned)pairs->pairs * FIELDS;
    rotate_pairs(method->stream, GP_FLOAT32, pairs);
    gp_launch_run(method->stream, method->module, &launch, &(TransformArgs){pairs->templates, pairs->reach});
}

static void correlate(const SearchMethod *method, const SearchBatch *batch) {
    gp_launch multiply = method->multiply, score = method->score;
    const int planes = batch->pairs * FIELDS * method->search->grid.side[2], wave = (int)multiply.blocks[0];
    const int rest = planes % wave;
    const SharedBatch shared = {*batch, planes - rest, rest ? clamped(wave / rest, 1, MOST_SHARES) : 1};
    multiply.blocks[0] = (unsigned)(shared.whole + rest * shared.shares);
    score.blocks[0] = (unsigned)most_tasks_of_frame(batch);
    score.blocks[2] = (unsigned)batch->count;
    gp_launch_run(method->stream, method->module, &multiply, &shared);
    gp_launch_run(method->stream, method->module, &score, batch);
}

/* The larger factor, unless only the smaller gives every thread the same work in the first stage. */
static int first_radix_of_scores(int depth) {
    const int larger = larger_factor(depth), smaller = depth / larger;
    const bool evens_out = FIELDS * smaller % larger != 0 && FIELDS * larger % smaller == 0;
    return evens_out && smaller > FIELDS && FIELDS * larger <= MOST_POINTS ? smaller : larger;
}

/* Halving costs a few instructions, which only saved traffic repays. A frame has two targets, and about four tasks. */
static bool targets_outgrow_cache(const Search *search) {
    const int64_t frames = divide_up(search_tasks_per_pair(search, MOST_FRAMES), 4);
    return frames * 2 * grid_voxels(search->grid) * COMPLEX_BYTES > CACHE_BYTES;
}

bool search_with_stages(SearchMethod *method) {
    const Grid grid = method->search->grid;
    const int *side = grid.side;
    if (!sides_suit_generated_kernels(grid, LONGEST_SIDE))
        return false;
    const int64_t room = gp_shared_memory_limit(method->stream);
    const Sheet s = choose_sheet(side[1], side[0], FOR_PRODUCTS, room);
    const int z1 = first_radix_of_scores(side[2]), z2 = side[2] / z1, lines = side[2] > 64 ? 16 : 32;
    const int score_bytes = FIELDS * side[2] * lines * COMPLEX_BYTES;
    const int score_blocks = blocks_that_fit(z1 * lines, (int)round_up((int64_t)FIELDS * z2, z1), score_bytes, room);
    if (!s.blocks || !score_blocks || z1 > MOST_POINTS)
        return false;
    char source[512];
    snprintf(source, sizeof source,
             "constexpr int Y1 = %d, X1 = %d, PITCH = %d, THREADS = %d, BLOCKS = %d,\n"
             "Z1 = %d, LINES = %d, SCORE_BLOCKS = %d, GRAIN = %d;\n"
             "#include \"fit/search_stages.rtc.cuh\"\n",
             s.y1, s.x1, s.pitch, s.threads, s.blocks, z1, lines, score_blocks, SECTOR_POINTS);
    method->halves_targets = targets_outgrow_cache(method->search);
    search_compile(method, source);
    method->multiply = (gp_launch){"multiply", {s.blocks * MULTIPROCESSORS}, s.threads, s.bytes};
    method->score = (gp_launch){"score", {0, divide_up((int64_t)side[0] * side[1], lines)}, z1 * lines, score_bytes};
    method->two_queues = true; /* products are bound by arithmetic and scores by memory, so they gain by overlapping */
    method->prepare = prepare;
    method->correlate = correlate;
    search_keep_lines(method, s.x1);
    return true;
}
