/* The FFTs of lanes.h for lengths with a large prime factor too. Bluestein's identity 2 j k = j^2 + k^2 - (k - j)^2
 * makes such a transform a convolution with a chirp, which is done at a longer length that suits. */
#ifndef KERNELS_LANES_CHIRP_H
#define KERNELS_LANES_CHIRP_H

#include "common/lanes.h"

typedef struct {
    float re, im;
} Factor;

typedef struct {
    int length;
    short place[LONGEST_LINE]; /* where each output is left */
    LinePlan smooth;           /* of this length if it suits, and then the rest is unused */
    Factor chirp[LONGEST_LINE / 2], response[LONGEST_LINE];
} AnyLinePlan;

static inline bool suits_any_line(int64_t length) {
    return suits_lanes(length) || (length > LANES && length <= LONGEST_LINE / 2);
}

static inline void plan_any_line(AnyLinePlan *plan, int length) {
    int padded = suits_lanes(length) ? length : 2 * length - 1;
    while (!suits_lanes(padded))
        padded++;
    plan->length = length;
    plan_line(&plan->smooth, padded);
    memcpy(plan->place, plan->smooth.place, sizeof plan->place);
    if (padded == length)
        return;
    Lanes kernel[LONGEST_LINE] = {0};
    for (int k = 0; k < length; k++) {
        const double angle = M_PI * (k * k % (2 * length)) / length;
        plan->place[k] = (short)k;
        plan->chirp[k] = (Factor){(float)cos(angle), (float)sin(angle)};
        kernel[k].re[0] = plan->chirp[k].re / (float)padded;
        kernel[k].im[0] = -plan->chirp[k].im / (float)padded;
        kernel[(padded - k) % padded] = kernel[k];
    }
    transform_line(&plan->smooth, kernel);
    for (int k = 0; k < padded; k++)
        plan->response[k] = (Factor){kernel[plan->smooth.place[k]].re[0], kernel[plan->smooth.place[k]].im[0]};
}

GP_SHARED void set_product(Lanes *to, const Lanes *z, Factor factor) {
    to->re = z->re * factor.re - z->im * factor.im;
    to->im = z->re * factor.im + z->im * factor.re;
}

GP_VECTORISED static void transform_by_chirp(const AnyLinePlan *plan, Lanes *line) {
    const LinePlan *smooth = &plan->smooth;
    Lanes chirped[LONGEST_LINE], filtered[LONGEST_LINE];
    for (int k = 0; k < plan->length; k++)
        set_product(&chirped[k], &line[k], plan->chirp[k]);
    memset(chirped + plan->length, 0, (size_t)(smooth->length - plan->length) * sizeof *chirped);
    transform_line(smooth, chirped);
    /* A second transform undoes the first if its input is reversed. */
    for (int k = 0; k < smooth->length; k++)
        set_product(&filtered[k ? smooth->length - k : 0], &chirped[smooth->place[k]], plan->response[k]);
    transform_line(smooth, filtered);
    for (int k = 0; k < plan->length; k++)
        set_product(&line[k], &filtered[smooth->place[k]], plan->chirp[k]);
}

/* In place; output k is left at plan->place[k]. */
GP_SHARED void transform_any_line(const AnyLinePlan *plan, Lanes *line) {
    if (plan->length == plan->smooth.length)
        transform_line(&plan->smooth, line);
    else
        transform_by_chirp(plan, line);
}

#endif
