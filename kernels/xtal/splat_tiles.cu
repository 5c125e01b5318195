/* A warp keeps a whole tile in registers, two columns a thread. Its lanes walk one bin each, queue the atoms that
 * reach the tile, turn one each into a stamp, and then all draw every stamp. Where tiles are too few to fill the
 * GPU, several warps share out a tile's atoms. S is Stamp, or MovingStamp for the derivative along a direction. */
#include "common/launch.cuh"
#include "xtal/splat_tiles.h"

constexpr int COLUMNS = TILE * TILE / WARP, X_STEP = TILE / COLUMNS;
constexpr int MOST_WARPS = 16 / sizeof(real), FEW_TILES = 8192;

template <class S>
struct WarpMemory {
    S stamps[WARP];
    Visitor queue[2 * WARP];
};

using Sums = real[COLUMNS][TILE];

static __device__ __forceinline__ void draw_separable(const Stamp &stamp, real dx, real dy, Sums &sums) {
    real square[COLUMNS];
    for (int c = 0; c < COLUMNS; c++)
        square[c] = stamp_square_distance(&stamp, dx + real(c * X_STEP), dy);
#pragma unroll
    for (int k = 0; k < TERMS; k++) {
        for (int c = 0; c < COLUMNS; c++) {
            const real across = decay2(stamp.separable.rate[k] * square[c]);
            for (int z = 0; z < TILE; z++)
                sums[c][z] += across * stamp.separable.along_z[k][z];
        }
    }
}

static __device__ __forceinline__ void draw_general(const Stamp &stamp, real dx, real dy, Sums &sums) {
    for (int terms = stamp.terms; terms; terms &= terms - 1) {
        const auto term = stamp.general[__ffs(terms) - 1];
        for (int c = 0; c < COLUMNS; c++) {
            const real x = dx + real(c * X_STEP);
            const real constant = column_constant(term.exponent, x, dy), slope = column_slope(term.exponent, x, dy);
            for (int z = 0; z < TILE; z++) {
                const real dz = stamp.from_atom[2] + real(z);
                sums[c][z] += term.height * decay2(constant + dz * (slope + dz * term.exponent[2]));
            }
        }
    }
}

static __device__ __forceinline__ void draw_separable(const MovingStamp &stamp, real dx, real dy, Sums &sums) {
#pragma unroll
    for (int k = 0; k < TERMS; k++) {
        const auto &term = stamp.separable.term[k];
        for (int c = 0; c < COLUMNS; c++) {
            const Across across = moving_across(&stamp, k, dx + real(c * X_STEP), dy);
            for (int z = 0; z < TILE; z++) {
                sums[c][z] += across.grown * term.along_z[z];
                sums[c][z] += across.plain * term.grown_z[z];
            }
        }
    }
}

static __device__ __forceinline__ void draw_general(const MovingStamp &stamp, real dx, real dy, Sums &sums) {
    for (int terms = stamp.terms; terms; terms &= terms - 1) {
        const int k = __ffs(terms) - 1;
        for (int c = 0; c < COLUMNS; c++) {
            const MovingColumn column = moving_column(&stamp, k, dx + real(c * X_STEP), dy);
            for (int z = 0; z < TILE; z++)
                sums[c][z] += moving_voxel(&stamp, k, column, stamp.from_atom[2] + real(z));
        }
    }
}

static __device__ __forceinline__ void stamp_make(const SplatArgs *splat, const Visitor *visitor, MovingStamp *stamp) {
    moving_stamp_make(splat, visitor, stamp);
}

template <class S>
static __device__ __forceinline__ void draw(const SplatArgs &splat, WarpMemory<S> &memory, int first, int count,
                                            Sums &sums) {
    const int lane = threadIdx.x % WARP;
    __syncwarp();
    if (lane < count)
        stamp_make(&splat, &memory.queue[first + lane], &memory.stamps[lane]);
    __syncwarp();
    const real x = real(lane / TILE), y = real(lane % TILE);
    for (int i = 0; i < count; i++) {
        const S &stamp = memory.stamps[i];
        if (stamp.terms < 0)
            draw_separable(stamp, stamp.from_atom[0] + x, stamp.from_atom[1] + y, sums);
        else
            draw_general(stamp, stamp.from_atom[0] + x, stamp.from_atom[1] + y, sums);
    }
}

