/* A block takes a tile and a slab of outputs. Its warps form teams, each with ROWS of the outputs, and the warps of a
 * team share out the pixels. A thread keeps a register for each of ROWS outputs and each of several columns: pixels in
 * the correlation, and terms in the weight's gradient. A block waits for its copies while the others on its
 * multiprocessor compute. */
#include "common/launch.cuh"
#include "conv/tiling.h"

#include <cuda_pipeline.h>

namespace {

constexpr int WARPS = 4, THREADS = WARPS * WARP;
constexpr int MOST_ROWS = 64 / sizeof(real);
constexpr int PIXELS = 8;                       /* of a thread, in the correlation */
constexpr int ROOM = (44 << 10) / sizeof(real); /* with the table of planes, within what every GPU gives a block */

struct Plan {
    ConvArgs conv;
    Tiling tiling;         /* with its offsets in bytes */
    int rows, teams, slab; /* outputs of a thread; slab = rows teams */
    int width_bits;        /* a tile's sides are powers of 2 */
    int64_t slabs, parts;
    int64_t channel_size; /* of `out` */
};

/* Read from shared memory in the widest pieces. */
template <int COUNT>
struct alignas(COUNT * sizeof(real) < 16 ? COUNT * sizeof(real) : 16) Numbers {
    real at[COUNT];
};

extern __shared__ Numbers<4> shared_memory[];

__device__ __forceinline__ int team_of_warp(const Plan &plan) {
    return threadIdx.x / WARP % plan.teams;
}

__device__ __forceinline__ int place_in_team(const Plan &plan) {
    return threadIdx.x / WARP / plan.teams;
}

/* A pixel of a tile, by its place in row-major order. */
struct Pixel {
    int y, x;

    __device__ __forceinline__ Pixel(const Plan &plan, int place)
        : y(place >> plan.width_bits), x(place & (plan.tiling.x.outputs - 1)) {}

    __device__ __forceinline__ int in_patch(const Plan &plan) const {
        return y * plan.tiling.pitch + x;
    }

    __device__ __forceinline__ bool is_output(const Plan &plan, const Tile &tile) const {
        return tile.y + y < plan.conv.axes[CONV_Y].out && tile.x + x < plan.conv.axes[CONV_X].out;
    }
};

/* In bytes, a sum of two offsets is one addition, or none. */
__device__ __forceinline__ const real *moved(const real *from, int bytes) {
    return reinterpret_cast<const real *>(reinterpret_cast<const char *>(from) + bytes);
}

/* ---- Copying to shared memory ---- */

/* One place in each of several planes. */
struct Copy {
    real *to;       /* in the first plane */
    int64_t offset; /* from each plane's source; negative for zeros */
};

/* Starts the copy of each place. Finding one takes some work, so a thread does that place in several planes. A plane
 * with no source gets zeros. */
template <class Source, class Find>
__device__ __forceinline__ void copy_planes(int planes, int plane_size, int places, Source source, Find find) {
    const bool by_warps = planes >= 4 * WARPS;
    const int threads = by_warps ? WARP : THREADS;
    const int first_plane = by_warps ? threadIdx.x / WARP : 0;
    const int plane_step = by_warps ? WARPS : 1;
    for (int place = threadIdx.x & (threads - 1); place < places; place += threads) {
        const Copy copy = find(place);
        real *to = copy.to + first_plane * plane_size;
#pragma unroll 4
        for (int plane = first_plane; plane < planes; plane += plane_step, to += plane_step * plane_size) {
            const real *from = source(plane);
            if (from && copy.offset >= 0)
                __pipeline_memcpy_async(to, from + copy.offset, sizeof(real));
            else
                *to = 0;
        }
    }
}

/* Waits until the block has done with the last patch, and starts to copy the next. */
__device__ __forceinline__ void copy_patch(const Plan &plan, const Tile &tile, const Stage &stage, real *patch) {
    __shared__ const real *sources[MOST_TERMS];
    const Tiling &tiling = plan.tiling;
    const ConvAxis *down = &plan.conv.axes[CONV_Y];
    const ConvAxis *across = &plan.conv.axes[CONV_X];
    for (int plane = threadIdx.x; plane < stage.planes; plane += THREADS) {
        const int64_t start = plane_start(&plan.conv, &tile, stage.plane + plane);
        sources[plane] = start < 0 ? nullptr : static_cast<const real *>(plan.conv.in) + start;
    }
    __syncthreads();
    const auto source = [&](int plane) { return sources[plane]; };
    const auto find = [&](unsigned place) {
        const unsigned row = place / tiling.pitch;
        const unsigned comb = row / tiling.y.teeth;
        const int64_t y = input_index(down, tile.y + row % tiling.y.teeth, stage.y + comb / tiling.x.combs);
        const int64_t x = input_index(across, tile.x + place % tiling.pitch, stage.x + comb % tiling.x.combs);
        return Copy{patch + place, is_inside(down, y) && is_inside(across, x) ? y * across->in + x : -1};
    };
    copy_planes(stage.planes, tiling.plane_size, patch_rows(&tiling) * tiling.pitch, source, find);
}

__device__ __forceinline__ void await_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}

