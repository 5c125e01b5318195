/* A block makes a tile of the fine grid's spectra: some rows, and the aliases of eight frequencies of the centre grid.
 * Each warp mixes one centre row into its registers, and adds its taps to the tile in shared memory. */
#include "sphere/mix_filter.h"

#if REAL_BITS == 32
#include "sphere/warp_planes.cuh"

namespace {

struct Tiles {
    int rows, aliases; /* of each */
    int down, across;
};

/* Shared memory holds the warps' filters [BLOCK_WARPS, 2, aliases], the tile [rows, aliases, depth, WARP], and the
 * weight. */
struct TileMemory {
    int sums, weight, bytes; /* offsets */

    TileMemory(const Channels &channels, int rows, int aliases)
        : sums(BLOCK_WARPS * 2 * aliases * int(sizeof(WarpFilters))),
          weight(sums + rows * aliases * channels.depth * WARP * int(sizeof(Complex))),
          bytes(weight + chunk_words(channels) * int(sizeof(uint32_t))) {}
};

template <int DEPTH>
struct Tile {
    static constexpr int FRAGMENTS = fragments_of(DEPTH);
    using Mixed = Complex[MOST_EIGHTS][2];
    using Held = float[FRAGMENTS][4];

    const MixFilterArgs &args;
    const Channels &channels;
    const TileMemory &memory;
    int aliases, member, group, chunk;
    Reach rows;
    int first_frequency;

    const BandArgs &band = args.band;
    int frequency = min(first_frequency + int(threadIdx.x / 4), int(frequencies(band.filters.centre)) - 1);
    Complex *sums = in_block<Complex>(memory.sums) + threadIdx.x; /* mirrored aliases are conjugated */

    /* Negative if it is mirrored. */
    __device__ int fine_frequency(int centre_frequency, int alias) const {
        const int whole = centre_frequency + alias * int(band.filters.centre.columns),
                  length = int(band.filters.fine.columns);
        return 2 * whole > length ? whole - length : whole;
    }

    __device__ Reach within_tile(int centre_row) const {
        const int32_t *ends = band.filters.reach + 2 * centre_row;
        return {max(ends[0], rows.first), min(ends[1], rows.end)};
    }

    __device__ __forceinline__ void load_mixed(int row, Mixed &x) const {
        const MixArgs &mix = args.mixing;
        const int first = threadIdx.x % 4 * 2;
        const Complex *from = reinterpret_cast<const Complex *>(plane_at(&mix, mix.right, member, group, first)) +
                              ((row - int(band.first_row)) * int(frequencies(band.filters.centre)) + frequency);
        for (int n = 0; n < MOST_EIGHTS; n++)
            for (int i = 0; i < 2; i++)
                x[n][i] = first + 8 * n + i < channels.mixed ? from[(8 * n + i) * (mix.right.pitch / 2)] : Complex{};
    }

    /* The cross terms come first, as tensor cores round each sum towards zero. */
    __device__ __forceinline__ void mix(const Mixed &x, Held &planes) const {
        const auto add_terms = [&](auto add) {
#pragma unroll
            for (int n = 0; n < MOST_EIGHTS && n < channels.eights; n++) {
                const Left left(x[n][0].re, x[n][0].im, x[n][1].re, x[n][1].im);
#pragma unroll
                for (int j = 0; j < FRAGMENTS; j++)
                    add(planes[j], left, staged_fragment(in_block<uint32_t>(memory.weight), n * FRAGMENTS + j));
            }
        };
        add_terms([](float(&c)[4], const Left &a, const Right &b) { add_cross_terms(c, a, b); });
        add_terms([](float(&c)[4], const Left &a, const Right &b) { add_high_terms(c, a, b); });
    }

    __device__ __forceinline__ void add_tap(const Held &planes, const WarpFilters &filters, float sign,
                                            Complex *to) const {
        Complex sum[DEPTH];
        for (int p = 0; p < DEPTH; p++)
            sum[p] = to[p * WARP];
        filters.each(sign, [&](int k, Complex filter) {
            for (int p = 0; p < DEPTH; p++) {
                const int plane = p * WARP_KERNELS + k;
                add_product(sum[p], filter, {planes[plane / 2][plane % 2], planes[plane / 2][2 + plane % 2]});
            }
        });
        for (int p = 0; p < DEPTH; p++)
            to[p * WARP] = sum[p];
    }

    __device__ WarpFilters &filters_of(int step, int alias) const {
        return in_block<WarpFilters>(0)[(2 * threadIdx.y + step % 2) * aliases + alias];
    }

