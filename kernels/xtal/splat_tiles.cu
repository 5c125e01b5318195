/* A warp keeps a whole tile in registers, two columns a thread. Its lanes test the atoms of the bins around, queue
 * those that reach the tile, turn one each into a stamp, and then all draw every stamp. Where tiles are too few to fill
 * the GPU, several warps share out a tile's atoms. S is Stamp; ProductStamp for tensor cores; or MovingStamp for the
 * derivative along a direction. */
#include "common/early.h"
#include "xtal/splat_products.cuh"
#include "xtal/splat_tiles.h"

#include <type_traits>

constexpr int COLUMNS = TILE * TILE / WARP, X_STEP = TILE / COLUMNS;
constexpr int MOST_WARPS = 16 / sizeof(real), FEW_TILES = 8192, VERY_FEW_TILES = 1024;

/* Stamps that do not move, in float32, leave registers to spare, and room for this many warps on a multiprocessor. */
template <class S>
constexpr bool IS_LIGHT = !std::is_same_v<S, MovingStamp> && sizeof(real) == 4;
constexpr int RESIDENT_WARPS = 24;

template <class S>
struct WarpMemory {
    S stamps[WARP];
    Visitor queue[2 * WARP];
};

template <>
struct WarpMemory<ProductStamp> {
    ProductStamp stamps[WARP];
    Visitor queue[3 * WARP]; /* so that a lane can test two atoms at once */
    SharedFactors along_x;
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
    if (IS_LIGHT<S> && __all_sync(~0U, lane >= count || memory.stamps[lane].terms < 0)) {
        /* With no branch between them, one stamp's loads overlap another's arithmetic. */
#pragma unroll 2
        for (int i = 0; i < count; i++) {
            const S &stamp = memory.stamps[i];
            draw_separable(stamp, stamp.from_atom[0] + x, stamp.from_atom[1] + y, sums);
        }
        return;
    }
    for (int i = 0; i < count; i++) {
        const S &stamp = memory.stamps[i];
        if (stamp.terms < 0)
            draw_separable(stamp, stamp.from_atom[0] + x, stamp.from_atom[1] + y, sums);
        else
            draw_general(stamp, stamp.from_atom[0] + x, stamp.from_atom[1] + y, sums);
    }
}

/* Only in float32. */
[[maybe_unused]] static __device__ __forceinline__ void draw(const SplatArgs &splat, WarpMemory<ProductStamp> &memory,
                                                             int first, int count, Sums &sums) {
    const int lane = threadIdx.x % WARP;
    __syncwarp();
    const float scale =
        make_product_stamps(splat, lane < count ? &memory.queue[first + lane] : nullptr, memory.stamps[lane]);
    __syncwarp();
#pragma unroll 1
    for (int i = 0; i < count; i += GROUP)
        draw_group(memory.stamps + i, splat.aspect, scale, memory.along_x, sums);
}

/* The atoms of up to 32 bins around a tile, counted through. A lane holds one bin. */
struct Candidates {
    int count = 0;
    int end, to_shelf; /* the number after this bin's last; from a number to its place in `by_bin` */
    Visitor first;

    __device__ __forceinline__ void take(const SplatArgs &splat, const Tile &tile, int neighbour, int neighbours) {
        const unsigned number = min(neighbour, neighbours - 1), row = number / tile.span[2];
        const Neighbour x = tile_neighbour(&splat, &tile, 0, row / tile.span[1]);
        const Neighbour y = tile_neighbour(&splat, &tile, 1, row % tile.span[1]);
        const Neighbour z = tile_neighbour(&splat, &tile, 2, number % tile.span[2]);
        const Shelf shelf = splat.shelves[neighbour_bin(&splat, &tile, x, y, z)];
        first = tile_first_visitor(&splat, &tile, x, y, z);
        end = neighbour < neighbours && first.link ? shelf.count : 0;
        for (int offset = 1; offset < WARP; offset *= 2) {
            const int lower = __shfl_up_sync(~0U, end, offset);
            end += threadIdx.x % WARP >= offset ? lower : 0;
        }
        to_shelf = shelf.start - 1 + shelf.count - end;
        count = __shfl_sync(~0U, end, WARP - 1);
    }

    /* Its link is 0 unless it reaches the tile. The whole warp must call it. */
    __device__ __forceinline__ Visitor at(const SplatArgs &splat, int number) const {
        int holder = 0;
        for (int step = WARP / 2; step > 0; step /= 2)
            holder += __shfl_sync(~0U, end, holder + step - 1) <= number ? step : 0;
        const int place = number + __shfl_sync(~0U, to_shelf, holder);
        Visitor visitor = {};
        for (int i = 0; i < 3; i++)
            visitor.origin[i] = __shfl_sync(~0U, first.origin[i], holder);
        const Extent extent = splat.by_bin[number < count ? place : 0];
        visitor.link = extent_reaches(extent, &visitor) && number < count ? extent.filed_before : 0;
        return visitor;
    }
};