/* ---- The correlation ---- */

/* The workspace becomes [groups, slabs, terms, slab]. The last slab is filled up with its last output. */
void arrange_weights(const gp_stream *stream, const Plan &plan) {
    const ConvArgs conv = plan.conv;
    const int64_t slab = plan.slab, slabs = plan.slabs, terms = conv_terms(&conv);
    for_each(stream, conv.groups * slabs * terms * slab, [=] __device__(int64_t i) {
        const int64_t whole_slabs = i / slab / terms;
        const int64_t term = i / slab % terms;
        const int64_t output = lesser(whole_slabs % slabs * slab + i % slab, conv.outputs - 1);
        const int64_t taps = conv_taps(&conv);
        const int64_t place = conv_weight_place(&conv, whole_slabs / slabs, output, term / taps, term % taps);
        static_cast<real *>(conv.workspace)[i] = static_cast<const real *>(conv.weight)[place];
    });
}

template <int ROWS>
__device__ __forceinline__ void copy_weights(real *to, const real *from, int count) {
    constexpr int PIECE = alignof(Numbers<ROWS>) / sizeof(real);
    for (int i = threadIdx.x * PIECE; i < count; i += THREADS * PIECE)
        __pipeline_memcpy_async(to + i, from + i, PIECE * sizeof(real));
}

__device__ __forceinline__ Pixel pixel_of_thread(const Plan &plan, int column) {
    return Pixel(plan, (place_in_team(plan) * PIXELS + column) * WARP + threadIdx.x % WARP);
}

