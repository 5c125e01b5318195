#include "ptycho/multislice_steps.h"

CPU_KERNEL(multislice, MultisliceArgs) {
    multislice_in_steps(stream, *args);
}

CPU_KERNEL(multislice_backward, MultisliceArgs) {
    multislice_backward_in_steps(stream, *args);
}
