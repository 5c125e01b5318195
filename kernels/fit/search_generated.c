/* What the searches with generated kernels share: the host's side of search.rtc.cuh. */
#include "fit/search.h"

#include <stdio.h>

enum { SCRATCH_BUDGET = 768 << 20, LEAST_TASKS = 4 };
static const int64_t PAIR_BUDGET = 2LL << 30;

bool sides_suit_generated_kernels(Grid grid, int longest) {
    for (int axis = 0; axis < 3; axis++)
        if (grid.side[axis] > longest || !is_smooth(grid.side[axis], 7))
            return false;
    return true;
}

void search_compile(SearchMethod *method, const char *source) {
    static const char *const names[] = {"transform_x", "transform_y", "transform_z"};
    const Grid grid = method->search->grid;
    const int *side = grid.side, longest = (int)greater(side[0], greater(side[1], side[2]));
    const int threads = (int)round_up((int64_t)LINES_PER_BLOCK * (longest / larger_factor(longest)), WARP);
    for (int axis = 0; axis < 3; axis++)
        method->transforms[axis] = (gp_launch){names[axis],
                                               {divide_up(grid_voxels(grid) / side[axis], LINES_PER_BLOCK)},
                                               threads,
                                               side[axis] * (LINES_PER_BLOCK + 1) * COMPLEX_BYTES};
    char whole[1024];
    snprintf(whole, sizeof whole,
             "constexpr int NX = %d, NY = %d, NZ = %d, LINE_RADIX_X = %d, LINE_RADIX_Y = %d, LINE_RADIX_Z = %d,\n"
             "LINE_THREADS = %d, HALVES_TARGETS = %d;\n%s",
             side[0], side[1], side[2], larger_factor(side[0]), larger_factor(side[1]), larger_factor(side[2]), threads,
             method->halves_targets, source);
    method->module = gp_compile(method->stream, whole);
    method->pruned = true;
}

void search_transform(const SearchMethod *method, void *volumes, int count, const int *reach) {
    for (int axis = 2; axis >= 0; axis--) {
        gp_launch launch = method->transforms[axis];
        launch.blocks[1] = (unsigned)count;
        gp_launch_run(method->stream, method->module, &launch, &(TransformArgs){volumes, reach});
    }
}

/* Launches should be long enough to hide their tails, and a spectrum that is read should serve several tasks. So two
 * pairs may take twice the budget, and one pair its own; beyond that its tasks are divided evenly. Two queues share the
 * pairs. */
void search_choose_batch(SearchMethod *method, int64_t task_bytes) {
    const int per_pair = search_tasks_per_pair(method->search, MOST_FRAMES);
    const int64_t most = greater(PAIR_BUDGET / task_bytes / LEAST_TASKS, 1) * LEAST_TASKS;
    const int64_t usual = lesser(SCRATCH_BUDGET / task_bytes, MOST_TASKS) / per_pair;
    method->pairs =
        clamped(greater(usual, task_bytes * per_pair <= SCRATCH_BUDGET ? 2 : 1), 1, method->search->pair_count);
    method->two_queues = method->two_queues && method->pairs > 1;
    if (method->two_queues)
        method->pairs = (int)divide_up(method->pairs, 2);
    const int64_t tasks = lesser((int64_t)method->pairs * per_pair, MOST_TASKS);
    method->tasks = (int)(tasks <= most ? tasks : round_up(divide_up(tasks, divide_up(tasks, most)), LEAST_TASKS));
    method->task_bytes = task_bytes;
    method->scratch_bytes = method->tasks * task_bytes;
}

int most_tasks_of_frame(const SearchBatch *batch) {
    int most = 0;
    for (int i = 0; i < batch->count; i++)
        most = (int)greater(most, batch->frames[i].task_count);
    return most;
}

static void list_lines(const SearchMethod *method, const CorrelateArgs *frame) {
    const int *side = method->search->grid.side;
    gp_launch_run(method->stream, method->module, &(gp_launch){"span_lines", {side[0]}, side[1]}, frame);
    gp_launch_run(method->stream, method->module, &(gp_launch){"list_lines", {side[0]}, side[1]}, frame);
}

void search_keep_lines(SearchMethod *method, int x1) {
    const int *side = method->search->grid.side;
    const int64_t plane = (int64_t)side[0] * side[1];
    const int64_t integers = x1 * round_up(side[0] / x1, 4) + 2LL * side[0] + 1 + plane;
    method->split_rows = 1;
    method->transform = search_transform;
    method->list_lines = list_lines;
    method->line_bytes = (int64_t)sizeof(int) * integers + (int64_t)sizeof(int64_t) * x1 * side[1];
    search_choose_batch(method, round_up(plane, 16) * side[2] * FIELDS * COMPLEX_BYTES);
}