    __device__ __forceinline__ void fetch_filters(int step, int pair) const {
        const int copied = min(first_frequency + CopyingLane().g, int(frequencies(band.filters.centre)) - 1);
#pragma unroll 1
        for (int alias = 0; alias < aliases && pair >= 0; alias++)
            filters_of(step, alias)
                .fetch(band.filters, filter_place(band.filters, pair, abs(fine_frequency(copied, alias))), true);
        commit_copies();
    }

    /* Warp w takes fine row i at step (i + w) mod steps. No fine row meets more than `steps` successive warps, so they
     * come to it one at a time. */
    __device__ __forceinline__ void add_rows(Reach centre_rows, int most_met) const {
        const int row = centre_rows.first + threadIdx.y;
        Mixed x;
        load_mixed(min(row, centre_rows.end - 1), x);
        const Reach other = within_tile(min(centre_rows.first + int(threadIdx.x), centre_rows.end - 1));
        const int steps = max(warp_max(other.end - other.first), most_met);
        const Reach reach = row < centre_rows.end ? within_tile(row) : Reach{};
        const auto after = [&](int i) { return i + 1 < reach.first + steps ? i + 1 : reach.first; };
        const int32_t *pairs = band.filters.pairs + row * band.filters.fine.rows;
        const auto pair_of = [&](int i) { return i < reach.end ? pairs[i] : -1; };
        int i = reach.first + (steps - (reach.first + threadIdx.y) % steps) % steps;
        int pair = pair_of(i), next_pair = pair_of(after(i));

        __syncwarp();
        fetch_filters(0, pair);
        Held planes = {};
        if (reach.first < reach.end)
            mix(x, planes);
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            const int later_pair = pair_of(after(after(i)));
            await_copies<0>();
            __syncthreads();
            fetch_filters(step + 1, step + 1 < steps ? next_pair : -1);
#pragma unroll 1
            for (int alias = 0; alias < aliases && pair >= 0; alias++)
                add_tap(planes, filters_of(step, alias), fine_frequency(frequency, alias) < 0 ? -1 : 1,
                        sums + ((i - rows.first) * aliases + alias) * (DEPTH * WARP));
            i = after(i);
            pair = next_pair;
            next_pair = later_pair;
        }
    }

    /* A line is a row's alias. It also does what finish_edges
     * would, and clears the tile. An edge's mirrored aliases repeat its others. */
    __device__ __forceinline__ void store_line(int line) const {
        const Rings centre = band.filters.centre, fine = band.filters.fine;
        const auto [g, t] = CopyingLane();
        const int row = rows.first + line / aliases;
        const int signed_target = fine_frequency(first_frequency + g, line % aliases), target = abs(signed_target);
        const bool repeats = signed_target < 0 && is_edge(centre, first_frequency + g);
        const int channel = (4 * chunk + t) * DEPTH, width = int(frequencies(fine)), pitch = int(fine.rows) * width;
        const int depth = first_frequency + g < frequencies(centre) && !repeats ? channels.filtered - channel : 0;
        const int plane = (member * int(args.mixing.groups) + group) * channels.filtered + channel;
        Complex *to = static_cast<Complex *>(band.plain) + (plane * pitch + row * width + target);
        Complex *from = in_block<Complex>(memory.sums) + (line * DEPTH * WARP + 4 * g + t), z[DEPTH];
        const bool edge = is_edge(fine, target);
        for (int p = 0; p < DEPTH; p++) {
            z[p] = {from[p * WARP].re, edge ? 0 : from[p * WARP].im * (signed_target < 0 ? -1 : 1)};
            from[p * WARP] = {};
        }
        if (band.rows < centre.rows && !starts_in_part(&band, band_reach(&band, row))) {
            for (int p = 0; p < DEPTH; p++)
                if (p < depth)
                    z[p] = {z[p].re + to[p * pitch].re, z[p].im + to[p * pitch].im};
        } else if (args.edges.means && target == 0) {
            for (int p = 0; p < DEPTH; p++)
                if (p < depth)
                    z[p].re += static_cast<const float *>(args.edges.means)[group * channels.filtered + channel + p];
        }
        for (int p = 0; p < DEPTH; p++, to += pitch)
            if (p < depth)
                *to = z[p];
    }