template <int ROWS>
__device__ __forceinline__ void write_pixels(const Plan &plan, const Tile &tile, int64_t first_output,
                                             const real (&sums)[ROWS][PIXELS]) {
    const ConvArgs &conv = plan.conv;
    const int rows = int(lesser(ROWS, conv.outputs - first_output));
    real biases[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (conv.bias && r < rows)
            biases[r] = static_cast<const real *>(conv.bias)[tile.group * conv.outputs + first_output + r];
#pragma unroll
    for (int c = 0; c < PIXELS; c++) {
        const Pixel pixel = pixel_of_thread(plan, c);
        if (!pixel.is_output(plan, tile))
            continue;
        const int64_t place = output_place(&conv, &tile, first_output, pixel.y, pixel.x);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            if (r < rows)
                static_cast<real *>(conv.out)[place + r * plan.channel_size] = sums[r][c] + biases[r];
    }
}

template <int ROWS>
__global__ void __launch_bounds__(THREADS, 2) correlate(const __grid_constant__ Plan plan) {
    const Tiling &tiling = plan.tiling;
    real *weights = shared_memory->at; /* [terms, slab] */
    real *patch = weights + tiling.terms * plan.slab;
    const int64_t slab = blockIdx.x / tiling.tiles; /* among those of all groups */
    const Tile tile = tile_at(&plan.conv, &tiling, slab / plan.slabs, blockIdx.x % tiling.tiles);
    const real *arranged = static_cast<const real *>(plan.conv.workspace) + slab * conv_terms(&plan.conv) * plan.slab;
    const real *columns[PIXELS];
#pragma unroll
    for (int c = 0; c < PIXELS; c++)
        columns[c] = patch + pixel_of_thread(plan, c).in_patch(plan);

    real sums[ROWS][PIXELS] = {};
    for (int64_t index = 0; index < tiling.stages; index++) {
        const Stage stage = stage_at(&plan.conv, &tiling, index);
        copy_patch(plan, tile, stage, patch);
        copy_weights<ROWS>(weights, arranged + stage.term * plan.slab, stage.terms * plan.slab);
        await_copies();
        const Numbers<ROWS> *own = reinterpret_cast<const Numbers<ROWS> *>(weights) + team_of_warp(plan);
#pragma unroll 3
        for (int term = 0; term < stage.terms; term++) {
            const Numbers<ROWS> weight = own[term * plan.teams];
#pragma unroll
            for (int c = 0; c < PIXELS; c++) {
                const real input = *moved(columns[c], tiling.offsets[term]);
#pragma unroll
                for (int r = 0; r < ROWS; r++)
                    sums[r][c] = fma(weight.at[r], input, sums[r][c]);
            }
        }
    }
    write_pixels(plan, tile, slab % plan.slabs * plan.slab + team_of_warp(plan) * ROWS, sums);
}

/* ---- The weight's gradient ---- */

constexpr int RUN = 4; /* pixels of a row that are read together */

/* A tile's pixels are [runs, slab + 1, RUN]. The spare output spreads a warp's copies over the banks. */
__host__ __device__ __forceinline__ int pixels_size(const Plan &plan, int pixels) {
    return (plan.slab + 1) * pixels;
}

/* With zeros beyond the output's edges. The last slab is filled up with its last output. */
__device__ __forceinline__ void copy_pixels(const Plan &plan, const Tile &tile, int64_t first_output, real *pixels) {
    const ConvArgs &conv = plan.conv;
    const unsigned last = unsigned(lesser(plan.slab, conv.outputs - first_output)) - 1;
    const real *corner = static_cast<const real *>(conv.out) + output_place(&conv, &tile, first_output, 0, 0);
    const auto source = [&](unsigned row) { return corner + (row < last ? row : last) * plan.channel_size; };
    const auto find = [&](int place) {
        const Pixel pixel(plan, place);
        return Copy{pixels + pixels_size(plan, place / RUN * RUN) + place % RUN,
                    pixel.is_output(plan, tile) ? pixel.y * conv.axes[CONV_X].out + pixel.x : -1};
    };
    copy_planes(plan.slab, RUN, plan.tiling.y.outputs * plan.tiling.x.outputs, source, find);
}

template <int ROWS, int TERMS>
__device__ __forceinline__ void add_slopes(const Plan &plan, const real *pixels, const real *patch,
                                           const int (&columns)[TERMS], real (&sums)[ROWS][TERMS]) {
    const int runs = plan.tiling.y.outputs * plan.tiling.x.outputs / RUN;
    const Numbers<RUN> *own = reinterpret_cast<const Numbers<RUN> *>(pixels) + team_of_warp(plan) * ROWS;
    const int step = WARPS / plan.teams;
    for (int run = place_in_team(plan); run < runs; run += step) {
        const real *start = patch + Pixel(plan, run * RUN).in_patch(plan);
        real inputs[RUN][TERMS];
#pragma unroll
        for (int i = 0; i < RUN * TERMS; i++)
            inputs[i / TERMS][i % TERMS] = moved(start, columns[i % TERMS])[i / TERMS];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const Numbers<RUN> weight = own[pixels_size(plan, run) + r];
#pragma unroll
            for (int i = 0; i < RUN * TERMS; i++)
                sums[r][i % TERMS] = fma(weight.at[i / TERMS], inputs[i / TERMS][i % TERMS], sums[r][i % TERMS]);
        }
    }
}

/* `part` is where the block's first output and term go. The warps of a team add theirs in turn. */
template <int ROWS, int TERMS>
__device__ __forceinline__ void write_slopes(const Plan &plan, real *part, int64_t outputs, int terms,
                                             const real (&sums)[ROWS][TERMS]) {
    const int first_row = team_of_warp(plan) * ROWS;
    for (int turn = 0; turn < WARPS / plan.teams; turn++) {
#pragma unroll
        for (int i = 0; i < ROWS * TERMS; i++) {
            const int row = first_row + i / TERMS;
            const int term = i % TERMS * WARP + threadIdx.x % WARP;
            if (turn != place_in_team(plan) || row >= outputs || term >= terms)
                continue;
            real *slope = part + row * conv_terms(&plan.conv) + term;
            *slope = (turn > 0 ? *slope : 0) + sums[i / TERMS][i % TERMS];
        }
        __syncthreads();
    }
}

