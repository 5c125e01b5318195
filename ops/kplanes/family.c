#include "kplanes/family.h"

const gp_op *const KPLANES_OPS[] = {&KPLANES, &DECODE, &RAYS, &RAY_SUM, NULL};
