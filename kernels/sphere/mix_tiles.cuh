/* Both products of mix.h on tensor cores, for float32 planes that are aligned to pairs. */
#ifndef KERNELS_MIX_TILES_CUH
#define KERNELS_MIX_TILES_CUH

#include "sphere/mix_shallow.cuh"
#include "sphere/split_mma.cuh"

namespace {

constexpr int DEPTH = 32, STAGES = 3, WARPS_ACROSS = 4;

/* The part of a row-major matrix from some element on. */
struct Corner {
    const float *data;
    int64_t pitch;
    int rows, columns; /* that remain */

    __device__ Corner(const float *first, int64_t row_pitch, int64_t rows_left, int64_t columns_left)
        : data(first), pitch(row_pitch), rows(int(lesser(rows_left, INT32_MAX))),
          columns(int(lesser(columns_left, INT32_MAX))) {}
};

/* A block's ROWS x COLUMNS of a product, summed DEPTH terms at a time through a ring of stages in shared memory.
 * The right operand is stored as [COLUMNS, DEPTH] if TRANSPOSED, else as [DEPTH, COLUMNS]. */
template <int ROWS, int COLUMNS, bool TRANSPOSED>
struct Product {
    static constexpr int WARP_ROWS = ROWS < 64 ? ROWS : 64, THREADS = WARP * WARPS_ACROSS * ROWS / WARP_ROWS;
    static constexpr int RESIDENT = ROWS > 64 ? 1 : ROWS == 64 ? 2 : COLUMNS == 128 ? 3 : 4;
    static constexpr int WARP_COLUMNS = COLUMNS / WARPS_ACROSS, DOWN = WARP_ROWS / 16, ACROSS = WARP_COLUMNS / 8;
    static constexpr int RIGHT_PITCH = COLUMNS + 8; /* four rows then fall in different banks */
    static constexpr int STAGE = (ROWS + RIGHT_PITCH) * DEPTH, SHARED_BYTES = STAGES * STAGE * sizeof(float);

    float sums[DOWN][ACROSS][4] = {};
    int lane = threadIdx.x % WARP, g = lane / 4, t = lane % 4;
    int first_row = threadIdx.x / WARP / WARPS_ACROSS * WARP_ROWS;
    int first_column = threadIdx.x / WARP % WARPS_ACROSS * WARP_COLUMNS;

    /* In rows of DEPTH terms, each has its fours in another order, so that eight rows fall in different banks. */
    static __device__ __forceinline__ int swizzled(int row, int term) {
        return row * DEPTH + (term ^ row % 8 * 4);
    }

    /* Copies HEIGHT x WIDTH elements, with zeros beyond the matrix. */
    template <int HEIGHT, int WIDTH>
    static __device__ __forceinline__ void fetch(const Corner &from, float *to) {
        constexpr int PAIRS = WIDTH / 2, ROWS_AT_ONCE = THREADS / PAIRS, PITCH = WIDTH == DEPTH ? DEPTH : RIGHT_PITCH;
        const int row = threadIdx.x / PAIRS, column = threadIdx.x % PAIRS * 2;
        const int count = max(0, min(2, from.columns - column));
        const float *source = from.data + row * from.pitch + column;
        to += WIDTH == DEPTH ? swizzled(row, column) : row * PITCH + column;
        if (from.rows >= HEIGHT && from.columns >= WIDTH) {
#pragma unroll
            for (int i = 0; i < HEIGHT; i += ROWS_AT_ONCE, source += ROWS_AT_ONCE * from.pitch)
                copy_pair(to + i * PITCH, source, 2);
            return;
        }
#pragma unroll 1
        for (int i = 0; i < HEIGHT; i += ROWS_AT_ONCE, source += ROWS_AT_ONCE * from.pitch)
            copy_pair(to + i * PITCH, source, row + i < from.rows ? count : 0);
    }

    static __device__ __forceinline__ void fetch_stage(float *stage, const Corner &left, const Corner &right) {
        fetch<ROWS, DEPTH>(left, stage);
        fetch<TRANSPOSED ? COLUMNS : DEPTH, TRANSPOSED ? DEPTH : COLUMNS>(right, stage + ROWS * DEPTH);
    }