    __device__ __forceinline__ void make() const {
        Reach joint = {INT32_MAX, 0};
        int most_met = 0;
#pragma unroll 1
        for (int row = rows.first + threadIdx.x; row < rows.end; row += WARP) {
            const Reach part = within_part(&band, band_reach(&band, row));
            if (part.first < part.end)
                joint = {min(joint.first, part.first), max(joint.end, part.end)};
            most_met = max(most_met, part.end - part.first);
        }
        joint = {-warp_max(-joint.first), warp_max(joint.end)};
        most_met = min(warp_max(most_met), BLOCK_WARPS);
#pragma unroll 1
        for (int first = joint.first; first < joint.end; first += BLOCK_WARPS)
            add_rows({first, min(first + BLOCK_WARPS, joint.end)}, most_met);
        __syncthreads();
#pragma unroll 1
        for (int line = threadIdx.y; line < (rows.end - rows.first) * aliases; line += BLOCK_WARPS)
            store_line(line);
    }
};

/* Blocks count [shares, groups, chunks], and their tiles [down, batch, across]. */
template <int DEPTH>
__global__ void __launch_bounds__(WARP *BLOCK_WARPS, 1)
    spread_from_warps(const __grid_constant__ MixFilterArgs args, const __grid_constant__ Channels channels,
                      Tiles tiles, const __grid_constant__ TileMemory memory) {
    const int kinds = int(args.mixing.groups) * channels.chunks, batch = int(args.mixing.batch);
    const int group = blockIdx.x % kinds / channels.chunks, chunk = blockIdx.x % channels.chunks;
    stage_weight<DEPTH, true>(args.weight, channels, group, chunk, in_block<uint32_t>(memory.weight));
    for (int line = threadIdx.y; line < tiles.rows * tiles.aliases * DEPTH; line += BLOCK_WARPS)
        in_block<Complex>(memory.sums)[line * WARP + threadIdx.x] = {};
    __syncthreads();
    for (int number = blockIdx.x / kinds; number < tiles.down * batch * tiles.across; number += gridDim.x / kinds) {
        const int first_row = number / tiles.across / batch * tiles.rows;
        const Reach rows = {first_row, min(first_row + tiles.rows, int(args.band.filters.fine.rows))};
        const int frequency = number % tiles.across * WARP_FREQUENCIES;
        const Tile<DEPTH> tile = {args,  channels, memory, tiles.aliases, number / tiles.across % batch,
                                  group, chunk,    rows,   frequency};
        tile.make();
    }
}

/* A tile is as tall as the fewest turns of the block's warps can cover, without mixing most rows twice. It has no rows
 * if none suits. */
Tiles choose_tiles(const Filters &filters) {
    constexpr int MOST_TURNS = 3, MOST_ROWS = 1024;
    const int64_t taps = divide_up(filters.pair_count, filters.centre.rows);
    for (int turns = 1; turns <= MOST_TURNS; turns++) {
        const int64_t span =
            (2 * turns * BLOCK_WARPS * filters.fine.rows + filters.centre.rows) / (2 * filters.centre.rows);
        const int64_t rows = lesser(span - taps + 1, MOST_ROWS);
        if (2 * rows >= span && rows > 0)
            return {int(lesser(rows, filters.fine.rows)), int(filters.fine.columns / filters.centre.columns),
                    int(divide_up(filters.fine.rows, rows)),
                    int(divide_up(frequencies(filters.centre), WARP_FREQUENCIES))};
    }
    return {};
}

/* False, having done nothing, if warps do not suit. */
bool run_in_warps(const gp_stream *stream, const MixFilterArgs &args) {
    const Channels channels = channels_of(&args.weight);
    if (!args.band.to_fine || !suits_warps(&args.band, channels))
        return false;
    const auto kernel = channels.depth == 4   ? spread_from_warps<4>
                        : channels.depth == 5 ? spread_from_warps<5>
                                              : spread_from_warps<6>;
    const Tiles tiles = choose_tiles(args.band.filters);
    const TileMemory memory(channels, tiles.rows, tiles.aliases);
    if (tiles.rows == 0 || memory.bytes > gp_shared_memory_limit(stream) || !has_tensor_cores(kernel))
        return false;
    const int64_t kinds = args.mixing.groups * channels.chunks;
    const unsigned blocks = unsigned(kinds * blocks_for_each(kinds, args.mixing.batch * tiles.down * tiles.across));
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(gp_shared_memory_limit(stream)));
    kernel<<<blocks, dim3(WARP, BLOCK_WARPS), memory.bytes, cuda_stream(stream)>>>(args, channels, tiles, memory);
    return true;
}

} // namespace

CUDA_KERNEL(mix_and_filter, MixFilterArgs) {
    if (!run_in_warps(stream, *args))
        mix_and_filter_in_turn(stream, GP_FLOAT32, args);
}
#else
CUDA_KERNEL(mix_and_filter, MixFilterArgs) {
    mix_and_filter_in_turn(stream, GP_FLOAT64, args);
}
#endif
