/* The tuned float32 projector. It is bound by shared-memory bandwidth, so a thread follows a bundle of eight adjacent
 * rays through eight slices: between them they touch 10 to 12 voxels of a line, not 16. */
#ifndef KERNELS_PROJECT_BUNDLES_CUH
#define KERNELS_PROJECT_BUNDLES_CUH

#include "tomo/backproject_tiles.cuh"
#include "tomo/project_fans.cuh"

#include <type_traits>

namespace bundles {

constexpr int RAYS = 8, THREADS = MOST_VIEWS * WARP;
constexpr int AHEAD = 3;                                    /* voxels that are on their way to registers */
constexpr int HALVES = 2;                                   /* a thread has a quad in each half of a voxel's slices */
constexpr int TEAM = QUADS / HALVES, BUNDLES = WARP / TEAM; /* threads that share a bundle; and a beam's bundles */

/* A block transposes 32 slices x 128 cells of the bordered plane. */
static __global__ void __launch_bounds__(BLOCK) pack(Pass pass, int cells, int runs) {
    constexpr int RUN = 128;
    __shared__ float tile[BUNDLE_LANES][RUN + 1];
    const int64_t group = blockIdx.x / runs;
    const int first = blockIdx.x % runs * RUN, row = int(pass.p.width) + 2 * BUNDLE_BORDER;
    const int offset = threadIdx.x % RUN, i = (first + offset) / row, j = (first + offset) % row;
#pragma unroll
    for (int l = 0; l < BUNDLE_LANES; l += BLOCK / RUN) {
        const int lane = l + threadIdx.x / RUN;
        tile[lane][offset] = volume_entry(&pass.p, group * BUNDLE_LANES + lane, i - BUNDLE_BORDER, j - BUNDLE_BORDER);
    }
    __syncthreads();
    float4 *out = reinterpret_cast<float4 *>(pass.packed) + (group * cells + first) * QUADS;
#pragma unroll
    for (int k = threadIdx.x; k < RUN * QUADS; k += BLOCK) {
        const int cell = k / QUADS, l = k % QUADS * 4;
        if (first + cell < cells)
            out[k] = make_float4(tile[l][cell], tile[l + 1][cell], tile[l + 2][cell], tile[l + 3][cell]);
    }
}

struct Bundle {
    int64_t start, slope; /* of the first ray */
    float excess;         /* of the voxels between rays, over 1 */
    int kind;             /* of that spacing */
    float4 sums[HALVES][RAYS];
};

/* The first of a chunk's lines on which a bundle has passed `voxel`, in the way that it moves; or their count. */
static __device__ __forceinline__ int line_past(const Bundle &b, Range chunk, int voxel) {
    int line = 0;
#pragma unroll 1
    for (int step = CHUNK; step > 0; step /= 2) {
        const bool above = int((b.start + (chunk.first + line + step - 1) * b.slope) >> 32) >= voxel;
        line += line + step <= chunk.count && above == (b.slope < 0) ? step : 0;
    }
    return line;
}

/* The spacings, from 1 to sqrt(2), at which the whole part of some ray's distance from the first changes. */
struct Spacing {
    int voxels, rays;
};
constexpr int SPACINGS = 8;

static __host__ __device__ constexpr Spacing least_spacing(int kind) {
    constexpr Spacing LEAST[SPACINGS] = {{1, 1}, {8, 7}, {7, 6}, {6, 5}, {5, 4}, {9, 7}, {4, 3}, {7, 5}};
    return LEAST[kind];
}

/* A thread's two quads of a voxel. Neighbouring bundles take them in opposite orders, so as not to meet in a bank. */
struct Voxel {
    float4 halves[HALVES];
};

/* Addresses in shared memory are taken as numbers, whose bits a thread can flip. */
static __device__ __forceinline__ Voxel load_voxel(unsigned address, int offset) {
    Voxel voxel;
    for (int half = 0; half < HALVES; half++)
        voxel.halves[half] = static_cast<const float4 *>(
            __cvta_shared_to_generic(address ^ half * VOXEL_BYTES / HALVES))[offset * QUADS];
    return voxel;
}

/* Within one kind of spacing, the first ray can touch only two voxels of a line, and each of the others three known
 * ones. Voxels are loaded AHEAD of their use, from one line into the next. */
template <int KIND>
static __device__ __forceinline__ void cross_lines(const Shared &shared, Bundle &b, int64_t position, int line,
                                                   int end) {
    constexpr Spacing LEAST = least_spacing(KIND);
    constexpr int VOXELS = (RAYS - 1) * LEAST.voxels / LEAST.rays + 3;
    unsigned own = unsigned(__cvta_generic_to_shared(stages + threadIdx.x % QUADS));
    unsigned idle = unsigned(__cvta_generic_to_shared(&shared)); /* for the loads after the last line */
    asm volatile("" : "+r"(own), "+r"(idle));                    /* not to be worked out again on each line */
    unsigned address = own + (shared.origins[line] + int(position >> 32)) * VOXEL_BYTES;
    Voxel voxels[VOXELS + AHEAD];
#pragma unroll
    for (int v = 0; v < AHEAD; v++)
        voxels[v] = load_voxel(address, v);
#pragma unroll 1
    do {
        const float before = __uint_as_float(0x3f800000U | unsigned(position) >> 9) - 2;
        position += b.slope;
        line++;
        const unsigned next = line < end ? own + (shared.origins[line] + int(position >> 32)) * VOXEL_BYTES : idle;
#pragma unroll
        for (int v = 0; v < VOXELS; v++) {
            voxels[v + AHEAD] =
                v + AHEAD < VOXELS ? load_voxel(address, v + AHEAD) : load_voxel(next, v + AHEAD - VOXELS);
#pragma unroll
            for (int k = 0; k < RAYS; k++) {
                const int first = k * LEAST.voxels / LEAST.rays, tap = v - first;
                if (tap < 0 || tap > (k ? 2 : 1))
                    continue;
                const float at = k ? fmaf(float(k), b.excess, before - float(first - k)) : before; /* from tap 1 */
                const float weight = tap == 1 ? 1 - fabsf(at) : __saturatef(tap ? at : -at);
                for (int half = 0; half < HALVES; half++)
                    tiles::add_scaled(b.sums[half][k], weight, voxels[v].halves[half]);
            }
        }
#pragma unroll
        for (int v = 0; v < AHEAD; v++)
            voxels[v] = voxels[VOXELS + v];
        address = next;
    } while (line < end);
}

/* Calls body(std::integral_constant<int, value>()), for a value in [FIRST, END). */
template <int FIRST, int END, class Body>
static __device__ __forceinline__ void with_constant(int value, Body body) {
    if constexpr (END - FIRST == 1)
        body(std::integral_constant<int, FIRST>());
    else if (value < (FIRST + END) / 2)
        with_constant<FIRST, (FIRST + END) / 2>(value, body);
    else
        with_constant<(FIRST + END) / 2, END>(value, body);
}

/* The whole block stages the windows, and the bundles for which they were found cross those lines that they touch. */
static __device__ __forceinline__ void sweep(Shared &shared, Range chunk, int capacity, bool crosses, Bundle &b) {
    int end = stage_lines(shared, chunk, 0, 0, capacity);
    const int near = line_past(b, chunk, -BUNDLE_BORDER), far = line_past(b, chunk, shared.lines.length);
    const int enters = min(near, far), leaves = crosses ? max(near, far) : 0;
    for (int line = 0, stage = 0; line < chunk.count; stage = capacity - stage) {
        __pipeline_wait_prior(0);
        __syncthreads();
        const int from = max(line, enters), to = min(end, leaves);
        line = end;
        end = stage_lines(shared, chunk, end, capacity - stage, capacity);
        if (from < to)
            with_constant<0, SPACINGS>(b.kind, [&](auto kind) {
                cross_lines<kind.value>(shared, b, b.start + (chunk.first + from) * b.slope, from, to);
            });
    }
    __syncthreads();
}

static __device__ __forceinline__ void store_bundle(const Pass &pass, const Bundle &b, int64_t group, int a, int u,
                                                    bool reversed) {
#pragma unroll
    for (int i = 0; i < 4 * HALVES; i++) {
        const int64_t z = group * BUNDLE_LANES + (threadIdx.x % QUADS ^ i / 4 * TEAM) * 4 + i % 4;
        if (z >= pass.p.slices)
            continue;
        float *first = pass.unshifted + (a * pass.p.slices + z) * pass.p.detector + u, row[RAYS];
#pragma unroll
        for (int k = 0; k < RAYS; k++) {
            const float sum =
                reversed ? tiles::lane_of(b.sums[i / 4][RAYS - 1 - k], i % 4) : tiles::lane_of(b.sums[i / 4][k], i % 4);
            row[k] = sum * (1 + b.excess);
        }
        const bool whole = u + RAYS <= pass.p.detector && uintptr_t(first) % sizeof(float4) == 0;
#pragma unroll
        for (int k = 0; k < RAYS; k++) {
            if (whole && k % 4 == 0)
                *reinterpret_cast<float4 *>(first + k) = {row[k], row[k + 1], row[k + 2], row[k + 3]};
            if (!whole && u + k < pass.p.detector)
                first[k] = row[k];
        }
    }
}

/* A view's bundles are numbered as they lie along a line, which may be against the detector. Warps take them in an
 * order that brings a fan's beams together, wherever each view has its axis. */
static __device__ __forceinline__ int first_bundle(const Pass &pass, const View &view, bool reversed, int across) {
    const double axis = view.origin + ((pass.p.height - 1) * view.per_row + (pass.p.width - 1) * view.per_column) / 2;
    const int aside = int(rint((axis - double(pass.p.detector) / 2) / (BUNDLES * RAYS))) % across;
    return (blockIdx.x % across + across + (reversed ? -aside : aside)) % across * BUNDLES;
}

static __global__ void __launch_bounds__(THREADS, 1) project(Pass pass, int across, int fans, int capacity) {
    __shared__ Shared shared;
    const Range fan = fan_at(pass, blockIdx.x / across % fans);
    if (fan.count == 0)
        return;
    const int64_t group = blockIdx.x / across / fans;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int a = pass.order[fan.first + min(warp, fan.count - 1)];
    const View &view = pass.views[a];
    const bool reversed = (is_steep(&view) ? view.per_column : view.per_row) < 0;
    const int last = int(pass.p.detector - 1) / RAYS, index = first_bundle(pass, view, reversed, across) + lane / TEAM;
    const int u = RAYS * (reversed ? last - index : index);
    const Ray ray = make_ray(&pass, &view, u + (reversed ? RAYS - 1 : 0));
    const double spacing = 1 / fabs(ray.pitch);
    Bundle b = {llrint(ray.start * 0x1p32), llrint(ray.slope * 0x1p32), float(spacing - 1)};
#pragma unroll
    for (int next = 1; next < SPACINGS; next++)
        b.kind += spacing * least_spacing(next).rays >= least_spacing(next).voxels;
    Beam &beam = shared.beams[warp];
    if (lane == 0) {
        beam.first = b.start;
        beam.slope = b.slope;
    }
    if (lane % TEAM == 0 && index <= last && (index == last || lane == WARP - TEAM))
        beam.last = b.start;
    if (threadIdx.x == 0)
        shared.lines = {reinterpret_cast<const float4 *>(pass.packed) +
                            (group * ray.group_stride + ray.first_voxel) * QUADS,
                        int(ray.length), int(ray.line_stride) * QUADS, int(ray.voxel_stride) * QUADS};
    __syncthreads();

    for (Range chunk = {}; chunk.first < int(ray.lines); chunk.first += CHUNK) {
        chunk.count = min(CHUNK, int(ray.lines) - chunk.first);
        /* Views that diverge too far take turns. A single one always fits. */
        for (Range beams = {0, fan.count}; beams.first < fan.count; beams.first += beams.count) {
            beams.count = min(beams.count, fan.count - beams.first);
            while (!find_windows(shared, beams, chunk, capacity))
                beams.count /= 2;
            sweep(shared, chunk, capacity, unsigned(warp - beams.first) < unsigned(beams.count) && index <= last, b);
        }
    }
    if (warp < fan.count && index <= last)
        store_bundle(pass, b, group, a, u, reversed);
}

} // namespace bundles

static void project_bundles(const gp_stream *stream, const Pass &pass) {
    using namespace bundles;
    int cells = int((pass.p.height + 2 * BUNDLE_BORDER) * (pass.p.width + 2 * BUNDLE_BORDER));
    int runs = int(divide_up(cells, 128));
    pack<<<unsigned(pass.layout.groups * runs), BLOCK, 0, cuda_stream(stream)>>>(pass, cells, runs);
    order_views<<<unsigned(pass.p.views), WARP, 0, cuda_stream(stream)>>>(pass);
    const int room = int(gp_shared_memory_limit(stream) - round_up(sizeof(Shared), 1024));
    const int capacity = room / (2 * VOXEL_BYTES), bytes = 2 * capacity * VOXEL_BYTES;
    int across = int(divide_up(pass.p.detector, BUNDLES * RAYS));
    int fans = int(divide_up(pass.p.views - 1, MOST_VIEWS)) + 1;
    int64_t blocks = pass.layout.groups * across * fans;
    cudaFuncSetAttribute(bundles::project, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    bundles::project<<<unsigned(blocks), THREADS, bytes, cuda_stream(stream)>>>(pass, across, fans, capacity);
}

#endif
