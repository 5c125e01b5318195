/* A block for each atom, and a warp for each of its Gaussians. */
#include "common/launch.cuh"
#include "xtal/splat_gradients.h"

static __device__ __forceinline__ void gather_moments(const SplatArgs &splat, const real *cotangent, const Blob *blob,
                                                      const Gaussian &term, real moments[MOMENTS]) {
    const Box box = term_box(&splat, blob, &term);
    const int64_t plane = splat.grid[1] * splat.grid[2];
    for (unsigned index = threadIdx.x % WARP; index < box.size[1] * box.size[2]; index += WARP) {
        const Line line = box_line(&splat, &box, term.exponent, index / box.size[2], index % box.size[2]);
        real s0 = 0, s1 = 0, s2 = 0, dx = box.from_atom[0];
        for (int left = box.size[0], x = box.start[0]; left > 0; x = 0) {
            const int run = min(left, splat.grid[0] - x);
            const real *voxel = cotangent + x * plane + line.place;
#pragma unroll 4
            for (int i = 0; i < run; i++, voxel += plane, dx += 1) {
                const real value = __ldg(voxel) * decay2(line.constant + dx * (line.slope + dx * term.exponent[0]));
                s0 += value, s1 += value * dx, s2 += value * dx * dx;
            }
            left -= run;
        }
        add_line(moments, 1, line.dy, line.dz, s0, s1, s2);
    }
}

static __global__ void __launch_bounds__(TERMS *WARP) gather(const __grid_constant__ SplatArgs splat) {
    __shared__ real of_lane[TERMS * MOMENTS][WARP + 1], of_term[TERMS][MOMENTS];
    const int thread = threadIdx.x;
    const Blob *blob = static_cast<const Blob *>(splat.blobs) + blockIdx.x;
    real moments[MOMENTS] = {};
    gather_moments(splat, member_cotangent(&splat, blockIdx.x), blob, Gaussian(blob->terms[thread / WARP]), moments);
    for (int m = 0; m < MOMENTS; m++)
        of_lane[thread / WARP * MOMENTS + m][thread % WARP] = moments[m];
    __syncthreads();
    if (thread < TERMS * MOMENTS) {
        real sum = 0;
        for (int lane = 0; lane < WARP; lane++)
            sum += of_lane[thread][lane];
        of_term[thread / MOMENTS][thread % MOMENTS] = sum;
    }
    __syncthreads();
    if (thread >= WARP)
        return;
    real slopes[SLOPES] = {};
    double sums[SLOPES];
    if (thread < TERMS)
        term_slopes(&splat, &blob->terms[thread], of_term[thread], slopes);
    for (int i = 0; i < SLOPES; i++) {
        for (int offset = 4; offset > 0; offset /= 2)
            slopes[i] += __shfl_down_sync(~0U, slopes[i], offset);
        sums[i] = slopes[i];
    }
    if (thread == 0)
        atom_store_gradients(&splat.atoms, blockIdx.x, sums);
}

CUDA_KERNEL(splat_gradients, SplatArgs) {
    gather<<<unsigned(args->atoms.count), TERMS * WARP, 0, cuda_stream(stream)>>>(*args);
}
