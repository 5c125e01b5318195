/* The lines along z that have an active voxel, and so are kept of each product. A thread that stores a product holds
 * the points x = k, k + X1... of a row. */
#ifndef KERNELS_SEARCH_LINES_RTC_CUH
#define KERNELS_SEARCH_LINES_RTC_CUH

#include "fit/search.rtc.cuh"

constexpr int LINE_PITCH = (PLANE + 15) / 16 * 16; /* products are [task, FIELDS, NZ, LINE_PITCH] */
constexpr int X2 = NX / X1;

/* Of a frame, whose best scores are [NZ, NX, NY]. For each x, the lines from the first live one to the last are kept.
 */
struct Lines {
    alignas(16) int start[X1][(X2 + 3) / 4 * 4]; /* line (k + m X1, y) has the place start[k][m] + y - NY */
    unsigned long long kept[X1][NY];             /* a bit for each m */
    int first[NX], end[NX];
    int count;
    int line_at[PLANE]; /* x NY + y */
};

/* Blocks count x, and threads y. */
extern "C" __global__ void __launch_bounds__(NY) span_lines(CorrelateArgs frame) {
    __shared__ int first, end;
    Lines &lines = *(Lines *)frame.lines;
    const int x = blockIdx.x, y = threadIdx.x;
    if (y == 0) {
        first = NY;
        end = 0;
    }
    __syncthreads();
    bool live = false;
#pragma unroll 16
    for (int z = 0; z < NZ; z++)
        live |= ((const float2 *)frame.best)[z * PLANE + x * NY + y].y == 0; /* an inactive voxel's is infinite */
    if (live) {
        atomicMin(&first, y / GRAIN * GRAIN);
        atomicMax(&end, min(y / GRAIN * GRAIN + GRAIN, NY));
    }
    __syncthreads();
    if (y == 0) {
        lines.first[x] = min(first, end);
        lines.end[x] = end;
    }
}

/* Likewise. */
extern "C" __global__ void __launch_bounds__(NY) list_lines(CorrelateArgs frame) {
    Lines &lines = *(Lines *)frame.lines;
    const int x = blockIdx.x, y = threadIdx.x;
    const auto is_kept = [&](int at) { return y >= lines.first[at] && y < lines.end[at]; };
    int start = -lines.first[x];
#pragma unroll 4
    for (int before = 0; before < x; before++)
        start += lines.end[before] - lines.first[before];
    if (is_kept(x))
        lines.line_at[start + y] = x * NY + y;
    if (y == 0)
        lines.start[x % X1][x / X1] = start + NY;
    if (y == 0 && x == NX - 1)
        lines.count = start + lines.end[x];
    if (x >= X1)
        return;
    unsigned long long kept = 0;
#pragma unroll 4
    for (int m = 0; m < X2; m++)
        kept |= (unsigned long long)is_kept(x + m * X1) << m;
    lines.kept[x][y] = kept;
}

/* `plane` is the product's, and `start` and `kept` are the thread's rows of those of Lines. */
DFT_INLINE void store_kept(float2 *plane, const int *start, unsigned long long kept, int y, const float2 (&v)[X2]) {
    float2 *out = plane + y - NY;
    asm("" : "+l"(out)); /* so that each address is one multiply-add */
#pragma unroll
    for (int first = 0; first < X2; first += 4) {
        const uint4 four = *(const uint4 *)(start + first);
        const unsigned places[] = {four.x, four.y, four.z, four.w};
#pragma unroll
        for (int m = first; m < min(first + 4, X2); m++)
            if (kept >> m & 1)
                __stcs(out + places[m - first], v[m]);
    }
}

#endif
