/* The private ops that `conv` is made of. */
#ifndef OPS_ARRAY_CONV_KERNELS_H
#define OPS_ARRAY_CONV_KERNELS_H

#include "conv/conv.h"
#include "gradpipe_op.h"

/* For z, y and x. Axes that a convolution lacks come first, and have length 1. */
typedef struct {
    int64_t stride[CONV_AXES], padding[CONV_AXES], dilation[CONV_AXES];
    int64_t groups;
} ConvSettings;

/* Of real tensors of rank 5 that are not empty. The result has the given shape. The bias may be NULL. */
gp_value *conv_apply(gp_value *x, gp_value *weight, gp_value *bias, const ConvSettings *settings, const int64_t *shape);

#endif
