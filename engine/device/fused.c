#include "device/fused.h"

#include <math.h>

size_t fused_bytes(const FusedProgram *program) {
    return sizeof *program + (size_t)program->count * sizeof program->code[0];
}

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* Enough parts to occupy `workers`, none shorter than `shortest`, which divides their length. */
static void split(FusedSchedule *schedule, int64_t workers, int64_t shortest) {
    int64_t parts = MAX(workers, 1);
    schedule->part_length = divide_up(divide_up(schedule->reduced, parts), shortest) * shortest;
    schedule->parts = divide_up(schedule->reduced, schedule->part_length);
}

/* A second kernel, to join the parts, costs what a few hundred instructions in turn do. Where one is needed anyway,
 * short turns spread a small problem over the GPU. */
static int64_t points_a_thread(const FusedProgram *program, const FusedSchedule *schedule) {
    const int64_t whole = divide_up(schedule->reduced, schedule->team);
    const int64_t spread = schedule->kept * schedule->reduced >> 17;
    if (whole <= 32 && whole * program->count <= 256)
        return 32;
    return spread >= 32 ? 32 : spread >= 4 || program->count <= 32 ? 4 * divide_up(spread + 1, 4) : 1;
}

FusedSchedule fused_schedule(const FusedProgram *program, gp_backend backend) {
    FusedSchedule schedule = {.kept = 1, .reduced = 1, .team = 1};
    for (int axis = 0; axis < program->rank; axis++)
        *(axis < program->kept_rank ? &schedule.kept : &schedule.reduced) *= program->shape[axis];
    for (int i = 0; i < program->count; i++)
        schedule.reductions += program->code[i].code == FUSED_REDUCE;

    if (backend == GP_CUDA) {
        if (!program->across)
            schedule.team = schedule.reduced < 1024 && schedule.reductions ? 32 : FUSED_CUDA_BLOCK;
        split(&schedule, (1 << 20) / (schedule.kept * schedule.team),
              points_a_thread(program, &schedule) * schedule.team);
    } else if (program->across) {
        split(&schedule, 64 / divide_up(schedule.kept, FUSED_CPU_BLOCK), 64);
    } else {
        split(&schedule, 1024 / schedule.kept, 32 * (int64_t)FUSED_CPU_BLOCK);
    }
    return schedule;
}

int64_t fused_workspace(const FusedProgram *program, gp_backend backend) {
    FusedSchedule schedule = fused_schedule(program, backend);
    return schedule.parts > 1 ? schedule.parts * schedule.kept * schedule.reductions * (int64_t)sizeof(Scalar) : 0;
}

Scalar fused_identity(const FusedInstruction *reduce) {
    if (reduce->function == GP_SUM)
        return (Scalar){.i64 = 0};
    if (gp_is_inexact(reduce->dtype))
        return (Scalar){.f64 = reduce->function == GP_MIN ? INFINITY : -INFINITY};
    return (Scalar){.i64 = reduce->function == GP_MIN ? INT64_MAX : INT64_MIN};
}
