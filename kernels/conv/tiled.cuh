/* Any layer, from patches in shared memory.
 *
 * A block takes a tile and a slab of outputs. Its warps form teams, each with ROWS of the outputs, and the warps of a
 * team share out the pixels. A thread keeps a register for each of ROWS outputs and each of several columns: pixels in
 * the correlation, and terms in the weight's gradient. A block waits for its copies while the others on its
 * multiprocessor compute. */
#ifndef KERNELS_CONV_TILED_CUH
#define KERNELS_CONV_TILED_CUH

#include "conv/block.cuh"

namespace {
namespace tiled {

constexpr int MOST_ROWS = 64 / sizeof(real);
constexpr int MOST_PIXELS = 8, FEW_PIXELS = 2;  /* of a thread, in the correlation */
constexpr int ROOM = (44 << 10) / sizeof(real); /* with the table of planes, within what every GPU gives a block */

struct Plan {
    ConvArgs conv;
    ConvArgs sums;         /* where a correlation writes: `conv`, or its parts as further members of a dense batch */
    Tiling tiling;         /* with its offsets in bytes */
    int rows, teams, slab; /* outputs of a thread; slab = rows teams */
    int width_bits;        /* a tile's sides are powers of 2 */
    int64_t slabs, parts;
    int64_t stages_of_part; /* in the correlation */
    int64_t channel_size;   /* of what is written or read as `out` */
};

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

/* ---- The correlation ---- */

/* The workspace becomes [groups, slabs, terms, slab]. The last slab is filled up with its last output. Finding a term
 * takes some work, so a thread does it for a team's outputs. */
template <int ROWS>
void arrange_weights(const gp_stream *stream, const Plan &plan) {
    const ConvArgs conv = plan.conv;
    const int64_t teams = plan.teams, slabs = plan.slabs, terms = conv_terms(&conv), taps = conv_taps(&conv);
    const int64_t step = conv_weight_place(&conv, 0, 1, 0, 0) - conv_weight_place(&conv, 0, 0, 0, 0);
    for_each(stream, conv.groups * slabs * teams * terms, [=] __device__(int64_t i) {
        let_next_kernel_start();
        const int64_t term = i % terms, team = i / terms % teams, slab = i / terms / teams;
        const int64_t first_output = (slab % slabs * teams + team) * ROWS;
        const real *weight = static_cast<const real *>(conv.weight) +
                             conv_weight_place(&conv, slab / slabs, 0, term / taps, term % taps);
        Numbers<ROWS> own;
        for (int r = 0; r < ROWS; r++)
            own.at[r] = weight[lesser(first_output + r, conv.outputs - 1) * step];
        static_cast<Numbers<ROWS> *>(conv.workspace)[(slab * terms + term) * teams + team] = own;
    });
}

template <int ROWS>
__device__ __forceinline__ void copy_weights(real *to, const real *from, int count) {
    constexpr int PIECE = alignof(Numbers<ROWS>) / sizeof(real);
    for (int i = threadIdx.x * PIECE; i < count; i += THREADS * PIECE)
        __pipeline_memcpy_async(to + i, from + i, PIECE * sizeof(real));
}

template <int PIXELS>
__device__ __forceinline__ Pixel pixel_of_thread(const Plan &plan, int column) {
    return Pixel(plan, (place_in_team(plan) * PIXELS + column) * WARP + threadIdx.x % WARP);
}

template <int ROWS, int PIXELS>
__device__ __forceinline__ void write_pixels(const Plan &plan, const Tile &tile, int64_t first_output,
                                             const real (&sums)[ROWS][PIXELS]) {
    const ConvArgs &conv = plan.sums;
    const int rows = int(lesser(ROWS, conv.outputs - first_output));
    real biases[ROWS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (conv.bias && r < rows)
            biases[r] = static_cast<const real *>(conv.bias)[tile.group * conv.outputs + first_output + r];
#pragma unroll
    for (int c = 0; c < PIXELS; c++) {
        const Pixel pixel = pixel_of_thread<PIXELS>(plan, c);
        if (!pixel.is_output(plan, tile))
            continue;
        const int64_t place = output_place(&conv, &tile, first_output, pixel.y, pixel.x);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            if (r < rows)
                static_cast<real *>(conv.out)[place + r * plan.channel_size] = sums[r][c] + biases[r];
    }
}

/* Sums the stages of part blockIdx.y. */
template <int ROWS, int PIXELS>
__global__ void __launch_bounds__(THREADS, 2) correlate(const __grid_constant__ Plan plan) {
    const Tiling &tiling = plan.tiling;
    real *weights = shared_memory->at; /* [terms, slab] */
    real *patch = weights + tiling.terms * plan.slab;
    const int64_t slab = blockIdx.x / tiling.tiles; /* among those of all groups */
    Tile tile = tile_at(&plan.conv, &tiling, slab / plan.slabs, blockIdx.x % tiling.tiles);
    const real *arranged = static_cast<const real *>(plan.conv.workspace) + slab * conv_terms(&plan.conv) * plan.slab;
    const real *columns[PIXELS];
#pragma unroll
    for (int c = 0; c < PIXELS; c++)
        columns[c] = patch + pixel_of_thread<PIXELS>(plan, c).in_patch(plan);

    await_last_kernel();
    real sums[ROWS][PIXELS] = {};
    const int64_t end = lesser((blockIdx.y + 1) * plan.stages_of_part, tiling.stages);
    for (int64_t index = blockIdx.y * plan.stages_of_part; index < end; index++) {
        const Stage stage = stage_at(&plan.conv, &tiling, index);
        copy_patch(plan, tile, stage, patch);
        copy_weights<ROWS>(weights, arranged + stage.term * plan.slab, stage.terms * plan.slab);
        await_copies();
        const Numbers<ROWS> *own = reinterpret_cast<const Numbers<ROWS> *>(weights) + team_of_warp(plan);
#pragma unroll(PIXELS == MOST_PIXELS ? 3 : 9)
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
    tile.member += blockIdx.y * plan.conv.batch;
    write_pixels(plan, tile, slab % plan.slabs * plan.slab + team_of_warp(plan) * ROWS, sums);
}

/* The outputs, with their bias, from the parts of their sums. Parts are few enough for 32-bit places. */
void add_outputs(const gp_stream *stream, const Plan &plan) {
    const ConvArgs conv = plan.conv;
    const real *sums = static_cast<const real *>(plan.sums.out);
    const unsigned parts = unsigned(plan.parts), results = unsigned(conv_results(&conv));
    for_each(stream, results, [=] __device__(unsigned i) {
        real sum = 0;
#pragma unroll 8
        for (unsigned part = 0; part < parts; part++)
            sum += sums[part * results + i];
        const unsigned depth = conv.axes[CONV_Z].out, height = conv.axes[CONV_Y].out, width = conv.axes[CONV_X].out;
        const unsigned line = i / width, image = line / height, channel = image / depth;
        const Tile pixel = {0, 0, image % depth, line % height, i % width};
        const real bias =
            conv.bias ? static_cast<const real *>(conv.bias)[channel % unsigned(conv.groups * conv.outputs)] : 0;
        static_cast<real *>(conv.out)[output_place(&conv, &pixel, channel, 0, 0)] = sum + bias;
    });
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

/* `part` is where the block's first output and term go. The warps of a team add theirs in turn, in shared memory. */
template <int ROWS, int TERMS>
__device__ __forceinline__ void write_slopes(const Plan &plan, real *part, int64_t outputs, int terms,
                                             real (&sums)[ROWS][TERMS]) {
    const int first_row = team_of_warp(plan) * ROWS, lane = threadIdx.x % WARP, last = WARPS / plan.teams - 1;
    real *passed = shared_memory->at + first_row * TERMS * WARP + lane;
    for (int turn = 0; turn < last; turn++) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ROWS * TERMS; i++)
            if (place_in_team(plan) == turn)
                passed[i * WARP] = sums[i / TERMS][i % TERMS];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ROWS * TERMS; i++)
            if (place_in_team(plan) == turn + 1)
                sums[i / TERMS][i % TERMS] += passed[i * WARP];
    }
    const int rows = place_in_team(plan) == last ? int(lesser(ROWS, outputs - first_row)) : 0;
    const int64_t pitch = conv_terms(&plan.conv);
#pragma unroll
    for (int i = 0; i < ROWS * TERMS; i++)
        if (i / TERMS < rows && i % TERMS * WARP + lane < terms)
            part[(first_row + i / TERMS) * pitch + lane + i % TERMS * WARP] = sums[i / TERMS][i % TERMS];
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

/* ---- Planning ---- */

int power_of_two_from(int64_t n, int most) {
    int power = 1;
    while (power < n && power < most)
        power *= 2;
    return power;
}

/* Few outputs get few rows and teams, and the warps take more pixels instead. */
Plan plan_slabs(const ConvArgs &conv) {
    Plan plan = {conv, conv};
    plan.rows = conv.outputs > MOST_ROWS / 2 ? MOST_ROWS : conv.outputs > 1 ? 4 : 1;
    plan.teams = power_of_two_from(divide_up(conv.outputs, plan.rows), WARPS);
    plan.slab = plan.rows * plan.teams;
    plan.slabs = divide_up(conv.outputs, plan.slab);
    plan.channel_size = 1;
    for (const ConvAxis &axis : conv.axes)
        plan.channel_size *= axis.of_out.length;
    return plan;
}

/* The pixels of all the tiles of an image. */
int64_t covered(const ConvArgs &conv, int pixels, int width) {
    return round_up(conv.axes[CONV_Y].out, pixels / width) * round_up(conv.axes[CONV_X].out, width);
}

/* A warp wide, unless the output is narrower, has too few rows, or is covered much more closely by half of that. */
int tile_width(const ConvArgs &conv, int pixels) {
    const int widest = int(greater(WARP, pixels / power_of_two_from(conv.axes[CONV_Y].out, pixels)));
    const int width = power_of_two_from(greater(conv.axes[CONV_X].out, RUN), widest);
    return width == WARP && 5 * covered(conv, pixels, width / 2) <= 4 * covered(conv, pixels, width) ? width / 2
                                                                                                     : width;
}

void plan_tiles(Plan &plan, int pixels, TilingLimits limits) {
    limits.width = tile_width(plan.conv, pixels);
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
    const int resident = plan.rows == MOST_ROWS ? 2 : 4;
    const int64_t wave = greater(resident * MULTIPROCESSORS / blocks_of_part, 1);
    const int64_t waves = divide_up(conv_pixels(&plan.conv), wave * LONGEST_SUM * (WARPS / plan.teams));
    return lesser(wave * waves, lesser(plan.tiling.tiles, conv_most_parts(&plan.conv)));
}

/* Of the busiest multiprocessor, if a thread takes `of_thread`. It needs two blocks, so that one computes while the
 * other waits. */
int64_t busiest_pixels(const Plan &plan, int of_thread) {
    const ConvArgs &conv = plan.conv;
    const int pixels = THREADS / plan.teams * of_thread;
    const int64_t tiles = conv.batch * conv.axes[CONV_Z].out * covered(conv, pixels, tile_width(conv, pixels)) / pixels;
    return greater(divide_up(conv.groups * plan.slabs * tiles, MULTIPROCESSORS), 2) * pixels;
}

/* Large tiles reuse the weights best, but may be too few to fill the GPU, or lie mostly outside the image. */
bool prefers_small_tiles(const Plan &plan) {
    return 7 * busiest_pixels(plan, FEW_PIXELS) < 4 * busiest_pixels(plan, MOST_PIXELS);
}

/* Divides a correlation's sums, if its blocks are still too few and the workspace has room. */
void divide_sums(Plan &plan, int64_t blocks) {
    const ConvArgs &conv = plan.conv;
    const int64_t parts = lesser(4 * MULTIPROCESSORS / blocks, conv.spare / conv_results(&conv));
    plan.stages_of_part = greater(divide_up(plan.tiling.stages, greater(parts, 1)), 1);
    plan.parts = greater(divide_up(plan.tiling.stages, plan.stages_of_part), 1);
    if (plan.parts == 1)
        return;
    plan.sums.out = static_cast<real *>(conv.workspace) + 2 * conv_weights(&conv);
    plan.sums.bias = nullptr;
    for (ConvAxis &axis : plan.sums.axes)
        axis.of_out = {0, 1, axis.out};
    plan.channel_size = conv_pixels(&conv) / conv.batch;
}

template <int ROWS>
void launch_slabs(const gp_stream *stream, Plan plan) {
    const bool small = prefers_small_tiles(plan);
    plan_tiles(plan, THREADS / plan.teams * (small ? FEW_PIXELS : MOST_PIXELS), {0, 0, 0, ROOM, plan.slab, nullptr});
    const int64_t blocks = plan.conv.groups * plan.slabs * plan.tiling.tiles;
    divide_sums(plan, blocks);
    arrange_weights<ROWS>(stream, plan);
    const dim3 grid(unsigned(blocks), unsigned(plan.parts));
    const size_t bytes = shared_bytes(plan, plan.tiling.terms * plan.slab);
    if (small)
        launch_early<correlate<ROWS, FEW_PIXELS>>(stream, grid, THREADS, bytes, plan);
    else
        launch_early<correlate<ROWS, MOST_PIXELS>>(stream, grid, THREADS, bytes, plan);
    if (plan.parts > 1)
        add_outputs(stream, plan);
}

template <int ROWS, int TERMS>
void launch_sum_part(const gp_stream *stream, const Plan &plan, int64_t blocks_of_part) {
    const size_t staged = shared_bytes(plan, pixels_size(plan, plan.tiling.y.outputs * plan.tiling.x.outputs));
    const size_t passed = plan.teams < WARPS ? plan.slab * TERMS * WARP * sizeof(real) : 0;
    const dim3 blocks(unsigned(blocks_of_part), unsigned(plan.parts));
    sum_part<ROWS, TERMS><<<blocks, THREADS, greater(staged, passed), cuda_stream(stream)>>>(plan);
}

template <int ROWS>
auto launcher_for(int terms) {
    static_assert(MOST_TERMS == 9 * WARP);
    if (terms <= 3 * WARP)
        return terms <= WARP ? launch_sum_part<ROWS, 1> : launch_sum_part<ROWS, 3>;
    return terms <= 5 * WARP ? launch_sum_part<ROWS, 5> : launch_sum_part<ROWS, 9>;
}

/* Leaves the weight's gradient in the workspace, in parts. Returns their number. */
int64_t launch_parts(const gp_stream *stream, const ConvArgs &conv) {
    Plan plan = plan_slabs(conv);
    const int pixels = power_of_two_from(conv_pixels(&conv) / conv.batch / conv.axes[CONV_Z].out, 1 << 20);
    const int tile_size = clamped(pixels, 2 * WARP, lesser(4 * 64 * MOST_ROWS / plan.slab, 64 * MOST_ROWS));
    plan_tiles(plan, tile_size, {0, 0, 0, ROOM - pixels_size(plan, tile_size), 0, skew_patch});
    const int64_t blocks_of_part = conv.groups * plan.slabs * plan.tiling.stages;
    plan.parts = choose_parts(plan, blocks_of_part);
    const int terms = plan.tiling.terms;
    const auto launch = plan.rows == MOST_ROWS ? launcher_for<MOST_ROWS>(terms)
                        : plan.rows == 4       ? launcher_for<4>(terms)
                                               : launcher_for<1>(terms);
    launch(stream, plan, blocks_of_part);
    return plan.parts;
}

void launch_correlation(const gp_stream *stream, const ConvArgs &conv) {
    const Plan plan = plan_slabs(conv);
    (plan.rows == MOST_ROWS ? launch_slabs<MOST_ROWS>
     : plan.rows == 4       ? launch_slabs<4>
                            : launch_slabs<1>)(stream, plan);
}

} // namespace tiled
} // namespace

#endif
