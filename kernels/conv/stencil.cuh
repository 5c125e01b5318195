/* Wide kernels with few outputs, such as a point-spread function. There are no channels among which to share an input,
 * so a thread shares it among neighbouring taps instead: it holds a piece of a row in registers, and slides along it.
 * A block takes a square tile of one output, and the taps in squares. */
#ifndef KERNELS_CONV_STENCIL_CUH
#define KERNELS_CONV_STENCIL_CUH

#include "conv/block.cuh"

#include <initializer_list>

namespace {
namespace stencil {

constexpr int SIDE = 32, MOST_TAPS = 16; /* of a tile; of a square of taps, along each side */
constexpr int PIECE = 16 / sizeof(real); /* numbers that are read together */
constexpr int SPAN = SIDE + MOST_TAPS;

/* An odd number of pieces to a row spreads the rows over the banks. */
using Patch = real[SPAN][SPAN + PIECE];

/* The grid is [tiles or parts, groups times outputs, squares of all planes]; a correlation takes its squares in turn.
 */
struct Plan {
    ConvArgs conv;
    unsigned tiles_y, tiles_x, tiles;
    int taps_y, taps_x; /* of a square that is not the last */
    unsigned squares_y, squares_x, squares;
};

struct Square {
    int plane, y, x, height, width;

    __device__ __forceinline__ Square(const Plan &plan, unsigned index)
        : plane(index / plan.squares_x / plan.squares_y), y(index / plan.squares_x % plan.squares_y * plan.taps_y),
          x(index % plan.squares_x * plan.taps_x), height(min(plan.taps_y, int(plan.conv.axes[CONV_Y].taps) - y)),
          width(min(plan.taps_x, int(plan.conv.axes[CONV_X].taps) - x)) {}
};

__device__ __forceinline__ Tile tile_of(const Plan &plan, unsigned index) {
    const unsigned line = index / plan.tiles_x, image = line / plan.tiles_y, depth = plan.conv.axes[CONV_Z].out;
    return {image / depth, blockIdx.y / unsigned(plan.conv.outputs), image % depth, line % plan.tiles_y * SIDE,
            index % plan.tiles_x * SIDE};
}

__device__ __forceinline__ unsigned output_of_block(const Plan &plan) {
    return blockIdx.y % unsigned(plan.conv.outputs);
}

/* Starts to copy LENGTH x LENGTH numbers of an image from (top, left), with zeros beyond its edges. */
template <int LENGTH, int PITCH>
__device__ __forceinline__ void copy_window(real (*to)[PITCH], const real *image, int height, int width, int top,
                                            int left) {
    constexpr int ACROSS = 16, DOWN = THREADS / ACROSS;
#pragma unroll
    for (int down = 0; down < LENGTH; down += DOWN) {
#pragma unroll
        for (int across = 0; across < LENGTH; across += ACROSS) {
            const int row = down + threadIdx.x / ACROSS, column = across + threadIdx.x % ACROSS;
            const int y = top + row, x = left + column;
            if (unsigned(y) < unsigned(height) && unsigned(x) < unsigned(width))
                __pipeline_memcpy_async(&to[row][column], image + (y * width + x), sizeof(real));
            else
                to[row][column] = 0;
        }
    }
}

__device__ __forceinline__ void copy_patch(const ConvArgs &conv, const Tile &tile, const Square &square, Patch &patch) {
    const ConvAxis &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    const int64_t start = plane_start(&conv, &tile, square.plane);
    copy_window<SPAN>(patch, static_cast<const real *>(conv.in) + start, start < 0 ? 0 : int(down.in), int(across.in),
                      int(tile.y + square.y - down.before), int(tile.x + square.x - across.before));
}

template <int COUNT>
struct Row {
    Numbers<PIECE> pieces[(COUNT + PIECE - 1) / PIECE];

    __device__ __forceinline__ explicit Row(const real *first) {
#pragma unroll
        for (int i = 0; i * PIECE < COUNT; i++)
            pieces[i] = reinterpret_cast<const Numbers<PIECE> *>(first)[i];
    }

