#include "ptycho/multislice_steps.h"
#include "ptycho/passes.cuh"

CUDA_KERNEL(multislice, MultisliceArgs) {
    (runs_in_passes(stream, PRECISION, args) ? multislice_in_passes : multislice_in_steps)(stream, *args);
}

CUDA_KERNEL(multislice_backward, MultisliceArgs) {
    (runs_in_passes(stream, PRECISION, args) ? multislice_backward_in_passes : multislice_backward_in_steps)(stream,
                                                                                                             *args);
}
