/* Between a list of reflections and the half spectrum of a real grid, through the symmetry operators. */
#ifndef KERNELS_REFLECTIONS_H
#define KERNELS_REFLECTIONS_H

#include "xtal/cell.h"

/* One image of a reflection, packed so that images sort by their place in the half spectrum. A mirrored one is
 * found at the opposite index, as its conjugate. */
enum { IMAGE_MIRRORED = 32, IMAGE_REFLECTION_SHIFT = 6, IMAGE_PLACE_SHIFT = 32, MOST_REFLECTIONS = 1 << 26 };

GP_SHARED int64_t image_pack(int64_t place, int64_t reflection, bool mirrored, int phase) {
    return place << IMAGE_PLACE_SHIFT | reflection << IMAGE_REFLECTION_SHIFT | (mirrored ? IMAGE_MIRRORED : 0) | phase;
}

typedef struct {
    int64_t members, reflections;
    /* The sides of a half spectrum, and of the box of its low frequencies that `spectrum` holds. */
    int32_t whole[3], box[3];
    int64_t image_count;
    const int64_t *images;     /* to gather, [reflections, operators]; to scatter, sorted */
    const int64_t *row_starts; /* [whole[0] whole[1] + 1]: where the sorted images of each row begin */
    void *spectrum;            /* [members, box], complex */
    void *f;                   /* [members, reflections], complex */
} ReflectionArgs;

DECLARE_KERNEL(gather_reflections, ReflectionArgs)
/* Its adjoint, given that a transform to real numbers follows. */
DECLARE_KERNEL(scatter_reflections, ReflectionArgs)

#endif
