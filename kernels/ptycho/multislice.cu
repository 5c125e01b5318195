#include "ptycho/multislice_steps.h"
#include "ptycho/passes.cuh"
#include "ptycho/resident.cuh"

using Method = void(const gp_stream *, MultisliceArgs);

CUDA_KERNEL(multislice, MultisliceArgs) {
    constexpr Method *BY_METHOD[] = {multislice_in_steps, multislice_in_passes, multislice_resident};
    BY_METHOD[multislice_method(stream, PRECISION, args)](stream, *args);
}

CUDA_KERNEL(multislice_backward, MultisliceArgs) {
    constexpr Method *BY_METHOD[] = {multislice_backward_in_steps, multislice_backward_in_passes,
                                     multislice_backward_resident};
    BY_METHOD[multislice_method(stream, PRECISION, args)](stream, *args);
}
