/* One spelling, on both back ends, for a loop over a stack of images. */
#ifndef KERNELS_PIXELS_H
#define KERNELS_PIXELS_H

#include "common/kernel.h"

/* FOR_PIXELS runs `statement` for every `image`, `y` and `x`, in any order. It copies the variables that it uses. */
#ifdef __CUDACC__
#include "common/launch.cuh"

#define FOR_PIXELS(stream, images, height, width, statement)                                                           \
    for_each(stream, (images) * (height) * (width), [=] __device__(int64_t place) {                                    \
        const int64_t image = place / ((height) * (width));                                                            \
        const unsigned pixel = unsigned(place - image * (height) * (width));                                           \
        const int64_t y = pixel / unsigned(width), x = pixel % unsigned(width);                                        \
        statement;                                                                                                     \
    })
#else
#define OPENMP(clauses) _Pragma(#clauses)
#define FOR_PIXELS(stream, images, height, width, statement)                                                           \
    OPENMP(omp parallel for collapse(2) if ((images) * (height) * (width) > 8192))                                     \
    for (int64_t image = 0; image < (images); image++)                                                                 \
        for (int64_t y = 0; y < (height); y++)                                                                         \
            for (int64_t x = 0; x < (width); x++)                                                                      \
    statement
#endif

#endif
