#include "gradpipe_op.h"

extern const gp_op FORM_FACTORS;

const gp_op *const XTAL_OPS[] = {&FORM_FACTORS, NULL};
