#include "gradpipe_op.h"

extern const gp_op SPHERE_GRID, SPHERE_FIELD, DISCO_PSI, DISCO, DISCO_TRANSPOSE, DISCO_CONV, DISCO_CONV_TRANSPOSE;
extern const gp_op SPHERE_ATTENTION, SPHERE_ATTENTION_LAYER, REGRID, SHT, ISHT;

const gp_op *const SPHERE_OPS[] = {&SPHERE_GRID,
                                   &SPHERE_FIELD,
                                   &REGRID,
                                   &SHT,
                                   &ISHT,
                                   &DISCO_PSI,
                                   &DISCO,
                                   &DISCO_TRANSPOSE,
                                   &DISCO_CONV,
                                   &DISCO_CONV_TRANSPOSE,
                                   &SPHERE_ATTENTION,
                                   &SPHERE_ATTENTION_LAYER,
                                   NULL};
