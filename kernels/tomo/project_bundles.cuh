/* The tuned float32 projector. It is bound by L1 bandwidth, so a thread follows a bundle of four adjacent rays:
 * between them they touch six voxels of a line (seven near the diagonals), not eight. Eight threads read the 32
 * slices of a voxel as one cache line. A block takes views of similar angle through the slice in step, so that
 * they find each other's voxels in L1. */
#ifndef KERNELS_PROJECT_BUNDLES_CUH
#define KERNELS_PROJECT_BUNDLES_CUH

#include "tomo/backproject_tiles.cuh"

namespace bundles {

constexpr int RAYS = 4;
constexpr int QUADS = BUNDLE_LANES / 4; /* threads that share a bundle */
constexpr int VIEWS = 8, BUNDLES = 4, THREADS = VIEWS * BUNDLES * QUADS;
constexpr int LINES_IN_STEP = 4;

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

/* One block a view: its rank is the number of views before it. */
static __global__ void order_views(Pass pass) {
    const int a = blockIdx.x;
    double before = 0;
    for (int b = threadIdx.x; b < pass.p.views; b += WARP)
        before += pass.views[b].turn < pass.views[a].turn || (pass.views[b].turn == pass.views[a].turn && b < a);
    before = lanes_sum<WARP>(before);
    if (threadIdx.x == 0)
        pass.order[int(before)] = a;
}

struct Bundle {
    const float4 *line;      /* voxel 0 of the current line */
    int64_t position, slope; /* of the first ray, in voxels, with 32 fractional bits */
    int line_stride, voxel_stride, length;
    float spacing; /* voxels between rays: 1 to sqrt(2) */
};

/* Ray k is at most k sqrt(2) + 1 past the first voxel, so it can touch only three known ones. */
template <int VOXELS>
static __device__ __forceinline__ void cross_line(Bundle &b, float4 (&sums)[RAYS]) {
    constexpr int first[RAYS] = {0, 1, 2, VOXELS - 3}, last[RAYS] = {1, 3, 4, VOXELS - 1};
    const int voxel = int(b.position >> 32);
    if (unsigned(voxel + BUNDLE_BORDER - 1) < unsigned(b.length + BUNDLE_BORDER - 1)) {
        const float fraction = __uint_as_float(0x3f800000U | unsigned(b.position) >> 9) - 1;
        const float4 *cell = b.line + int64_t(voxel) * b.voxel_stride;
        float4 values[VOXELS];
#pragma unroll
        for (int v = 0; v < VOXELS; v++)
            values[v] = __ldg(cell + v * b.voxel_stride);
#pragma unroll
        for (int k = 0; k < RAYS; k++) {
            const float at = fmaf(float(k), b.spacing, fraction - (first[k] + 1));
            const float below = __saturatef(-at), above = __saturatef(at);
            tiles::add_scaled(sums[k], below, values[first[k]]);
            tiles::add_scaled(sums[k], 1 - fabsf(at), values[first[k] + 1]);
            if (last[k] == first[k] + 2)
                tiles::add_scaled(sums[k], above, values[last[k]]);
        }
    }
    b.position += b.slope;
    b.line += b.line_stride;
}

static __global__ void __launch_bounds__(THREADS, 4) project(Pass pass, int across, int fans) {
    const int quad = threadIdx.x % QUADS, rank = blockIdx.x / across % fans * VIEWS + threadIdx.x / (QUADS * BUNDLES);
    const int u = (blockIdx.x % across * BUNDLES + threadIdx.x / QUADS % BUNDLES) * RAYS;
    const int64_t group = blockIdx.x / across / fans;
    const int a = pass.order[min(rank, int(pass.p.views) - 1)];
    const bool active = rank < pass.p.views && u < pass.p.detector;

    /* Rays are taken in the order in which they lie along a line, which may be against the detector's. */
    const Ray ray = make_ray(&pass, &pass.views[a], u);
    const bool reversed = ray.pitch < 0;
    const int lines = active ? int(ray.lines) : 0;
    Bundle b;
    b.line =
        reinterpret_cast<const float4 *>(pass.packed) + (group * ray.group_stride + ray.first_voxel) * QUADS + quad;
    b.position = llrint((ray.start + (reversed ? (RAYS - 1) / ray.pitch : 0)) * 0x1p32);
    b.slope = llrint(ray.slope * 0x1p32);
    b.line_stride = int(ray.line_stride) * QUADS;
    b.voxel_stride = int(ray.voxel_stride) * QUADS;
    b.length = int(ray.length);
    b.spacing = float(1 / fabs(ray.pitch));

    float4 sums[RAYS] = {};
    for (int line = 0; line < max(pass.p.height, pass.p.width); line += LINES_IN_STEP) {
        const int count = min(LINES_IN_STEP, lines - line);
        if ((RAYS - 1) * b.spacing < 4) {
            for (int i = 0; i < count; i++)
                cross_line<6>(b, sums);
        } else {
            for (int i = 0; i < count; i++)
                cross_line<7>(b, sums);
        }
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < 4 * RAYS; i++) {
        const int k = i % RAYS, l = i / RAYS, column = u + (reversed ? RAYS - 1 - k : k);
        const int64_t z = group * BUNDLE_LANES + quad * 4 + l;
        const float lanes[4] = {sums[k].x, sums[k].y, sums[k].z, sums[k].w};
        if (active && z < pass.p.slices && column < pass.p.detector)
            pass.unshifted[(a * pass.p.slices + z) * pass.p.detector + column] = lanes[l] * b.spacing;
    }
}

} // namespace bundles

static void project_bundles(const gp_stream *stream, const Pass &pass) {
    using namespace bundles;
    int cells = int((pass.p.height + 2 * BUNDLE_BORDER) * (pass.p.width + 2 * BUNDLE_BORDER));
    int runs = int(divide_up(cells, 128));
    pack<<<unsigned(pass.layout.groups * runs), BLOCK, 0, cuda_stream(stream)>>>(pass, cells, runs);
    order_views<<<unsigned(pass.p.views), WARP, 0, cuda_stream(stream)>>>(pass);
    int across = int(divide_up(pass.p.detector, BUNDLES * RAYS)), fans = int(divide_up(pass.p.views, VIEWS));
    int64_t blocks = pass.layout.groups * across * fans;
    bundles::project<<<unsigned(blocks), THREADS, 0, cuda_stream(stream)>>>(pass, across, fans);
}

#endif
