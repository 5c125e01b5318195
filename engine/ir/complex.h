/* Complex functions, written in real and imaginary parts. So fused code is all real, and differentiating the
 * parts gives PyTorch's convention: the gradient of z is dL/dRe z + i dL/dIm z. */
#ifndef IR_COMPLEX_H
#define IR_COMPLEX_H

#include "gradpipe_op.h"

gp_value *complex_function(gp_function function, gp_value *a, gp_value *b); /* b is NULL if it is unary */

#endif
