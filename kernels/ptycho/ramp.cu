#include "ptycho/pixels.h"
#include "ptycho/ramp.h"

namespace {

static_assert(int(RAMP_RUN) == WARP);
constexpr int SHARES = 2;
constexpr int IN_FLIGHT = 8; /* positions that a thread loads together */

/* [batch, 2, runs], after the factors. */
__device__ __forceinline__ real *shift_parts(const RampArgs &r, int64_t position, int axis) {
    return reinterpret_cast<real *>(ramp_factors(&r, r.batch)) + (2 * position + axis) * ramp_runs(&r);
}

/* The warp's sum of `even` in its even lanes, and of `odd` in the others. */
__device__ __forceinline__ real warp_sum_pair(real even, real odd) {
    const bool is_odd = threadIdx.x % 2;
    real sum = (is_odd ? odd : even) + __shfl_xor_sync(~0U, is_odd ? even : odd, 1);
    for (int distance = 2; distance < WARP; distance *= 2)
        sum += __shfl_xor_sync(~0U, sum, distance);
    return sum;
}

/* A block owns a run of the spectrum, so both gradients come from one reading of the batch. Its warps share out the
 * positions. */
__global__ void __launch_bounds__(SHARES *WARP) gather_elements(RampArgs r) {
    __shared__ Complex sums[SHARES][WARP];
    const int share = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int64_t count = r.modes * r.height * r.width, run = blockIdx.x,
                  element = lesser(run * WARP + lane, count - 1);
    const bool inside = run * WARP + lane < count;
    const unsigned pixel = unsigned(element % (r.height * r.width)), y = pixel / unsigned(r.width),
                   x = pixel % unsigned(r.width);
    const Complex spectrum = inside ? static_cast<const Complex *>(r.spectrum)[element] : complex_of(0, 0);
    const real down = real(signed_frequency(y, r.height)), across = real(signed_frequency(x, r.width));
    Complex sum = {0, 0};
    for (int64_t first = share * IN_FLIGHT; first < r.batch; first += SHARES * IN_FLIGHT) {
        Complex gradients[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            gradients[i] = unramped_gradient(&r, lesser(first + i, r.batch - 1), element, y, x);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const real pull = shift_pull(spectrum, gradients[i]), part = warp_sum_pair(pull * down, pull * across);
            if (first + i < r.batch)
                sum = complex_add(sum, gradients[i]);
            if (first + i < r.batch && lane < 2)
                shift_parts(r, first + i, lane)[run] = part;
        }
    }
    sums[share][lane] = sum;
    __syncthreads();
    if (share > 0 || !inside || !r.spectrum_gradient)
        return;
    for (int other = 1; other < SHARES; other++)
        sum = complex_add(sum, sums[other][lane]);
    static_cast<Complex *>(r.spectrum_gradient)[element] = sum;
}

/* A block for each axis of each shift. */
__global__ void sum_shift_parts(RampArgs r) {
    const real *parts = shift_parts(r, blockIdx.x / 2, blockIdx.x % 2);
    double sum = 0;
    for (int64_t run = threadIdx.x; run < ramp_runs(&r); run += blockDim.x)
        sum += parts[run];
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        static_cast<real *>(r.shift_gradient)[blockIdx.x] = real(sum);
}

} // namespace

CUDA_KERNEL(tabulate_ramps, RampArgs) {
    const RampArgs r = *args;
    const int64_t length = r.height + r.width;
    for_each(stream, r.batch * length, [=] __device__(int64_t i) { tabulate_factor(&r, i / length, i % length); });
}

CUDA_KERNEL(apply_ramps, RampArgs) {
    const RampArgs r = *args;
    FOR_PIXELS(stream, r.batch * r.modes, r.height, r.width, apply_ramp(&r, image, y, x));
}

CUDA_KERNEL(ramp_gradients, RampArgs) {
    gather_elements<<<unsigned(ramp_runs(args)), SHARES * WARP, 0, cuda_stream(stream)>>>(*args);
    if (args->shift_gradient)
        sum_shift_parts<<<unsigned(2 * args->batch), 1024, 0, cuda_stream(stream)>>>(*args);
}
