/* The middle of the transform of Y1 Y2 rows of X1 X2 points in shared memory. */
#ifndef KERNELS_SEARCH_MIDDLE_RTC_CUH
#define KERNELS_SEARCH_MIDDLE_RTC_CUH

#include "fit/search.rtc.cuh"

template <int Y1, int Y2, int X1, int X2, int THREADS>
DFT_INLINE void copy_middle_twiddles() {
    copy_twiddles<Y2, Y1, THREADS>();
    copy_twiddles<X1, X2, THREADS>();
}

/* The last stage along y, of the first stage's results k in the rows k, k + Y1... It leaves the rows in their order. */
template <int Y1, int Y2>
DFT_INLINE void finish_column(float2 (&v)[Y2], const float2 *top, int pitch, int k) {
    gather(v, top, Y1 * pitch);
    twiddle<Y2, Y1>(v, k);
    dft<Y2, SIGN>(v);
}

/* That, and the first stage along x, for a whole block. They are one step if a thread can hold the points of both. */
template <int Y1, int Y2, int X1, int X2, int PITCH, int THREADS>
DFT_INLINE void middle_stages(float2 *plane) {
    if constexpr (Y2 * X1 > MOST_POINTS) {
        each_item<Y1 * X1 * X2, THREADS>([&](unsigned item, int) {
            float2 v[Y2], *top = plane + item / (X1 * X2) * PITCH + item % (X1 * X2);
            finish_column<Y1>(v, top, PITCH, item / (X1 * X2));
            scatter(v, top, Y1 * PITCH);
        });
        __syncthreads();
        each_item<X2 * Y1 * Y2, THREADS>([&](unsigned item, int) {
            stage_in_place<X1, X2>(plane + item % (Y1 * Y2) * PITCH + item / (Y1 * Y2), X2, item / (Y1 * Y2));
        });
    } else {
        /* Neighbouring threads go the way in which fewer of them share a bank. */
        constexpr bool DOWN = Y1 * PITCH % 16 == 1 || Y1 % 16 == 0 || (X2 % 16 != 0 && Y1 > X2);
        each_item<Y1 * X2, THREADS>([&](unsigned item, int) {
            const unsigned k = DOWN ? item % Y1 : item / X2, j = DOWN ? item / Y1 : item % X2;
            float2 v[X1][Y2], *corner = plane + k * PITCH + j;
#pragma unroll
            for (int m = 0; m < X1; m++)
                finish_column<Y1>(v[m], corner + m * X2, PITCH, k);
#pragma unroll
            for (int i = 0; i < Y2; i++) {
                float2 row[X1];
                gather(row, &v[0][i], Y2);
                stage<X1, X2>(row, j);
                scatter(row, corner + i * Y1 * PITCH, X2);
            }
        });
    }
}

#endif