template <int WARPS, class S>
static __device__ __forceinline__ void draw_visitors(const SplatArgs &splat, const Tile &tile, WarpMemory<S> &memory,
                                                     Sums &sums) {
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP,
              neighbours = tile.span[0] * tile.span[1] * tile.span[2];
    Visitor visitor = {};
    for (int queued = 0, taken = 0;;) {
        const bool walking = __any_sync(~0U, visitor.link), finished = !walking && taken >= neighbours;
        if (queued >= WARP || (finished && queued > 0)) {
            const int count = min(queued, WARP);
            draw(splat, memory, queued -= count, count, sums);
        } else if (finished) {
            return;
        } else if (!walking) {
            if (taken + lane < neighbours)
                visitor = neighbour_first_visitor(&splat, &tile, taken + lane);
            taken += WARP;
        } else {
            const int next = visitor.link ? splat.next[visitor.link - 1] : 0;
            const bool hit =
                visitor.link && unsigned(visitor.link) % WARPS == warp && visitor_reaches(&splat, &visitor);
            const unsigned hits = __ballot_sync(~0U, hit);
            if (hit)
                memory.queue[queued + __popc(hits & ((1U << lane) - 1))] = visitor;
            queued += __popc(hits);
            visitor.link = next;
        }
    }
}

/* Into the first warp's sums. */
template <int WARPS, class S>
static __device__ __forceinline__ void add_up_warps(WarpMemory<S> (&memory)[WARPS], Sums &sums) {
    auto shared = [&](int warp, int c, int z) -> real & {
        return reinterpret_cast<real *>(memory[warp].stamps)[(c * TILE + z) * WARP + threadIdx.x % WARP];
    };
    __syncwarp();
    for (int c = 0; c < COLUMNS; c++)
        for (int z = 0; z < TILE; z++)
            shared(threadIdx.x / WARP, c, z) = sums[c][z];
    __syncthreads();
    for (int warp = 1; warp < WARPS && threadIdx.x < WARP; warp++)
        for (int c = 0; c < COLUMNS; c++)
            for (int z = 0; z < TILE; z++)
                sums[c][z] += shared(warp, c, z);
}

static __device__ __forceinline__ void store_column(real *column, const real (&sums)[TILE], int depth) {
    struct alignas(16) Word {
        real values[16 / sizeof(real)];
    };
    constexpr int PER_WORD = 16 / sizeof(real);
    if (depth >= TILE && reinterpret_cast<uintptr_t>(column) % sizeof(Word) == 0) {
        for (int z = 0; z < TILE; z += PER_WORD) {
            Word word;
            for (int i = 0; i < PER_WORD; i++)
                word.values[i] = sums[z + i];
            *reinterpret_cast<Word *>(column + z) = word;
        }
        return;
    }
#pragma unroll
    for (int z = 0; z < TILE; z++)
        if (z < depth)
            column[z] = sums[z];
}

template <int WARPS, class S>
static __global__ void __launch_bounds__(WARPS *WARP) fill_tiles(const __grid_constant__ SplatArgs splat) {
    __shared__ WarpMemory<S> memory[WARPS];
    const Tile tile = tile_at(&splat, blockIdx.x);
    Sums sums = {};
    draw_visitors<WARPS>(splat, tile, memory[threadIdx.x / WARP], sums);
    if (WARPS > 1)
        add_up_warps(memory, sums);
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        real *column = tile_column(&splat, &tile, threadIdx.x / TILE + c * X_STEP, threadIdx.x % TILE);
        if (column && threadIdx.x < WARP)
            store_column(column, sums[c], splat.grid[2] - tile.origin[2]);
    }
}

template <int WARPS, class S>
static void launch(const gp_stream *stream, const SplatArgs *args) {
    const unsigned tiles = unsigned(splat_tile_count(args));
    if (tiles < FEW_TILES)
        fill_tiles<WARPS, S><<<tiles, WARPS * WARP, 0, cuda_stream(stream)>>>(*args);
    else
        fill_tiles<1, S><<<tiles, WARP, 0, cuda_stream(stream)>>>(*args);
}

/* Moving stamps are twice as large, and a block has 48 KiB of shared memory. */
CUDA_KERNEL(splat_tiles, SplatArgs) {
    if (args->motions)
        launch<MOST_WARPS * 3 / 4, MovingStamp>(stream, args);
    else
        launch<MOST_WARPS, Stamp>(stream, args);
}
