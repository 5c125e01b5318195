#include "common/launch.cuh"
#include "tomo/outliers.h"

constexpr int BAND = 8; /* rows of one thread, which sorts each triple once for the three pixels that use it */

static __global__ void __launch_bounds__(BLOCK) clean_bands(const __grid_constant__ OutliersArgs args) {
    const unsigned across = unsigned(divide_up(args.columns, BLOCK)), down = unsigned(divide_up(args.rows, BAND));
    const int rows = int(args.rows), columns = int(args.columns);
    const int column = blockIdx.x % across * BLOCK + threadIdx.x, top = blockIdx.x / across % down * BAND;
    if (column >= columns)
        return;
    const int64_t first = blockIdx.x / across / down * args.rows * columns + column;
    const int left = column > 0 ? -1 : 0, right = column < columns - 1 ? 1 : 0;
    real centres[BAND + 2];
    SortedThree triples[BAND + 2];
#pragma unroll
    for (int i = 0; i < BAND + 2; i++) {
        const real *pixel =
            static_cast<const real *>(args.values) + first + min(max(top + i - 1, 0), rows - 1) * columns;
        centres[i] = __ldg(pixel);
        triples[i] = sorted_three(__ldg(pixel + left), centres[i], __ldg(pixel + right));
    }
#pragma unroll
    for (int i = 0; i < BAND; i++)
        if (top + i < rows)
            static_cast<real *>(args.cleaned)[first + (top + i) * columns] = without_outlier(
                centres[i + 1], triples[i], triples[i + 1], triples[i + 2], real(args.threshold), real(args.spreads));
}

CUDA_KERNEL(remove_outliers, OutliersArgs) {
    const int64_t blocks = args->images * divide_up(args->rows, BAND) * divide_up(args->columns, BLOCK);
    clean_bands<<<unsigned(blocks), BLOCK, 0, cuda_stream(stream)>>>(*args);
}
