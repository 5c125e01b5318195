#include "conv/products.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))

#if REAL_BITS == 64
typedef __m256d Vector;
#define multiply_add _mm256_fmadd_pd
#else
typedef __m256 Vector;
#define multiply_add _mm256_fmadd_ps
#endif

enum { COLUMNS = 3 };

#include "conv/products_loops.h"

const Products PRODUCTS(AVX2) = {conv_add_terms, conv_add_slopes};
#endif
