/* Kernels of up to 3 x 3 taps on images, without a patch in shared memory. A thread takes a strip, which is a few
 * outputs one below the other, and reads the window of inputs under it straight into registers. Neighbouring threads
 * take neighbouring strips, so the cache serves the overlap of their windows.
 *
 * A block's warps form teams. Those of a team share out the terms of the same sums, and add them in shared memory. */
#ifndef KERNELS_CONV_WINDOW_CUH
#define KERNELS_CONV_WINDOW_CUH

#include "conv/block.cuh"

namespace {
namespace window {

constexpr int WARPS = 8, THREADS = WARPS * WARP;
constexpr int RESIDENT = 2;                      /* blocks on a multiprocessor */
constexpr int SLAB = 32 / sizeof(real);          /* outputs of a thread, unless the layer is very thin or large */
constexpr int BUSY_WARPS = 12 * MULTIPROCESSORS; /* enough to hide the latency of the reads */
constexpr int MOST_WINDOWS = 8;                  /* of a strip, in the weight's gradient */
constexpr int ROOM = 48 << 10;                   /* bytes that every GPU gives a block */

template <int HEIGHT_, int WIDTH_, int STRIDE_, int ROWS_, int OUTPUTS_, int AHEAD_ = 1>
struct Shape {
    static constexpr int HEIGHT = HEIGHT_, WIDTH = WIDTH_, TAPS = HEIGHT * WIDTH, STRIDE = STRIDE_;
    static constexpr int ROWS = ROWS_, OUTPUTS = OUTPUTS_; /* of a thread */
    static constexpr int AHEAD = AHEAD_;                   /* inputs whose windows are on their way at once */
    static constexpr int LINES = (ROWS - 1) * STRIDE + HEIGHT;
};

/* The steps between a tensor's elements. `outer` is a member of the batch, or a group of the weight. */
struct Layout {
    real *first;
    int outer, output, input, y, x;
};

struct Plan {
    Layout in, weight, out;
    const real *bias;
    int inputs, outputs;
    int in_height, in_width, height, width, above, left;
    int length;             /* of a strip */
    unsigned bands, strips; /* rows of strips in an image; strips of the whole batch */
    unsigned slabs;
    int team_bits; /* a team's warps are a power of 2 */
};

struct Team {
    int size, index, place;

    __device__ __forceinline__ explicit Team(const Plan &plan)
        : size(1 << plan.team_bits), index(threadIdx.x / WARP >> plan.team_bits),
          place(threadIdx.x / WARP & (size - 1)) {}
};

struct Strip {
    int member, y, x;
    int rows; /* within the image; 0 beyond the last strip */

    __device__ __forceinline__ Strip(const Plan &plan, unsigned index) {
        const unsigned band = index / unsigned(plan.width);
        member = band / plan.bands;
        y = band % plan.bands * plan.length;
        x = index % unsigned(plan.width);
        rows = index < plan.strips ? min(plan.height - y, plan.length) : 0;
    }