    __device__ __forceinline__ real operator[](int i) const {
        return pieces[i / PIECE].at[i % PIECE];
    }
};

template <int WIDTH>
struct Width {
    static constexpr int value = WIDTH;
};

/* Calls body(Width<width>). Filling a square up with zeros would spread an infinite input to outputs that it does not
 * reach. */
template <int LEAST = 1, int MOST = MOST_TAPS, class Body>
__device__ __forceinline__ void with_width(int width, Body body) {
    constexpr int MIDDLE = (LEAST + MOST) / 2;
    if constexpr (LEAST == MOST)
        body(Width<LEAST>{});
    else if (width <= MIDDLE)
        with_width<LEAST, MIDDLE>(width, body);
    else
        with_width<MIDDLE + 1, MOST>(width, body);
}

__device__ __forceinline__ void copy_weights(const ConvArgs &conv, int64_t group, int64_t output, const Square &square,
                                             real (*weights)[MOST_TAPS]) {
    const ConvAxis *axes = conv.axes;
    const unsigned depth = axes[CONV_Z].taps;
    const int64_t plane = subset_place(
        axes[CONV_Z].of_weight, conv_weight_pair(&conv, group, output, square.plane / depth), square.plane % depth);
    const int x = threadIdx.x % MOST_TAPS;
    for (int y = threadIdx.x / MOST_TAPS; y < square.height && x < square.width; y += THREADS / MOST_TAPS) {
        const int64_t row = subset_place(axes[CONV_Y].of_weight, plane, square.y + y);
        const int64_t place = subset_place(axes[CONV_X].of_weight, row, square.x + x);
        __pipeline_memcpy_async(&weights[y][x], static_cast<const real *>(conv.weight) + place, sizeof(real));
    }
}

__global__ void __launch_bounds__(THREADS) correlate(const __grid_constant__ Plan plan) {
    constexpr int PIXELS = SIDE * SIDE / THREADS; /* of a thread, in a row */
    __shared__ __align__(16) Patch patch;
    __shared__ __align__(16) real weights[MOST_TAPS][MOST_TAPS];
    const ConvArgs &conv = plan.conv;
    const Tile tile = tile_of(plan, blockIdx.x);
    const int y = threadIdx.x / (SIDE / PIXELS), x = threadIdx.x % (SIDE / PIXELS) * PIXELS;
    const real bias = conv.bias ? static_cast<const real *>(conv.bias)[blockIdx.y] : 0;
    real sums[PIXELS] = {};
    for (unsigned index = 0; index < plan.squares; index++) {
        const Square square(plan, index);
        copy_patch(conv, tile, square, patch);
        copy_weights(conv, tile.group, output_of_block(plan), square, weights);
        await_copies();
        with_width(square.width, [&](auto width) {
            constexpr int WIDTH = decltype(width)::value;
            /* Unrolled by 3, this loop loses its remainder in CUDA 13.0. */
#pragma unroll 1
            for (int row = 0; row < square.height; row++) {
                const Row<PIXELS + WIDTH - 1> inputs(&patch[y + row][x]);
                const Row<WIDTH> taps(weights[row]);
#pragma unroll
                for (int i = 0; i < WIDTH * PIXELS; i++)
                    sums[i % PIXELS] = fma(taps[i / PIXELS], inputs[i / PIXELS + i % PIXELS], sums[i % PIXELS]);
            }
        });
        __syncthreads();
    }
    /* Through shared memory, so that a warp writes whole rows. */
#pragma unroll
    for (int i = 0; i < PIXELS; i++)
        patch[y][x + i] = sums[i] + bias;
    __syncwarp();
    const ConvAxis &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    const int top = threadIdx.x / WARP * PIXELS, lane = threadIdx.x % WARP;
    const int rows = tile.x + lane < across.out ? int(down.out - tile.y) - top : 0;
    real *out = static_cast<real *>(conv.out) + output_place(&conv, &tile, output_of_block(plan), top, lane);
#pragma unroll
    for (int row = 0; row < PIXELS; row++)
        if (row < rows)
            out[row * down.of_out.step * across.of_out.length] = patch[top + row][lane];
}

/* One square's gradient, summed over the tiles of part blockIdx.x. A thread takes a row of taps, and some rows of each
 * tile. */
__global__ void __launch_bounds__(THREADS) sum_part(const __grid_constant__ Plan plan) {
    __shared__ __align__(16) Patch patch;
    __shared__ __align__(16) real pixels[SIDE][SIDE + PIECE];
    const ConvArgs &conv = plan.conv;
    const ConvAxis &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    let_next_kernel_start();
    const Square square(plan, blockIdx.z);
    const int teams = THREADS / square.height, team = threadIdx.x / square.height, tap = threadIdx.x % square.height;
    real sums[MOST_TAPS] = {};
    for (unsigned index = blockIdx.x; index < plan.tiles; index += gridDim.x) {
        const Tile tile = tile_of(plan, index);
        copy_patch(conv, tile, square, patch);
        const real *image =
            static_cast<const real *>(conv.out) + output_place(&conv, &tile, output_of_block(plan), -tile.y, -tile.x);
        copy_window<SIDE>(pixels, image, int(down.out), int(across.out), int(tile.y), int(tile.x));
        await_copies();
        with_width(square.width, [&](auto width) {
            constexpr int WIDTH = decltype(width)::value, RUN = SIDE / 2;
#pragma unroll 1
            for (int run = team < teams ? team : 2 * SIDE; run < 2 * SIDE; run += teams) {
                const Row<RUN + WIDTH - 1> inputs(&patch[run % SIDE + tap][run / SIDE * RUN]);
                const Row<RUN> given(&pixels[run % SIDE][run / SIDE * RUN]);
#pragma unroll
                for (int i = 0; i < RUN * WIDTH; i++)
                    sums[i % WIDTH] = fma(given[i / WIDTH], inputs[i / WIDTH + i % WIDTH], sums[i % WIDTH]);
            }
        });
        __syncthreads();
    }
    real(*of_thread)[MOST_TAPS + 1] = reinterpret_cast<real(*)[MOST_TAPS + 1]>(patch);
    static_assert(THREADS * sizeof *of_thread <= sizeof patch);
#pragma unroll
    for (int x = 0; x < MOST_TAPS; x++)
        of_thread[threadIdx.x][x] = sums[x];
    __syncthreads();
    const int64_t plane = (int64_t(blockIdx.x) * gridDim.y + blockIdx.y) * conv_planes(&conv) + square.plane;
    real *part = static_cast<real *>(conv.workspace) + (plane * down.taps + square.y) * across.taps + square.x;
    const int x = threadIdx.x % MOST_TAPS;
    for (int y = threadIdx.x / MOST_TAPS; y < square.height && x < square.width; y += THREADS / MOST_TAPS) {
        real sum = 0;
        for (int other = 0; other < teams; other++)
            sum += of_thread[other * square.height + y][x];
        part[y * across.taps + x] = sum;
    }
}

Plan plan_for(const ConvArgs &conv) {
    const ConvAxis &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    Plan plan = {conv, unsigned(divide_up(down.out, SIDE)), unsigned(divide_up(across.out, SIDE))};
    plan.tiles = unsigned(conv.batch * conv.axes[CONV_Z].out) * plan.tiles_y * plan.tiles_x;
    plan.taps_y = even_piece(down.taps, MOST_TAPS);
    plan.taps_x = even_piece(across.taps, MOST_TAPS);
    plan.squares_y = unsigned(divide_up(down.taps, plan.taps_y));
    plan.squares_x = unsigned(divide_up(across.taps, plan.taps_x));
    plan.squares = unsigned(conv_planes(&conv)) * plan.squares_y * plan.squares_x;
    return plan;
}

/* The limits are those of a grid, and of 32-bit places in an image. */
bool suits(const ConvArgs &conv) {
    constexpr int64_t LEAST_TAPS = 5, MOST_OUTPUTS = 2, MOST_BLOCKS = 65535, LONGEST = 1 << 15;
    for (const int index : {CONV_Y, CONV_X}) {
        const ConvAxis &axis = conv.axes[index];
        if (axis.stride != 1 || axis.dilation != 1 || axis.taps < LEAST_TAPS || axis.out < SIDE / 2 ||
            greater(greater(axis.in, axis.out), greater(axis.taps, llabs(axis.before))) > LONGEST)
            return false;
    }
    return conv.outputs <= MOST_OUTPUTS && conv.groups * conv.outputs <= MOST_BLOCKS &&
           conv_planes(&conv) <= MOST_BLOCKS / divide_up(conv.axes[CONV_Y].taps, MOST_TAPS) /
                                     divide_up(conv.axes[CONV_X].taps, MOST_TAPS);
}

void launch_correlation(const gp_stream *stream, const ConvArgs &conv) {
    const Plan plan = plan_for(conv);
    correlate<<<dim3(plan.tiles, unsigned(conv.groups * conv.outputs)), THREADS, 0, cuda_stream(stream)>>>(plan);
}

/* Leaves the weight's gradient in the workspace, in parts. Returns their number. */
int64_t launch_parts(const gp_stream *stream, const ConvArgs &conv) {
    const Plan plan = plan_for(conv);
    const int64_t parts = divide_up(plan.tiles, divide_up(plan.tiles, conv_most_parts(&conv)));
    const dim3 blocks(unsigned(parts), unsigned(conv.groups * conv.outputs), plan.squares);
    sum_part<<<blocks, THREADS, 0, cuda_stream(stream)>>>(plan);
    return parts;
}

} // namespace stencil
} // namespace

#endif
