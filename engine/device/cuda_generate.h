/* Prints a fused program as CUDA C++, with its shape as constants.
 *
 * A team of threads takes one part of one result's points; with no reduction, one block takes the next few
 * hundred points. Each thread works on UNROLL points at once, a team's width apart: loads then coalesce at any
 * alignment, and several are in flight. Points past the end are clamped for loading and masked for storing.
 *
 * Reductions of all points to a truth value, such as the finite checks, are votes: one point decides the result, in any
 * order. A kernel with no other reduction is divided as if it had none, and needs no parts. */
#ifndef DEVICE_CUDA_GENERATE_H
#define DEVICE_CUDA_GENERATE_H

#include "device/device.h"

/* The functions of a fused kernel, in running order. Votes need the first, and reductions in parts the last. */
typedef enum { CUDA_CLEAR, CUDA_RUN, CUDA_JOIN, CUDA_PHASES } CudaPhase;

extern const char *const CUDA_PHASE_NAMES[CUDA_PHASES];

typedef struct {
    const char *source;
    int64_t blocks[CUDA_PHASES]; /* 0 if it has no such function */
} CudaSource;

CudaSource cuda_generate(Arena *arena, const Kernel *kernel);

#endif