template <int WARPS, class S>
static __device__ __forceinline__ void draw_visitors(const SplatArgs &splat, const Tile &tile, WarpMemory<S> &memory,
                                                     Sums &sums) {
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int neighbours = tile.span[0] * tile.span[1] * tile.span[2];
    Candidates candidates;
    for (int queued = 0, taken = 0, tested = 0;;) {
        const bool testing = tested < candidates.count, finished = !testing && taken >= neighbours;
        if (queued >= WARP || (finished && queued > 0)) {
            const int count = min(queued, WARP);
            draw(splat, memory, queued -= count, count, sums);
        } else if (finished) {
            return;
        } else if (!testing) {
            candidates.take(splat, tile, taken + lane, neighbours);
            taken += WARP;
            tested = 0;
        } else {
            constexpr int AT_ONCE = sizeof memory.queue / sizeof(Visitor) / WARP - 1;
            Visitor visitors[AT_ONCE];
            for (int i = 0; i < AT_ONCE; i++)
                visitors[i] = candidates.at(splat, tested + (i * WARP + lane) * WARPS + warp);
            for (const Visitor &visitor : visitors) {
                const unsigned hits = __ballot_sync(~0U, visitor.link);
                if (visitor.link)
                    memory.queue[queued + __popc(hits & ((1U << lane) - 1))] = visitor;
                queued += __popc(hits);
            }
            tested += AT_ONCE * WARPS * WARP;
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

/* Neighbouring lanes swap halves of their columns, so that each store fills whole sectors. */
static __device__ __forceinline__ void store_in_pairs(const SplatArgs &splat, const Tile &tile, int x,
                                                      const real (&sums)[TILE]) {
    constexpr int HALF = TILE / 2;
    struct alignas(16) Half {
        real values[HALF];
    } of_even, of_odd;
    const int odd = threadIdx.x % 2;
    for (int z = 0; z < HALF; z++) {
        const real got = __shfl_xor_sync(~0U, odd ? sums[z] : sums[HALF + z], 1);
        of_even.values[z] = odd ? got : sums[z];
        of_odd.values[z] = odd ? sums[HALF + z] : got;
    }
    for (int i = 0; i < 2; i++) {
        real *column = tile_column(&splat, &tile, x, threadIdx.x % TILE - odd + i);
        if (column && tile.origin[2] + odd * HALF < splat.grid[2])
            reinterpret_cast<Half *>(column)[odd] = i ? of_odd : of_even;
    }
}

/* The bound limits the registers. It is given in threads, since some GPUs cannot hold that many blocks. */
template <int WARPS, class S>
static __global__ void __launch_bounds__((IS_LIGHT<S> ? RESIDENT_WARPS : WARPS) * WARP, IS_LIGHT<S>)
    fill_tiles(const __grid_constant__ SplatArgs splat) {
    __shared__ WarpMemory<S> memory[WARPS];
    __builtin_assume(threadIdx.x < WARPS * WARP);
    await_last_kernel();
    const Tile tile = tile_at(&splat, blockIdx.x);
    Sums sums = {};
    draw_visitors<WARPS>(splat, tile, memory[threadIdx.x / WARP], sums);
    if (WARPS > 1)
        add_up_warps(memory, sums);
    if (threadIdx.x >= WARP)
        return;
    if (std::is_same_v<S, ProductStamp>)
        return store_products(splat, tile, sums);
    const bool aligned = splat.grid[2] % (TILE / 2) == 0 && reinterpret_cast<uintptr_t>(splat.density) % 16 == 0;
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        if (IS_LIGHT<S> && aligned) {
            store_in_pairs(splat, tile, threadIdx.x / TILE + c * X_STEP, sums[c]);
            continue;
        }
        real *column = tile_column(&splat, &tile, threadIdx.x / TILE + c * X_STEP, threadIdx.x % TILE);
        if (column)
            store_column(column, sums[c], splat.grid[2] - tile.origin[2]);
    }
}

template <int WARPS, class S>
static void launch(const gp_stream *stream, const SplatArgs *args) {
    const unsigned tiles = unsigned(splat_tile_count(args));
    if (tiles < FEW_TILES)
        launch_early<fill_tiles<WARPS, S>>(stream, tiles, WARPS * WARP, 0, *args);
    else
        launch_early<fill_tiles<1, S>>(stream, tiles, WARP, 0, *args);
}

/* Moving stamps are twice as large, and a block has 48 KiB of shared memory. Round atoms are soon drawn, so it is
 * better for their tiles all to run at once than to have more warps. */
CUDA_KERNEL(splat_tiles, SplatArgs) {
#if REAL_BITS == 32
    const double(*f)[3] = args->to_voxels;
    if (!args->motions && !args->atoms.values.u && f[0][1] == 0 && f[0][2] == 0 && f[1][2] == 0)
        return launch<2, ProductStamp>(stream, args);
#endif
    if (args->motions)
        launch<MOST_WARPS * 3 / 4, MovingStamp>(stream, args);
    else if (!args->atoms.values.u && splat_tile_count(args) >= VERY_FEW_TILES)
        launch<2, Stamp>(stream, args);
    else
        launch<MOST_WARPS, Stamp>(stream, args);
}
