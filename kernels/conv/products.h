/* The CPU's inner loops, for one stage. There is a set for each vector level, since the sums that they keep must fill
 * its registers. All fuse each product with its addition and add in one order, so all give the same bits. */
#ifndef KERNELS_CONV_PRODUCTS_H
#define KERNELS_CONV_PRODUCTS_H

#include "conv/tiling.h"

enum { RUN = 64 / sizeof(real) }; /* pixels that lie side by side in the patch */
enum { PANEL = 4 };               /* outputs that share each read of the patch */

typedef struct {
    const real *patch;
    const int *offsets; /* of each term in the patch */
    const int *starts;  /* of each run in the patch */
    int terms, runs;
    int panel, outputs; /* `panel` is PANEL or 1, and divides `outputs` */
    real *pixels;       /* [outputs, pitch], with the runs end to end */
    int64_t pitch;
} Product;

typedef struct {
    /* Adds the terms to the pixels, or with `is_first` writes them. The weights are [panels, all_terms, panel]. */
    void (*add_terms)(const Product *product, const real *weights, int64_t all_terms, bool is_first);
    /* Adds each term's sum over the pixels, weighted by them. */
    void (*add_slopes)(const Product *product, double (*slopes)[MOST_TERMS]);
} Products;

#if REAL_BITS == 64
#define PRODUCTS(level) CONV_PRODUCTS_##level##_F64
#else
#define PRODUCTS(level) CONV_PRODUCTS_##level##_F32
#endif

extern const Products PRODUCTS(PLAIN), PRODUCTS(AVX2), PRODUCTS(AVX512);

#endif