/* One stage's terms for one slab, summed over the tiles of part blockIdx.y. */
template <int ROWS, int TERMS>
__global__ void __launch_bounds__(THREADS, 2) sum_part(const __grid_constant__ Plan plan) {
    const ConvArgs &conv = plan.conv;
    const Tiling &tiling = plan.tiling;
    real *pixels = shared_memory->at;
    real *patch = pixels + pixels_size(plan, tiling.y.outputs * tiling.x.outputs);
    const Stage stage = stage_at(&conv, &tiling, blockIdx.x % tiling.stages);
    const int64_t group = blockIdx.x / tiling.stages / plan.slabs;
    const int64_t first_output = blockIdx.x / tiling.stages % plan.slabs * plan.slab;
    int columns[TERMS];
#pragma unroll
    for (int c = 0; c < TERMS; c++)
        columns[c] = tiling.offsets[lesser(c * WARP + threadIdx.x % WARP, stage.terms - 1)];

    real sums[ROWS][TERMS] = {};
    const gp_span tiles = tiles_of_part(&tiling, blockIdx.y, plan.parts);
    for (int64_t index = tiles.first; index < tiles.end; index++) {
        const Tile tile = tile_at(&conv, &tiling, group, index);
        copy_patch(plan, tile, stage, patch);
        copy_pixels(plan, tile, first_output, pixels);
        await_copies();
        add_slopes(plan, pixels, patch, columns, sums);
    }
    const int64_t row = (blockIdx.y * conv.groups + group) * conv.outputs + first_output;
    real *part = static_cast<real *>(conv.workspace) + row * conv_terms(&conv) + stage.term;
    write_slopes(plan, part, conv.outputs - first_output, stage.terms, sums);
}

/* A warp takes 8 weights, with 4 lanes for each. */
__global__ void add_parts(const real *sums, int64_t parts, int64_t weights, real *totals) {
    constexpr int WEIGHTS = 8;
    const int64_t weight = thread_index() / WARP * WEIGHTS + threadIdx.x % WEIGHTS;
    const int first = threadIdx.x % WARP / WEIGHTS;
    double sum = 0;
#pragma unroll 8
    for (int64_t part = first; part < (weight < weights ? parts : 0); part += WARP / WEIGHTS)
        sum += sums[part * weights + weight];
    sum = lanes_sum<WARP, WEIGHTS>(sum);
    if (first == 0 && weight < weights)
        totals[weight] = real(sum);
}

/* ---- Planning ---- */

int power_of_two_from(int64_t n, int most) {
    int power = 1;
    while (power < n && power < most)
        power *= 2;
    return power;
}

/* Few outputs get few rows and teams, and the warps take more pixels instead. */
Plan plan_slabs(const ConvArgs &conv) {
    Plan plan = {conv};
    plan.rows = conv.outputs > MOST_ROWS / 2 ? MOST_ROWS : conv.outputs > 1 ? 4 : 1;
    plan.teams = power_of_two_from(divide_up(conv.outputs, plan.rows), WARPS);
    plan.slab = plan.rows * plan.teams;
    plan.slabs = divide_up(conv.outputs, plan.slab);
    plan.channel_size = 1;
    for (const ConvAxis &axis : conv.axes)
        plan.channel_size *= axis.of_out.length;
    return plan;
}

/* A tile is a warp wide, unless the output is narrower or has too few rows. */
void plan_tiles(Plan &plan, int pixels, TilingLimits limits) {
    const int widest = int(greater(WARP, pixels / power_of_two_from(plan.conv.axes[CONV_Y].out, pixels)));
    limits.width = power_of_two_from(greater(plan.conv.axes[CONV_X].out, RUN), widest);
    limits.height = pixels / limits.width;
    limits.most_terms = MOST_TERMS;
    plan.width_bits = __builtin_ctz(limits.width);
    plan_tiling(&plan.tiling, &plan.conv, &limits);
    for (int &offset : plan.tiling.offsets)
        offset *= sizeof(real);
}