    /* Eight terms of 16 columns. */
    __device__ __forceinline__ void load_right(const float *right, int column, int term, Right *two) const {
        float b[4];
        if (TRANSPOSED)
            load_fragments(b, right + swizzled(column + lane / 16 * 8 + lane % 8, term + lane / 8 % 2 * 4));
        for (int i = 0; !TRANSPOSED && i < 4; i++)
            b[i] = right[(term + t + i % 2 * 4) * RIGHT_PITCH + column + g + i / 2 * 8];
        two[0] = Right(b[0], b[1]);
        two[1] = Right(b[2], b[3]);
    }

    __device__ __forceinline__ void add_stage(const float *stage) {
        float partial[DOWN][ACROSS][4] = {};
#pragma unroll
        for (int term = 0; term < DEPTH; term += 8) {
            Right right[ACROSS];
            for (int n = 0; n < ACROSS; n += 2)
                load_right(stage + ROWS * DEPTH, first_column + 8 * n, term, right + n);
            Left left[DOWN];
            for (int m = 0; m < DOWN; m++) {
                float a[4];
                load_fragments(a, stage + swizzled(first_row + 16 * m + lane % 16, term + lane / 16 * 4));
                left[m] = Left(a[0], a[1], a[2], a[3]);
            }
            for (int i = 0; i < DOWN * ACROSS; i++)
                add_high_terms(partial[i / ACROSS][i % ACROSS], left[i / ACROSS], right[i % ACROSS]);
            for (int i = 0; i < DOWN * ACROSS; i++)
                add_cross_terms(partial[i / ACROSS][i % ACROSS], left[i / ACROSS], right[i % ACROSS]);
        }
        for (int i = 0; i < DOWN * ACROSS; i++)
            for (int k = 0; k < 4; k++)
                sums[i / ACROSS][i % ACROSS][k] += partial[i / ACROSS][i % ACROSS][k];
    }

    /* fetch_next(stage) starts the copies of the next step. `rows` and `columns` remain of the product. */
    template <class Fetch>
    __device__ __forceinline__ void multiply(int steps, int64_t rows, int64_t columns, Fetch fetch_next) {
        extern __shared__ float4 stages[];
        auto stage = [](int step) { return reinterpret_cast<float *>(stages) + step % STAGES * STAGE; };
        for (int step = 1 - STAGES; step < steps; step++) {
            await_copies<STAGES - 2>();
            __syncthreads();
            if (step + STAGES - 1 < steps)
                fetch_next(stage(step + STAGES - 1));
            commit_copies();
            if (step >= 0 && first_row < rows && first_column < columns)
                add_stage(stage(step));
        }
    }

