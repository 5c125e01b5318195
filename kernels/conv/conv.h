/* Grouped correlations over three axes, of which the first ones may have length 1:
 *
 *     out[n, k, o] = bias[k] + sum over c and t of weight[k, c, t] in[n, c, o stride + t dilation - before]
 *
 * where c is an input of k's group. `in` counts as 0 beyond its ends. */
#ifndef KERNELS_CONV_H
#define KERNELS_CONV_H

#include "common/kernel.h"

enum { CONV_Z, CONV_Y, CONV_X, CONV_AXES };

/* The places first, first + step, ... on a tensor's axis of that length. */
typedef struct {
    int64_t first, step, length;
} ConvSubset;

typedef struct {
    int64_t in, out, taps, stride, dilation, before;
    ConvSubset of_out, of_weight; /* where the outputs and the taps are in their tensors */
} ConvAxis;

typedef struct {
    gp_dtype dtype;
    int64_t batch, groups, inputs, outputs; /* the channels are those of one group */
    ConvAxis axes[CONV_AXES];
    bool transposed; /* the weight has a group's inputs before its outputs */
    void *in, *weight, *out;
    const void *bias; /* may be NULL */
    void *workspace;
    int64_t spare; /* numbers that a correlation's workspace has beyond the panels */
} ConvArgs;

/* Writes `out`. The workspace holds the weights in panels, which at most doubles their number. */
DECLARE_KERNEL(conv_correlate, ConvArgs)

/* Writes `weight`: the gradient of the sum of the correlation times `out`. The subsets must be whole. The workspace
 * holds conv_most_parts partial sums of each element. */
DECLARE_KERNEL(conv_weight_gradient, ConvArgs)

/* An output is a sum of terms, which go in the weight's order: by input, z, y and x. A plane is an input and a z. */
GP_SHARED int64_t conv_planes(const ConvArgs *conv) {
    return conv->inputs * conv->axes[CONV_Z].taps;
}

GP_SHARED int64_t conv_taps(const ConvArgs *conv) {
    return conv->axes[CONV_Z].taps * conv->axes[CONV_Y].taps * conv->axes[CONV_X].taps;
}

GP_SHARED int64_t conv_terms(const ConvArgs *conv) {
    return conv->inputs * conv_taps(conv);
}

GP_SHARED int64_t conv_weights(const ConvArgs *conv) {
    return conv->groups * conv->outputs * conv_terms(conv);
}

GP_SHARED int64_t conv_pixels(const ConvArgs *conv) {
    return conv->batch * conv->axes[CONV_Z].out * conv->axes[CONV_Y].out * conv->axes[CONV_X].out;
}

GP_SHARED int64_t conv_results(const ConvArgs *conv) {
    return conv->groups * conv->outputs * conv_pixels(conv);
}

GP_SHARED int64_t conv_most_parts(const ConvArgs *conv) {
    return clamped(lesser(conv_pixels(conv) / 64, (1 << 23) / conv_weights(conv)), 1, 1024);
}

/* A GPU has too few threads for long sums with few `results`, unless it divides them into parts. This is their room. */
static inline int64_t conv_spare(int64_t results, int64_t terms) {
    const int64_t parts = lesser(lesser(terms / 128, 16), (1 << 22) / greater(results, 1));
    return parts > 1 ? parts * results : 0;
}

/* Taps that are `taps` apart read inputs that are a whole number of strides apart: `strides` of them. */
typedef struct {
    int64_t taps, strides;
} ConvPeriod;

static inline ConvPeriod conv_period(const ConvAxis *axis) {
    int64_t divisor = axis->stride;
    for (int64_t rest = axis->dilation; rest > 0;) {
        const int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    const ConvPeriod period = {axis->stride / divisor, axis->dilation / divisor};
    return period;
}

GP_SHARED int64_t subset_place(ConvSubset subset, int64_t outer, int64_t index) {
    return outer * subset.length + subset.first + index * subset.step;
}

/* The place of an output and an input among the weight's first two axes. */
GP_SHARED int64_t conv_weight_pair(const ConvArgs *conv, int64_t group, int64_t output, int64_t input) {
    return conv->transposed ? (group * conv->inputs + input) * conv->outputs + output
                            : (group * conv->outputs + output) * conv->inputs + input;
}

/* Where a tap, counted through z, y and x, is in the weight. */
GP_SHARED int64_t conv_weight_place(const ConvArgs *conv, int64_t group, int64_t output, int64_t input, int64_t tap) {
    const ConvAxis *axes = conv->axes;
    const int64_t line = tap / axes[CONV_X].taps;
    int64_t place = conv_weight_pair(conv, group, output, input);
    place = subset_place(axes[CONV_Z].of_weight, place, line / axes[CONV_Y].taps);
    place = subset_place(axes[CONV_Y].of_weight, place, line % axes[CONV_Y].taps);
    return subset_place(axes[CONV_X].of_weight, place, tap % axes[CONV_X].taps);
}

#endif
