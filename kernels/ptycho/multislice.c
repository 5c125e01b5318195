#include "ptycho/multislice_views.h"

CPU_KERNEL(multislice, MultisliceArgs) {
    if (multislice_method(stream, PRECISION, args) == BY_VIEWS)
        multislice_by_views(stream, args);
    else
        multislice_in_steps(stream, *args);
}

CPU_KERNEL(multislice_backward, MultisliceArgs) {
    if (multislice_method(stream, PRECISION, args) == BY_VIEWS)
        multislice_backward_by_views(stream, args);
    else
        multislice_backward_in_steps(stream, *args);
}