    /* An odd last column takes its neighbour along: the pitch must leave room for that. */
    __device__ __forceinline__ void store(float *to, int64_t pitch, int64_t rows, int64_t columns, bool adding) const {
#pragma unroll
        for (int m = 0; m < 2 * DOWN; m++) {
#pragma unroll
            for (int n = 0; n < ACROSS; n++) {
                int row = first_row + 8 * m + g, column = first_column + 8 * n + 2 * t;
                if (row >= rows || column >= columns)
                    continue;
                float2 &pair = *reinterpret_cast<float2 *>(to + row * pitch + column),
                       before = adding ? pair : float2{};
                pair = {before.x + sums[m / 2][n][m % 2 * 2], before.y + sums[m / 2][n][m % 2 * 2 + 1]};
            }
        }
    }
};

/* Blocks count [batch, groups, columns, rows], so that those which read the same planes run together. */
template <int ROWS, int COLUMNS, class Tile = Product<ROWS, COLUMNS, false>>
__global__ void __launch_bounds__(Tile::THREADS, Tile::RESIDENT) mix_tiles(MixArgs mix) {
    unsigned down = unsigned(divide_up(mix.left.count, ROWS)), across = unsigned(divide_up(mix.length, COLUMNS));
    unsigned planes = blockIdx.x / down / across, member = planes / unsigned(mix.groups);
    int64_t group = planes % unsigned(mix.groups), row = blockIdx.x % down * ROWS;
    int64_t column = int64_t(blockIdx.x / down % across) * COLUMNS;
    Corner left(matrix_row(&mix, 0, group, row), matrix_pitch(mix.right.count), mix.left.count - row, mix.right.count);
    Corner right(plane_at(&mix, mix.right, member, group, 0) + column, mix.right.pitch, mix.right.count,
                 mix.length - column);
    Tile tile;
    tile.multiply(int(divide_up(mix.right.count, DEPTH)), left.rows, right.columns, [&](float *stage) {
        Tile::fetch_stage(stage, left, right);
        left.data += DEPTH;
        left.columns -= DEPTH;
        right.data += DEPTH * right.pitch;
        right.rows -= DEPTH;
    });
    tile.store(plane_at(&mix, mix.left, member, group, row) + column, mix.left.pitch, left.rows, right.columns, false);
}

/* Blocks count [splits, groups, columns, rows]. */
template <int ROWS, int COLUMNS, class Tile = Product<ROWS, COLUMNS, true>>
__global__ void __launch_bounds__(Tile::THREADS, Tile::RESIDENT) correlate_tiles(MixArgs mix) {
    unsigned down = unsigned(divide_up(mix.left.count, ROWS)), across = unsigned(divide_up(mix.right.count, COLUMNS));
    unsigned matrix = blockIdx.x / down / across, split = matrix / unsigned(mix.groups);
    int64_t group = matrix % unsigned(mix.groups), row = blockIdx.x % down * ROWS;
    int64_t column = blockIdx.x / down % across * COLUMNS;
    Steps steps = steps_of_split(&mix, split, DEPTH);
    int64_t member = steps.first / steps.per_member, first = steps.first % steps.per_member * DEPTH;
    auto corner = [&](Planes planes, int64_t plane) {
        return Corner(plane_at(&mix, planes, member, group, plane) + first, planes.pitch, planes.count - plane,
                      mix.length - first);
    };
    Corner left = corner(mix.left, row), right = corner(mix.right, column);
    Tile tile;
    tile.multiply(int(steps.end - steps.first), left.rows, right.rows, [&](float *stage) {
        Tile::fetch_stage(stage, left, right);
        left.data += DEPTH;
        right.data += DEPTH;
        right.columns = left.columns -= DEPTH;
        if (left.columns <= 0) {
            member++;
            first = 0;
            left = corner(mix.left, row);
            right = corner(mix.right, column);
        }
    });
    tile.store(matrix_row(&mix, split, group, row) + column, matrix_pitch(mix.right.count), left.rows, right.rows,
               !mix.first);
}

template <int ROWS, int COLUMNS>
bool launch_tiles(const gp_stream *stream, const MixArgs &mix, bool correlating) {
    using Tile = Product<ROWS, COLUMNS, false>;
    void (*kernel)(MixArgs) = correlating ? correlate_tiles<ROWS, COLUMNS> : mix_tiles<ROWS, COLUMNS>;
    if (!has_tensor_cores(kernel))
        return false;
    int64_t blocks = correlating
                         ? mix.splits * matrix_tiles(&mix, ROWS, COLUMNS)
                         : mix.batch * mix.groups * divide_up(mix.left.count, ROWS) * divide_up(mix.length, COLUMNS);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, Tile::SHARED_BYTES);
    kernel<<<unsigned(blocks), Tile::THREADS, Tile::SHARED_BYTES, cuda_stream(stream)>>>(mix);
    return true;
}

bool is_paired(Planes planes) {
    return planes.pitch % 2 == 0 && reinterpret_cast<uintptr_t>(planes.data) % sizeof(float2) == 0;
}

/* False if tensor cores cannot do it. */
bool run_on_tensor_cores(const gp_stream *stream, const MixArgs &mix, bool correlating) {
    if (!suits_tensor_cores(&mix) || !is_paired(mix.left) || !is_paired(mix.right) || mix.length % 2)
        return false;
    if (!correlating && mix.right.count <= SHALLOW_DEPTH)
        return launch_shallow(stream, mix);
    if (mix.left.count <= 32)
        return launch_tiles<32, 128>(stream, mix, correlating);
    if (mix.left.count <= 48)
        return launch_tiles<48, 64>(stream, mix, correlating);
    bool shallow = !correlating && mix.right.count < 256;
    if (mix.left.count <= SMALL_TILE_ROWS || shallow)
        return launch_tiles<SMALL_TILE_ROWS, SMALL_TILE_COLUMNS>(stream, mix, correlating);
    return launch_tiles<LARGE_TILE_ROWS, LARGE_TILE_COLUMNS>(stream, mix, correlating);
}

} // namespace

#endif
