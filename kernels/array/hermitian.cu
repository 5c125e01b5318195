#include "array/hermitian.h"
#include "common/launch.cuh"

CUDA_KERNEL(make_hermitian, HermitianArgs) {
    const HermitianArgs half = *args;
    for_each(stream, half.batch * half.depth * half.height,
             [=] __device__(int64_t row) { make_row_hermitian(&half, row); });
}
