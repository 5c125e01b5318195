/* The lines along z that have an active voxel, and so are kept of each product. */
#ifndef KERNELS_SEARCH_LINES_RTC_CUH
#define KERNELS_SEARCH_LINES_RTC_CUH

#include "fit/search.rtc.cuh"

constexpr int LINE_PITCH = (PLANE + 15) / 16 * 16; /* products are [task, FIELDS, NZ, LINE_PITCH] */

/* Of a frame, whose best scores are [NZ, NX, NY]. For each x, the lines from the first live one to the last are kept.
 */
struct Lines {
    unsigned long long kept[NY]; /* a bit for each x */
    int start[NX];               /* line (x, y) has the place start[x] + y - NY */
    int count;
    short line_at[PLANE]; /* x NY + y */
};

extern "C" __global__ void __launch_bounds__(LIST_THREADS) list_lines(CorrelateArgs frame) {
    __shared__ int first[NX], end[NX];
    Lines &lines = *(Lines *)frame.lines;
    const int own = threadIdx.x;
    if (own < NX) {
        first[own] = NY;
        end[own] = 0;
    }
    __syncthreads();
    for (int voxel = own; voxel < VOXELS; voxel += LIST_THREADS)
        if (((const float2 *)frame.best)[voxel].y == 0) { /* an inactive one is infinite */
            atomicMin(first + voxel / NY % NX, voxel % NY);
            atomicMax(end + voxel / NY % NX, voxel % NY + 1);
        }
    __syncthreads();
    unsigned long long kept = 0;
    int count = 0;
    for (int x = 0; x < NX && own < NY; count += max(end[x] - first[x], 0), x++) {
        lines.start[x] = count - first[x] + NY;
        if (own >= first[x] && own < end[x]) {
            kept |= 1ULL << x;
            lines.line_at[count + own - first[x]] = x * NY + own;
        }
    }
    if (own < NY) {
        lines.kept[own] = kept;
        lines.count = count;
    }
}

#endif
