#include "ptycho/ptycho.h"

extern const gp_op PROPAGATOR, MULTISLICE, PATTERN_LOSS;

const gp_op *const PTYCHO_OPS[] = {&PATCHES, &FOURIER_SHIFT, &PROPAGATOR, &MULTISLICE, &PATTERN_LOSS, NULL};
