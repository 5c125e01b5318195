/* Chooses among the CUDA kernels, and adds up the parts of a weight's gradient. */
#include "conv/stencil.cuh"
#include "conv/tiled.cuh"
#include "conv/window.cuh"

namespace {

/* A warp takes WEIGHTS weights, with several lanes for each. */
template <int WEIGHTS>
__global__ void add_parts(const real *sums, int64_t parts, int64_t weights, real *totals) {
    const int64_t weight = thread_index() / WARP * WEIGHTS + threadIdx.x % WEIGHTS;
    const int first = threadIdx.x % WARP / WEIGHTS;
    await_last_kernel();
    double sum = 0;
#pragma unroll 8
    for (int part = first; part < (weight < weights ? int(parts) : 0); part += WARP / WEIGHTS)
        sum += sums[part * weights + weight];
    sum = lanes_sum<WARP, WEIGHTS>(sum);
    if (first == 0 && weight < weights)
        totals[weight] = real(sum);
}

template <int WEIGHTS>
void launch_addition(const gp_stream *stream, const ConvArgs &conv, int64_t parts) {
    const int64_t weights = conv_weights(&conv);
    const unsigned blocks = unsigned(divide_up(divide_up(weights, WEIGHTS) * WARP, BLOCK));
    launch_early<add_parts<WEIGHTS>>(stream, blocks, BLOCK, 0, static_cast<const real *>(conv.workspace), parts,
                                     weights, static_cast<real *>(conv.weight));
}

/* Few weights get many lanes each, and many get whole lines of the cache. */
void add_slope_parts(const gp_stream *stream, const ConvArgs &conv, int64_t parts) {
    const int64_t weights = conv_weights(&conv);
    const auto launch = weights <= 1 << 11   ? launch_addition<1>
                        : weights <= 1 << 16 ? launch_addition<8>
                                             : launch_addition<WARP>;
    launch(stream, conv, parts);
}

} // namespace

CUDA_KERNEL(conv_correlate, ConvArgs) {
    if (stencil::suits(*args))
        stencil::launch_correlation(stream, *args);
    else if (const auto launch = window::correlation_for(*args))
        launch(stream, *args);
    else
        tiled::launch_correlation(stream, *args);
}

CUDA_KERNEL(conv_weight_gradient, ConvArgs) {
    auto launch = stencil::suits(*args) ? stencil::launch_parts : window::parts_for(*args);
    const int64_t parts = (launch ? launch : tiled::launch_parts)(stream, *args);
    if (parts > 0)
        add_slope_parts(stream, *args, parts);
}