    __device__ __forceinline__ real *in_output(const Plan &plan, int channel) const {
        const Layout &out = plan.out;
        return out.first + (int64_t(member) * out.outer + channel * out.output + int64_t(y) * out.y + x * out.x);
    }
};

/* pointer += step, hidden from the compiler, which would otherwise sum all the steps again for each read. */
__device__ __forceinline__ void advance(const real *&pointer, int step) {
    asm volatile("mad.wide.s32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(step), "n"(sizeof(real)));
}

/* What lies in the padding is never read, and stays 0. */
template <class S>
struct Window {
    real at[S::AHEAD][S::LINES][S::WIDTH] = {};
    const real *corner;
    int top;
    bool has_column[S::WIDTH];

    __device__ __forceinline__ Window(const Plan &plan, const Strip &strip) : top(strip.y * S::STRIDE - plan.above) {
        const int left = strip.x * S::STRIDE - plan.left;
        corner = plan.in.first + (int64_t(strip.member) * plan.in.outer + int64_t(top) * plan.in_width + left);
        FOR_UNROLLED (x, S::WIDTH)
            has_column[x] = strip.rows > 0 && unsigned(left + x) < unsigned(plan.in_width);
    }

    __device__ __forceinline__ bool has_all_lines(const Plan &plan) const {
        return top >= 0 && top + S::LINES <= plan.in_height;
    }

    template <bool ALL_LINES = false>
    __device__ __forceinline__ void read(const Plan &plan, int channel, int slot = 0) {
        const real *line = corner + channel * plan.in.input;
        FOR_UNROLLED (y, S::LINES) {
            FOR_UNROLLED (x, S::WIDTH)
                if (has_column[x] && (ALL_LINES || unsigned(top + y) < unsigned(plan.in_height)))
                    at[slot][y][x] = __ldg(line + x);
            advance(line, plan.in_width);
        }
    }

    __device__ __forceinline__ void clear() {
        FOR_UNROLLED (i, S::LINES * S::WIDTH)
            at[0][i / S::WIDTH][i % S::WIDTH] = 0;
    }

    __device__ __forceinline__ void move_down(const Plan &plan) {
        top += S::ROWS * S::STRIDE;
        corner += S::ROWS * S::STRIDE * int64_t(plan.in_width);
    }

    __device__ __forceinline__ real under(int row, int tap, int slot = 0) const {
        return at[slot][row * S::STRIDE + tap / S::WIDTH][tap % S::WIDTH];
    }
};

/* ---- The correlation ---- */

/* Of one input. */
template <class S>
struct alignas(16) Weights {
    real at[S::OUTPUTS][S::TAPS];
};

/* The last slab is filled up with its last output. */
template <class S>
__device__ __forceinline__ void copy_weights(const Plan &plan, int group, int first_output, Weights<S> *weights) {
    constexpr int COUNT = S::OUTPUTS * S::TAPS, AT_ONCE = THREADS / COUNT;
    const Layout &weight = plan.weight;
    const int tap = threadIdx.x % S::TAPS, output = threadIdx.x % COUNT / S::TAPS;
    const real *from =
        weight.first + (group * weight.outer + min(first_output + output, plan.outputs - 1) * weight.output +
                        tap / S::WIDTH * weight.y + tap % S::WIDTH * weight.x);
    if (threadIdx.x < AT_ONCE * COUNT)
        for (int input = threadIdx.x / COUNT; input < plan.inputs; input += AT_ONCE)
            __pipeline_memcpy_async(&weights[input].at[output][tap], from + input * weight.input, sizeof(real));
}

/* Outputs whose sums go through shared memory at once. */
template <class S>
constexpr int PASSED = S::OUTPUTS < SLAB ? S::OUTPUTS : SLAB;

/* Adds up a team's sums, in the shared memory that held the weights. */
template <class S>
__device__ __forceinline__ void write_strip(const Plan &plan, const Team &team, const Strip &strip, int first_output,
                                            const real (&sums)[S::OUTPUTS][S::ROWS]) {
    const int channel = blockIdx.y * plan.outputs + first_output, outputs = plan.outputs - first_output;
    real *out = strip.in_output(plan, channel);
    const auto write = [&](int k, const real(&column)[S::ROWS]) {
        if (k >= outputs)
            return;
        const real bias = plan.bias ? __ldg(plan.bias + channel + k) : 0;
        real *to = out + k * plan.out.output;
        FOR_UNROLLED (row, S::ROWS) {
            if (row < strip.rows)
                *to = column[row] + bias;
            to += plan.out.y;
        }
    };
    if (team.size == 1) {
        FOR_UNROLLED (k, S::OUTPUTS)
            write(k, sums[k]);
        return;
    }
    const int lane = threadIdx.x % WARP;
    auto passed = reinterpret_cast<real(*)[PASSED<S>][S::ROWS][WARP]>(shared_memory) + team.index * team.size;
    FOR_UNROLLED (turn, S::OUTPUTS / PASSED<S>) {
        __syncthreads();
        FOR_UNROLLED (k, PASSED<S>)
            FOR_UNROLLED (row, S::ROWS)
                passed[team.place][k][row][lane] = sums[turn * PASSED<S> + k][row];
        __syncthreads();
        for (int k = team.place; k < PASSED<S>; k += team.size) {
            real column[S::ROWS] = {};
            for (int warp = 0; warp < team.size; warp++)
                FOR_UNROLLED (row, S::ROWS)
                    column[row] += passed[warp][k][row][lane];
            write(turn * PASSED<S> + k, column);
        }
    }
}

/* The grid is [slabs times runs of strips, groups]. A team takes a strip for each lane, and shares out the inputs. */
template <class S>
__global__ void __launch_bounds__(THREADS, RESIDENT) correlate(const __grid_constant__ Plan plan) {
    Weights<S> *weights = reinterpret_cast<Weights<S> *>(shared_memory);
    const int group = blockIdx.y, first_output = blockIdx.x % plan.slabs * S::OUTPUTS, lane = threadIdx.x % WARP;
    copy_weights(plan, group, first_output, weights);
    const Team team(plan);
    const Strip strip(plan, (blockIdx.x / plan.slabs * (WARPS >> plan.team_bits) + team.index) * WARP + lane);
    Window<S> window(plan, strip);
    const auto read = [&](int input, int slot) {
        if (input < plan.inputs)
            window.read(plan, group * plan.inputs + input, slot);
    };
    FOR_UNROLLED (slot, S::AHEAD)
        read(team.place + slot * team.size, slot);
    await_copies();

    real sums[S::OUTPUTS][S::ROWS] = {};
#pragma unroll 1
    for (int first = team.place; first < plan.inputs; first += S::AHEAD * team.size) {
        FOR_UNROLLED (slot, S::AHEAD) {
            const int input = first + slot * team.size;
            if (input >= plan.inputs)
                break;
            const Weights<S> own = weights[input];
            FOR_UNROLLED (k, S::OUTPUTS)
                FOR_UNROLLED (tap, S::TAPS)
                    FOR_UNROLLED (row, S::ROWS)
                        sums[k][row] = fma(own.at[k][tap], window.under(row, tap, slot), sums[k][row]);
            read(input + S::AHEAD * team.size, slot);
        }
    }

    write_strip<S>(plan, team, strip, first_output, sums);
}

/* ---- The weight's gradient ---- */

/* Sums over a warp. At each step a lane hands half of its outputs to another, so it ends with only one, in sums[0]:
 * output lane / (WARP / OUTPUTS). */
template <int OUTPUTS, int LANES = WARP, int TAPS>
__device__ __forceinline__ void add_lanes(real (*sums)[TAPS]) {
    if constexpr (OUTPUTS == 1) {
        FOR_UNROLLED (tap, TAPS)
            sums[0][tap] = lanes_sum<LANES>(sums[0][tap]);
    } else {
        const bool upper = threadIdx.x & LANES / 2;
        FOR_UNROLLED (k, OUTPUTS / 2) {
            FOR_UNROLLED (tap, TAPS) {
                const real low = sums[k][tap], high = sums[k + OUTPUTS / 2][tap];
                sums[k][tap] = (upper ? high : low) + __shfl_xor_sync(~0U, upper ? low : high, LANES / 2);
            }
        }
        add_lanes<OUTPUTS / 2, LANES / 2>(sums);
    }
}

/* The last slab is filled up with its last output. */
template <class S>
__device__ __forceinline__ void read_given(const Plan &plan, const real *out, int outputs, int rows,
                                           real (&given)[S::OUTPUTS][S::ROWS]) {
    FOR_UNROLLED (row, S::ROWS) {
        const real *from = out;
        FOR_UNROLLED (k, S::OUTPUTS) {
            given[k][row] = row < rows ? __ldg(from) : 0;
            advance(from, k + 1 < outputs ? plan.out.output : 0);
        }
        advance(out, plan.out.y);
    }
}

/* The strip may be several windows long. Most of those need no look at the image's edges. */
template <class S>
__device__ __forceinline__ void add_strip(const Plan &plan, const Strip &strip, int input, int first_output,
                                          real (&sums)[S::OUTPUTS][S::TAPS]) {
    const int channel = blockIdx.y * plan.inputs + input, outputs = plan.outputs - first_output;
    const real *out = strip.in_output(plan, blockIdx.y * plan.outputs + first_output);
    Window<S> window(plan, strip);
#pragma unroll 1
    for (int rows = strip.rows; rows > 0; rows -= S::ROWS) {
        real given[S::OUTPUTS][S::ROWS];
        if (rows >= S::ROWS && window.has_all_lines(plan)) {
            window.template read<true>(plan, channel);
            read_given<S>(plan, out, outputs, S::ROWS, given);
        } else {
            window.clear();
            window.read(plan, channel);
            read_given<S>(plan, out, outputs, rows, given);
        }
        FOR_UNROLLED (row, S::ROWS)
            FOR_UNROLLED (k, S::OUTPUTS)
                FOR_UNROLLED (tap, S::TAPS)
                    sums[k][tap] = fma(given[k][row], window.under(row, tap), sums[k][tap]);
        window.move_down(plan);
        out += S::ROWS * int64_t(plan.out.y);
    }
}

/* The grid is [slabs times runs of inputs, groups, parts]. A team takes one input, and shares out the part's strips. */
template <class S>
__global__ void __launch_bounds__(THREADS, RESIDENT) sum_part(const __grid_constant__ Plan plan, real *parts) {
    __shared__ real passed[WARPS][S::OUTPUTS][S::TAPS];
    let_next_kernel_start();
    const Team team(plan);
    const int group = blockIdx.y, first_output = blockIdx.x % plan.slabs * S::OUTPUTS, lane = threadIdx.x % WARP;
    const int input = blockIdx.x / plan.slabs * (WARPS >> plan.team_bits) + team.index;
    const int outputs = input < plan.inputs ? min(plan.outputs - first_output, S::OUTPUTS) : 0;
    const unsigned step = gridDim.z * team.size * WARP, end = outputs > 0 ? plan.strips : 0;
    real sums[S::OUTPUTS][S::TAPS] = {};
#pragma unroll 1
    for (unsigned index = (blockIdx.z * team.size + team.place) * WARP + lane; index < end; index += step)
        add_strip<S>(plan, Strip(plan, index), input, first_output, sums);
    add_lanes<S::OUTPUTS>(sums);
    if (lane % (WARP / S::OUTPUTS) == 0)
        FOR_UNROLLED (tap, S::TAPS)
            passed[threadIdx.x / WARP][lane / (WARP / S::OUTPUTS)][tap] = sums[0][tap];
    __syncthreads();
    const int64_t row = (int64_t(blockIdx.z) * gridDim.y + group) * plan.outputs + first_output;
    for (int i = team.place * WARP + lane; i < outputs * S::TAPS; i += team.size * WARP) {
        real sum = 0;
        for (int warp = 0; warp < team.size; warp++)
            sum += passed[team.index * team.size + warp][i / S::TAPS][i % S::TAPS];
        parts[((row + i / S::TAPS) * plan.inputs + input) * S::TAPS + i % S::TAPS] = sum;
    }
}

/* ---- Planning ---- */

Layout weight_layout(const ConvArgs &conv) {
    const int64_t first = conv_weight_place(&conv, 0, 0, 0, 0);
    const auto step = [&](int group, int output, int input, int64_t tap) {
        return int(conv_weight_place(&conv, group, output, input, tap) - first);
    };
    return {static_cast<real *>(conv.weight) + first, step(1, 0, 0, 0), step(0, 1, 0, 0), step(0, 0, 1, 0),
            step(0, 0, 0, conv.axes[CONV_X].taps),    step(0, 0, 0, 1)};
}

void cut_strips(Plan &plan, int64_t batch, int length) {
    plan.length = length;
    plan.bands = unsigned(divide_up(plan.height, length));
    plan.strips = unsigned(batch * plan.bands * plan.width);
}

template <class S>
Plan plan_for(const ConvArgs &conv) {
    const ConvAxis &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    const int in_size = int(down.in * across.in), out_size = int(down.of_out.length * across.of_out.length);
    Plan plan = {};
    plan.in = {static_cast<real *>(conv.in), int(conv.groups * conv.inputs * in_size), 0, in_size};
    plan.weight = weight_layout(conv);
    plan.out = {static_cast<real *>(conv.out) + down.of_out.first * across.of_out.length + across.of_out.first,
                int(conv.groups * conv.outputs * out_size),
                out_size,
                0,
                int(down.of_out.step * across.of_out.length),
                int(across.of_out.step)};
    plan.bias = static_cast<const real *>(conv.bias);
    plan.inputs = int(conv.inputs);
    plan.outputs = int(conv.outputs);
    plan.in_height = int(down.in);
    plan.in_width = int(across.in);
    plan.height = int(down.out);
    plan.width = int(across.out);
    plan.above = int(down.before);
    plan.left = int(across.before);
    cut_strips(plan, conv.batch, S::ROWS);
    plan.slabs = unsigned(divide_up(conv.outputs, S::OUTPUTS));
    return plan;
}

/* The smallest teams that keep the GPU busy, if each has so many `shares` of work to give out. */
int choose_team_bits(int64_t teams, int64_t shares) {
    int bits = 0;
    while (1 << bits < WARPS && 2 << bits <= shares && teams << bits < BUSY_WARPS)
        bits++;
    return bits;
}

template <class S>
void launch_correlation(const gp_stream *stream, const ConvArgs &conv) {
    Plan plan = plan_for<S>(conv);
    const int64_t runs = divide_up(plan.strips, WARP);
    plan.team_bits = choose_team_bits(conv.groups * plan.slabs * runs, conv.inputs);
    const size_t passed = plan.team_bits > 0 ? THREADS * PASSED<S> * S::ROWS * sizeof(real) : 0;
    const dim3 blocks(unsigned(plan.slabs * divide_up(runs, WARPS >> plan.team_bits)), unsigned(conv.groups));
    correlate<S><<<blocks, THREADS, greater(conv.inputs * sizeof(Weights<S>), passed), cuda_stream(stream)>>>(plan);
}

/* Leaves the weight's gradient in the workspace, in parts, and returns their number. A lone part goes straight to the
 * weight, and leaves 0. */
template <class S>
int64_t launch_parts(const gp_stream *stream, const ConvArgs &conv) {
    Plan plan = plan_for<S>(conv);
    const int64_t runs = divide_up(plan.strips, WARP);
    plan.team_bits = choose_team_bits(conv.groups * plan.slabs * conv.inputs, runs);
    while (WARPS >> plan.team_bits > conv.inputs) /* no team is left without an input */
        plan.team_bits++;
    const int64_t of_group = plan.slabs * divide_up(conv.inputs, WARPS >> plan.team_bits);
    const int64_t turns = divide_up(runs, 1 << plan.team_bits);
    const int64_t wave = RESIDENT * MULTIPROCESSORS / (of_group * conv.groups);
    const int64_t wanted = greater(wave, divide_up(turns * S::ROWS, LONGEST_SUM));
    const int64_t parts = lesser(wanted, lesser(turns, conv_most_parts(&conv)));
    /* The longest strips that give no warp more windows to read. */
    const int64_t windows = divide_up(turns, parts);
    for (int count = int(lesser(windows, MOST_WINDOWS)); count > 0; count--) {
        cut_strips(plan, conv.batch, count * S::ROWS);
        if (divide_up(plan.strips, parts * WARP << plan.team_bits) * count <= windows)
            break;
    }
    sum_part<S><<<dim3(unsigned(of_group), unsigned(conv.groups), unsigned(parts)), THREADS, 0, cuda_stream(stream)>>>(
        plan, static_cast<real *>(parts > 1 ? conv.workspace : conv.weight));
    return parts > 1 ? parts : 0;
}

/* The limits are those of a grid, and of 32-bit places. */
bool fits(const ConvArgs &conv) {
    constexpr int64_t MOST_GROUPS = 65535, MOST_NUMBERS = 1 << 30;
    const ConvAxis &depth = conv.axes[CONV_Z], &down = conv.axes[CONV_Y], &across = conv.axes[CONV_X];
    const int64_t images = conv.batch * conv.groups;
    return depth.in == 1 && depth.of_out.length == 1 && depth.of_weight.length == 1 && depth.before == 0 &&
           down.dilation == 1 && across.dilation == 1 && down.stride == across.stride && down.out >= 4 &&
           conv.inputs > 0 && conv.groups <= MOST_GROUPS && conv_weights(&conv) <= MOST_NUMBERS / 16 &&
           images * conv.inputs * down.in * across.in <= MOST_NUMBERS &&
           images * conv.outputs * down.of_out.length * across.of_out.length <= MOST_NUMBERS;
}

bool has_shape(const ConvArgs &conv, int height, int width, int stride) {
    return conv.axes[CONV_Y].taps == height && conv.axes[CONV_X].taps == width && conv.axes[CONV_X].stride == stride;
}

using Correlation = void (*)(const gp_stream *, const ConvArgs &);
using Parts = int64_t (*)(const gp_stream *, const ConvArgs &);

template <class S>
Correlation if_weights_fit(const ConvArgs &conv) {
    return conv.inputs * sizeof(Weights<S>) <= ROOM ? launch_correlation<S> : nullptr;
}

/* Double slabs halve the reads, but must not add idle outputs or leave too few warps. */
template <int STRIDE>
Correlation of_nine_taps(const ConvArgs &conv) {
    using Double = Shape<3, 3, STRIDE, 4, 2 * SLAB>;
    const int64_t slabs = divide_up(conv.outputs, SLAB);
    const int64_t teams = conv.groups * slabs / 2 * conv_pixels(&conv) / (Double::ROWS * WARP);
    const bool doubled = slabs % 2 == 0 && teams * lesser(conv.inputs, WARPS) >= BUSY_WARPS;
    return doubled ? if_weights_fit<Double>(conv) : if_weights_fit<Shape<3, 3, STRIDE, 4, SLAB>>(conv);
}

/* Such are the phases of the gradient by the input, with a stride of 2. An input gives too little arithmetic to hide
 * the latency of the next, so several are read ahead. */
template <int HEIGHT, int WIDTH>
Correlation of_few_taps(const ConvArgs &conv) {
    constexpr int64_t MOST_PAIRS = 1 << 13; /* of an input and an output; more repay a patch */
    return conv.inputs * conv.outputs <= MOST_PAIRS ? if_weights_fit<Shape<HEIGHT, WIDTH, 1, 4, SLAB, 4>>(conv)
                                                    : nullptr;
}

using Thin = Shape<3, 3, 1, 8, 1>;
constexpr int MOST_THIN_OUTPUTS = 2;

/* NULL where windows do not serve. */
Correlation correlation_for(const ConvArgs &conv) {
    if (!fits(conv))
        return nullptr;
    if (has_shape(conv, 3, 3, 1))
        return conv.outputs <= MOST_THIN_OUTPUTS ? if_weights_fit<Thin>(conv) : of_nine_taps<1>(conv);
    if (has_shape(conv, 3, 3, 2))
        return of_nine_taps<2>(conv);
    if (has_shape(conv, 2, 2, 1))
        return of_few_taps<2, 2>(conv);
    if (has_shape(conv, 2, 1, 1))
        return of_few_taps<2, 1>(conv);
    if (has_shape(conv, 1, 2, 1))
        return of_few_taps<1, 2>(conv);
    return has_shape(conv, 1, 1, 1) ? of_few_taps<1, 1>(conv) : nullptr;
}

/* NULL where windows do not serve. Patches need fewer reads, which wins once a layer is neither thin nor small. */
Parts parts_for(const ConvArgs &conv) {
    constexpr int64_t MOST_PAIRS = 1 << 9, MOST_WORK = 1 << 25;
    const int64_t pairs = conv.inputs * conv.outputs;
    if (!fits(conv) || (pairs > MOST_PAIRS && conv_results(&conv) * conv.inputs > MOST_WORK))
        return nullptr;
    if (has_shape(conv, 3, 3, 1))
        return conv.outputs <= MOST_THIN_OUTPUTS ? launch_parts<Thin> : launch_parts<Shape<3, 3, 1, 8, SLAB / 2>>;
    return has_shape(conv, 3, 3, 2) ? launch_parts<Shape<3, 3, 2, 4, SLAB / 2>> : nullptr;
}

} // namespace window
} // namespace

#endif
