#include "array/eigh.h"
#include "common/launch.cuh"

CUDA_KERNEL(eigh, EighArgs) {
    const EighArgs problem = *args;
    for_each(stream, problem.batch * WARP,
             [=] __device__(int64_t i) { diagonalise(&problem, i / WARP, int(i % WARP), WARP); });
}
