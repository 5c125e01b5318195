#include "sphere/parity.h"

#include "common/launch.cuh"

constexpr int WARPS = BLOCK / WARP, ROUNDS = PARITY_TILE / WARPS;
static_assert(int(PARITY_TILE) == int(WARP), "a warp takes one line of a tile");

/* A warp's lanes run along the orders on the plain side, and along the pairs on the packed one. */
static __device__ __forceinline__ Place place_in(Place corner, bool is_plain, int line, int lane) {
    return {corner.plane, corner.pair + (is_plain ? line : lane), corner.order + (is_plain ? lane : line)};
}

template <bool JOINING, bool OF_RINGS>
static __global__ void __launch_bounds__(BLOCK) move_tile(ParityArgs args) {
    __shared__ real tile[4][PARITY_TILE][PARITY_TILE + 1];
    args.of_rings = OF_RINGS; /* so that the other kind's code is left out */
    const Place corner = tile_corner(&args, JOINING, blockIdx.x);
    const int lane = threadIdx.x % WARP;
    const int warp = threadIdx.x / WARP;
    Parities loaded[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const Place at = place_in(corner, !JOINING, warp + round * WARPS, lane);
        loaded[round] = JOINING ? load_packed(&args, at) : load_plain(&args, at);
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int line = warp + round * WARPS;
        tile[0][line][lane] = loaded[round].even.re;
        tile[1][line][lane] = loaded[round].even.im;
        tile[2][line][lane] = loaded[round].odd.re;
        tile[3][line][lane] = loaded[round].odd.im;
    }
    __syncthreads();
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int line = warp + round * WARPS;
        const Parities p = {{tile[0][lane][line], tile[1][lane][line]}, {tile[2][lane][line], tile[3][lane][line]}};
        const Place at = place_in(corner, JOINING, line, lane);
        if (JOINING)
            store_plain(&args, at, p);
        else
            store_packed(&args, at, p);
    }
}

template <bool JOINING>
static void move_tiles(const gp_stream *stream, const ParityArgs *args) {
    const auto kernel = args->of_rings ? move_tile<JOINING, true> : move_tile<JOINING, false>;
    kernel<<<unsigned(tile_count(args, JOINING)), BLOCK, 0, cuda_stream(stream)>>>(*args);
}

CUDA_KERNEL(split_by_parity, ParityArgs) {
    move_tiles<false>(stream, args);
}

CUDA_KERNEL(join_parities, ParityArgs) {
    move_tiles<true>(stream, args);
}
