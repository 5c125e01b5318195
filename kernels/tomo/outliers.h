/* Replacing the outliers of images by the median of the 3 x 3 pixels about them. Edges are repeated. */
#ifndef KERNELS_TOMO_OUTLIERS_H
#define KERNELS_TOMO_OUTLIERS_H

#include "common/kernel.h"

#include <math.h>

typedef struct {
    int64_t images, rows, columns;
    double threshold;   /* as a fraction of the median */
    double spreads;     /* as a multiple of how far the neighbours reach on the median's other side */
    const void *values; /* [images, rows, columns] */
    void *cleaned;      /* the same */
} OutliersArgs;

DECLARE_KERNEL(remove_outliers, OutliersArgs)

#ifdef REAL_BITS
/* One instruction on either back end. */
#ifdef __CUDACC__
#define LOWER(a, b) fmin(a, b)
#define HIGHER(a, b) fmax(a, b)
#else
#define LOWER(a, b) ((a) < (b) ? (a) : (b))
#define HIGHER(a, b) ((a) > (b) ? (a) : (b))
#endif

typedef struct {
    real low, middle, high;
} SortedThree;

GP_SHARED SortedThree sorted_three(real a, real b, real c) {
    const real low = LOWER(a, b), high = HIGHER(a, b), capped = LOWER(high, c);
    const SortedThree sorted = {LOWER(low, c), HIGHER(low, capped), HIGHER(high, c)};
    return sorted;
}

/* The median of three sorted rows is that of their greatest low, their median middle and their least high. */
GP_SHARED real without_outlier(real value, SortedThree above, SortedThree level, SortedThree below, real threshold,
                               real spreads) {
    const SortedThree lows = sorted_three(above.low, level.low, below.low);
    const SortedThree highs = sorted_three(above.high, level.high, below.high);
    const real middle = sorted_three(above.middle, level.middle, below.middle).middle;
    const real median = sorted_three(lows.high, middle, highs.low).middle;
    const real excess = fabs(value - median);
    const real spread = value > median ? median - lows.low : highs.high - median;
    return ((excess > threshold * fabs(median)) & (excess > spreads * spread)) ? median : value;
}
#endif

#endif
