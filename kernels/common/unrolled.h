/* A loop over an array that should live in registers, which it can only if the loop is unrolled. */
#ifndef KERNELS_UNROLLED_H
#define KERNELS_UNROLLED_H

#ifdef __CUDACC__
#define FOR_UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#else
#define FOR_UNROLLED(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)
#endif

#endif
