/* Prints a fused program as CUDA C++, with its shape as constants.
 *
 * A team of threads takes one part of one result's points; with no reduction, one block takes the next few
 * hundred points. Each thread works on UNROLL points at once, a team's width apart: loads then coalesce at any
 * alignment, and several are in flight. Points past the end are clamped for loading and masked for storing. */
#ifndef DEVICE_CUDA_GENERATE_H
#define DEVICE_CUDA_GENERATE_H

#include "device/device.h"

/* The source of a fused kernel: `run`, and `join` if its reductions have several parts. */
typedef struct {
    const char *source;
    int64_t run_blocks, join_blocks;
} CudaSource;

CudaSource cuda_generate(Arena *arena, const Kernel *kernel);

#endif