size_t shared_bytes(const Plan &plan, int besides_patch) {
    return (plan.tiling.planes * plan.tiling.plane_size + besides_patch) * sizeof(real);
}

/* A warp reads 32 terms in a row. With no stride or dilation, this puts them in 32 banks. */
void skew_patch(Tiling *tiling) {
    if (tiling->x.outputs >= WARP && tiling->y.taps > 1)
        tiling->pitch += wrapped32(tiling->x.taps - tiling->pitch, WARP);
    tiling->plane_size = patch_rows(tiling) * tiling->pitch;
    tiling->plane_size += wrapped32(tiling->y.taps * tiling->x.taps - tiling->plane_size, WARP);
}

/* Enough to fill the GPU once, or several times if a thread would otherwise add too many numbers in a row. */
int64_t choose_parts(const Plan &plan, int64_t blocks_of_part) {
    constexpr int LONGEST_SUM = 8192;
    const int resident = plan.rows == MOST_ROWS ? 2 : 4;
    const int64_t wave = greater(resident * MULTIPROCESSORS / blocks_of_part, 1);
    const int64_t waves = divide_up(conv_pixels(&plan.conv), wave * LONGEST_SUM * (WARPS / plan.teams));
    return lesser(wave * waves, lesser(plan.tiling.tiles, conv_most_parts(&plan.conv)));
}

using Kernel = void (*)(Plan);

template <int ROWS>
Kernel sum_part_for(int terms) {
    static_assert(MOST_TERMS == 9 * WARP);
    if (terms <= 3 * WARP)
        return terms <= WARP ? sum_part<ROWS, 1> : sum_part<ROWS, 3>;
    return terms <= 5 * WARP ? sum_part<ROWS, 5> : sum_part<ROWS, 9>;
}

} // namespace

CUDA_KERNEL(conv_correlate, ConvArgs) {
    Plan plan = plan_slabs(*args);
    plan_tiles(plan, THREADS / plan.teams * PIXELS, {0, 0, 0, ROOM, plan.slab, nullptr});
    arrange_weights(stream, plan);
    const Kernel kernel = plan.rows == MOST_ROWS ? correlate<MOST_ROWS> : plan.rows == 4 ? correlate<4> : correlate<1>;
    const dim3 blocks(unsigned(args->groups * plan.slabs * plan.tiling.tiles));
    kernel<<<blocks, THREADS, shared_bytes(plan, plan.tiling.terms * plan.slab), cuda_stream(stream)>>>(plan);
}

CUDA_KERNEL(conv_weight_gradient, ConvArgs) {
    Plan plan = plan_slabs(*args);
    const int pixels = power_of_two_from(conv_pixels(args) / args->batch / args->axes[CONV_Z].out, 1 << 20);
    const int tile_size = clamped(pixels, 2 * WARP, lesser(4 * 64 * MOST_ROWS / plan.slab, 64 * MOST_ROWS));
    plan_tiles(plan, tile_size, {0, 0, 0, ROOM - pixels_size(plan, tile_size), 0, skew_patch});
    const int64_t blocks_of_part = args->groups * plan.slabs * plan.tiling.stages;
    plan.parts = choose_parts(plan, blocks_of_part);
    const int terms = plan.tiling.terms;
    const Kernel kernel = plan.rows == MOST_ROWS ? sum_part_for<MOST_ROWS>(terms)
                          : plan.rows == 4       ? sum_part_for<4>(terms)
                                                 : sum_part_for<1>(terms);
    const dim3 blocks(unsigned(blocks_of_part), unsigned(plan.parts));
    kernel<<<blocks, THREADS, shared_bytes(plan, pixels_size(plan, tile_size)), cuda_stream(stream)>>>(plan);
    const int64_t weights = conv_weights(args);
    add_parts<<<unsigned(divide_up(4 * weights, BLOCK)), BLOCK, 0, cuda_stream(stream)>>>(
        static_cast<const real *>(args->workspace), plan.parts, weights, static_cast<real *>(args->weight));
}
