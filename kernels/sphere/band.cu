#include "sphere/band_contract.cuh"
#include "sphere/band_expand.cuh"

namespace {

__global__ void sum_channel(EdgeArgs edges) {
    double sum = 0;
    for (int64_t ring = threadIdx.x; ring < edges.batch * edges.grid.rows; ring += blockDim.x)
        sum += ring_sum(&edges, blockIdx.x, ring);
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        static_cast<real *>(edges.means)[blockIdx.x] = real(sum);
}

/* Below this many target frequencies, short threads matter more than few loads. */
constexpr int64_t SMALL = 1 << 19;

} // namespace

CUDA_KERNEL(band_expand, BandArgs) {
    BandArgs band = *args;
    int64_t kernels = band.filters.kernels;
    if (!band.filters.spectral)
        for_each(stream, band.planes * kernels * band.rows * band_target(&band).columns,
                 [=] __device__(int64_t point) { expand_point(&band, point); });
    else if (kernels <= 3 || band.planes * band.rows * frequencies(band_target(&band)) < SMALL / 4)
        launch_expand<3>(stream, band);
    else if (round_up(kernels, 5) < round_up(kernels, 9))
        launch_expand<5>(stream, band);
    else
        launch_expand<9>(stream, band);
}

CUDA_KERNEL(band_contract, BandArgs) {
    BandArgs band = *args;
    Rings to = band_target(&band);
    if (!band.filters.spectral)
        for_each(stream, band.planes * to.rows * to.columns,
                 [=] __device__(int64_t point) { contract_point(&band, point); });
    else if (band.planes * to.rows * frequencies(to) < SMALL)
        launch_contract<1>(stream, band);
    else
        launch_contract<CONTRACT_ROWS>(stream, band);
}

CUDA_KERNEL(spread_filters, SpreadArgs) {
    SpreadArgs spread = *args;
    int64_t segments = spread.filters.pair_count * spread.filters.kernels;
    cudaMemsetAsync(spread.rows, 0, segments * spread.filters.fine.columns * sizeof(real), cuda_stream(stream));
    for_each(stream, segments, [=] __device__(int64_t segment) { spread_segment(&spread, segment); });
}

CUDA_KERNEL(finish_edges, EdgeArgs) {
    EdgeArgs edges = *args;
    for_each(stream, edges.batch * edges.channels * edges.grid.rows,
             [=] __device__(int64_t ring) { finish_ring(&edges, ring); });
}

CUDA_KERNEL(sum_rings, EdgeArgs) {
    sum_channel<<<unsigned(args->channels), BLOCK, 0, cuda_stream(stream)>>>(*args);
}
