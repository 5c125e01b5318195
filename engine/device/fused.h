/* A fused kernel: straight-line code on real scalars, run once for each point of an iteration space. The CPU
 * interprets it, and CUDA compiles it. */
#ifndef DEVICE_FUSED_H
#define DEVICE_FUSED_H

#include "core/type.h"
#include "gradpipe_op.h"
#include "ir/scalar.h"

enum { FUSED_CUDA_BLOCK = 256, FUSED_CPU_BLOCK = 512 };

/* Instruction i leaves its value in register i. The place of a point is offset + sum(stride[d] * index[d]). */
typedef enum {
    FUSED_LITERAL,     /* `literal` */
    FUSED_NUMBER,      /* the argument itself */
    FUSED_POSITION,    /* the place itself */
    FUSED_LOAD,        /* argument[place] */
    FUSED_TAKE,        /* argument[offset + stride[0] * a], or 0 if a < 0 */
    FUSED_CHECK_INDEX, /* a, wrapped into [0, offset); if it is out of range, 0 and a fault at site b */
    FUSED_FUNCTION,    /* function(a, b) */
    FUSED_CAST,        /* a */
    FUSED_SELECT,      /* a ? b : c */
    /* These come last, so a kernel may overwrite what it reads at the same point. */
    FUSED_STORE, /* argument[place] = a */
    FUSED_REDUCE /* argument[index among the kept axes] = reduction of a over the others */
} FusedCode;

/* It has no padding, so that equal kernels have equal bytes. */
typedef struct {
    FusedCode code;
    gp_dtype dtype;
    int32_t function; /* a gp_function or a gp_reduction */
    int32_t argument;
    int32_t a, b, c; /* registers; -1 if unused */
    int32_t uniform; /* the same at every point */
    Scalar literal;
    int64_t offset, stride[GP_MAX_RANK];
} FusedInstruction;

typedef struct {
    int32_t rank, kept_rank; /* reductions keep the first kept_rank axes; without reductions it is 0 */
    int32_t across;          /* neighbours in memory differ in a kept axis, so workers should too */
    int32_t guarded;         /* does nothing once the device's halt flag is set */
    int32_t count, arguments;
    int64_t shape[GP_MAX_RANK];
    FusedInstruction code[];
} FusedProgram;

/* How a reduction is divided. It depends on the shape alone, and so does the order of the additions. */
typedef struct {
    int64_t kept, reduced; /* points */
    int team;              /* CUDA threads that share one part of one result */
    int64_t parts, part_length;
    int reductions;
} FusedSchedule;

size_t fused_bytes(const FusedProgram *program);
FusedSchedule fused_schedule(const FusedProgram *program, gp_backend backend);
int64_t fused_workspace(const FusedProgram *program, gp_backend backend); /* a Scalar for each part of each result */

static inline bool fused_has_place(const FusedInstruction *instruction) {
    return instruction->code == FUSED_POSITION || instruction->code == FUSED_LOAD || instruction->code == FUSED_STORE;
}

/* Reductions accumulate in 64 bits. */
static inline gp_dtype fused_accumulator(const FusedInstruction *reduce) {
    return gp_is_inexact(reduce->dtype) ? GP_FLOAT64 : GP_INT64;
}

static inline gp_function fused_combiner(const FusedInstruction *reduce) {
    return reduce->function == GP_SUM ? GP_ADD : reduce->function == GP_MIN ? GP_MINIMUM : GP_MAXIMUM;
}

/* The CUDA threads that combine the parts of one result. */
static inline int fused_joining_team(const FusedSchedule *schedule) {
    return schedule->parts > 256 ? FUSED_CUDA_BLOCK : schedule->parts > 16 ? 32 : 1;
}

Scalar fused_identity(const FusedInstruction *reduce); /* in the accumulator's dtype */

#endif
