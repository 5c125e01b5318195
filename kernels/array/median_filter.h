/* A sliding median along lines that are mirrored at their ends. The window stays sorted as it slides. */
#ifndef KERNELS_MEDIAN_FILTER_H
#define KERNELS_MEDIAN_FILTER_H

#include "common/kernel.h"

#include <string.h>

enum { WIDEST_MEDIAN = 127, MEDIAN_RUN = 256 /* outputs from one filling of a window */ };

typedef struct {
    int64_t lines, length;
    int size;           /* odd */
    const void *values; /* [lines, length] */
    void *medians;      /* [lines, length] */
} MedianFilterArgs;

DECLARE_KERNEL(median_filter, MedianFilterArgs)

#ifdef REAL_BITS
/* An integer that sorts as a real does, with NaN last. Unlike reals, any two of them can be compared. */
#if REAL_BITS == 64
typedef int64_t MedianKey;
#define LAST_KEY INT64_MAX
#else
typedef int32_t MedianKey;
#define LAST_KEY INT32_MAX
#endif

GP_SHARED MedianKey median_key(const real *line, int64_t length, int64_t place) {
    if (place < 0 || place >= length) {
        place = wrapped(place, 2 * length);
        place = lesser(place, 2 * length - 1 - place);
    }
    const real value = line[place];
    MedianKey bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? LAST_KEY : bits < 0 ? bits ^ LAST_KEY : bits;
}

GP_SHARED real median_value(MedianKey key) {
    const MedianKey bits = key < 0 ? key ^ LAST_KEY : key;
    real value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* One place of a sorted window, as `leaving` is replaced by `entering`. Going up through the places, `below` carries
 * the key before this one in the window that has neither. */
GP_SHARED MedianKey median_slide(MedianKey here, MedianKey above, MedianKey leaving, MedianKey entering,
                                 MedianKey *below) {
    const MedianKey kept = here < leaving ? here : above;
    const MedianKey capped = kept < entering ? kept : entering;
    const MedianKey key = capped > *below ? capped : *below;
    *below = kept;
    return key;
}
#endif

#endif
