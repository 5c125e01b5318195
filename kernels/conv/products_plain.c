/* For any processor. On one with no fused multiply-add, the maths library does it slowly. */
#include "conv/products.h"

#define TARGET

typedef real Vector __attribute__((vector_size(16)));

GP_SHARED Vector multiply_add(Vector a, Vector b, Vector c) {
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof(real); lane++)
        c[lane] = fma(a[lane], b[lane], c[lane]);
    return c;
}

enum { COLUMNS = 6 };

#include "conv/products_loops.h"

const Products PRODUCTS(PLAIN) = {conv_add_terms, conv_add_slopes};
