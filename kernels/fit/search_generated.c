/* What the searches with generated kernels share: the host's side of search.rtc.cuh. */
#include "fit/search.h"

#include <stdio.h>

enum { SCRATCH_BUDGET = 512 << 20 };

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
             "LINE_THREADS = %d;\n%s",
             side[0], side[1], side[2], larger_factor(side[0]), larger_factor(side[1]), larger_factor(side[2]), threads,
             source);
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

/* Launches should be long enough to hide their tails, and a target should serve several tasks. */
void search_choose_batch(SearchMethod *method, int64_t task_bytes) {
    const int per_pair = search_tasks_per_pair(method->search, method->list_lines ? MOST_FRAMES : 1);
    const int64_t least_tasks = task_bytes < 200 << 20 ? TASKS_PER_BLOCK : TASKS_PER_BLOCK / 2;
    const int64_t tasks = round_up(clamped(SCRATCH_BUDGET / task_bytes, least_tasks, MOST_TASKS), least_tasks);
    method->pairs = clamped(tasks / per_pair, 1, lesser(method->search->pair_count, MOST_TASKS));
    method->tasks = (int)lesser((int64_t)method->pairs * per_pair, MOST_TASKS);
    method->task_bytes = task_bytes;
    method->scratch_bytes = method->tasks * task_bytes;
}
