#include "device/cpu_lookahead.h"

#include <stdlib.h>

/* Fewer points than this are likely to be in cache already. */
enum { FEWEST_POINTS = 1 << 16 };

/* One that is broadcast is read again and again, and stays in cache. */
static bool is_streamed(const FusedProgram *program, const FusedInstruction *access, int along) {
    if (access->code != FUSED_LOAD && access->code != FUSED_STORE)
        return false;
    for (int axis = 0; axis < program->rank; axis++)
        if (access->stride[axis] == 0)
            return false;
    return access->stride[along] == 1 || access->stride[along] == 2; /* 2 for a part of complex numbers */
}

/* As where an array is updated in place, or a neighbour or the imaginary part is read too. */
static bool is_covered(const Lookahead *lookahead, const FetchedArray *array) {
    for (const FetchedArray *other = lookahead->arrays; other < lookahead->arrays + lookahead->count; other++)
        if (llabs((int64_t)(array->start - other->start)) <= FUSED_CPU_BLOCK * array->point_bytes &&
            array->point_bytes == other->point_bytes)
            return true;
    return false;
}

void lookahead_start(Lookahead *lookahead, const Kernel *kernel, const Scalar *arguments, int turns) {
    const FusedProgram *program = kernel->program;
    const int along = (program->across ? program->kept_rank : program->rank) - 1;
    lookahead->rank = program->rank;
    lookahead->count = 0;
    if (along < 0 || kernel->schedule.kept * kernel->schedule.reduced < FEWEST_POINTS)
        return;
    for (int i = 0; i < program->count && lookahead->count < LOOKAHEAD_ARRAYS; i++) {
        const FusedInstruction *access = &program->code[i];
        if (!is_streamed(program, access, along))
            continue;
        FetchedArray array = {access, .size = gp_dtype_size(access->dtype)};
        array.start = (uintptr_t)arguments[access->argument].pointer + (uintptr_t)(access->offset * array.size);
        array.point_bytes = access->stride[along] * array.size;
        const int64_t block_bytes = FUSED_CPU_BLOCK * array.point_bytes;
        array.distance = program->across ? access->stride[program->rank - 1] * array.size : block_bytes;
        array.share = (block_bytes / LOOKAHEAD_LINE + turns - 1) / turns * LOOKAHEAD_LINE;
        if (!is_covered(lookahead, &array))
            lookahead->arrays[lookahead->count++] = array;
    }
}
