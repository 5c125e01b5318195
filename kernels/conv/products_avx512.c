#include "conv/products.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))

#if REAL_BITS == 64
typedef __m512d Vector;
#define multiply_add _mm512_fmadd_pd
#else
typedef __m512 Vector;
#define multiply_add _mm512_fmadd_ps
#endif

enum { COLUMNS = 6 };

#include "conv/products_loops.h"

const Products PRODUCTS(AVX512) = {conv_add_terms, conv_add_slopes};
#endif
