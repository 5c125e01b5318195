#include "array/cumsum.h"
#include "common/launch.cuh"

CUDA_KERNEL(cumsum, CumsumArgs) {
    const CumsumArgs scan = *args;
    for_each(stream, cumsum_tasks(args), [=] __device__(int64_t task) { cumsum_task(&scan, task, false); });
    for_each(stream, scan.outer * scan.inner, [=] __device__(int64_t line) { cumsum_line(&scan, line); });
    for_each(stream, cumsum_tasks(args), [=] __device__(int64_t task) { cumsum_task(&scan, task, true); });
}
