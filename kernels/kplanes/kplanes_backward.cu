/* The backward scatter. A walker sums what its run gives to a corner in registers, and adds that to the plane
 * when it leaves the corner. Those additions are of scaled 64-bit integers, so their order does not matter.
 * Where points are many, bricks or a lattice take the place of the walk. */
#include "kplanes/bricks.cuh"
#include "kplanes/fixed_point.cuh"
#include "kplanes/lattice.cuh"
#include "kplanes/walker.cuh"

/* ---- The scale of the integers ---- */

struct Rows {
    const real *data;
    int64_t count, length, stride;
};

static __device__ Rows rows_to_search(const KplanesArgs &k, int which) {
    int64_t features = k.rotation_count * k.channels, plane = k.height * k.width * k.channels;
    const real *cotangent = static_cast<const real *>(k.cotangent);
    if (which >= LARGEST_OF_PLANE)
        return {static_cast<const real *>(k.planes) + (which - LARGEST_OF_PLANE) * plane, 1, plane, 0};
    if (which == LARGEST_WEIGHT)
        return {static_cast<const real *>(k.weights), 1, k.weights ? features : 0, 0};
    if (k.weights || k.stride == features)
        return {cotangent, 1, k.count * (k.weights ? 1 : features), 0};
    return {cotangent, k.count, features, k.stride};
}

constexpr int BLOCKS_A_PLANE = 48, BLOCKS_A_COTANGENT = 1024;

/* V numbers at a time. */
template <int V>
static __device__ __forceinline__ Fixed search_rows(const Rows &rows, int thread, int threads) {
    const int across = rows.count == 1 ? threads : WARP;
    decltype(magnitude_bits(real())) most = 0;
    for (int64_t row = thread / across; row < rows.count; row += threads / across) {
        const Pack<V> *packs = reinterpret_cast<const Pack<V> *>(rows.data + row * rows.stride);
#pragma unroll 4
        for (int64_t i = thread % across; i < rows.length / V; i += across) {
            const Pack<V> pack = packs[i];
            for (real x : pack.at)
                most = max(most, magnitude_bits(x));
        }
    }
    return most;
}

static __global__ void find_largest(const KplanesArgs k, int cotangent_blocks, double *largest) {
    bool of_cotangent = blockIdx.x < cotangent_blocks;
    int block = of_cotangent ? blockIdx.x : (blockIdx.x - cotangent_blocks) % BLOCKS_A_PLANE;
    int which = of_cotangent ? 0 : 1 + (blockIdx.x - cotangent_blocks) / BLOCKS_A_PLANE;
    int threads = (of_cotangent ? cotangent_blocks : BLOCKS_A_PLANE) * BLOCK, thread = block * BLOCK + threadIdx.x;
    const Rows rows = rows_to_search(k, which);
    const bool in_fours = (rows.length | rows.stride) % 4 == 0 && uintptr_t(rows.data) % alignof(Pack<4>) == 0;
    Fixed most = in_fours ? search_rows<4>(rows, thread, threads) : search_rows<1>(rows, thread, threads);
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        most = max(most, __shfl_down_sync(~0U, most, offset));
    if (sizeof(real) == 4)
        most = __double_as_longlong(fabs(double(__uint_as_float(unsigned(most)))));
    if (threadIdx.x % WARP == 0 && most > __ldcg(reinterpret_cast<Fixed *>(largest + which)))
        atomicMax(reinterpret_cast<Fixed *>(largest + which), most);
}

/* ---- The walk ---- */

template <int V>
static __device__ __forceinline__ void add_floats(real *place, const Pack<V> &amount) {
#if __CUDA_ARCH__ >= 900 && REAL_BITS == 32
    if constexpr (V == 4)
        atomicAdd(reinterpret_cast<float4 *>(place), reinterpret_cast<const float4 &>(amount));
    else if constexpr (V == 2)
        atomicAdd(reinterpret_cast<float2 *>(place), reinterpret_cast<const float2 &>(amount));
    else
#endif
        for (int v = 0; v < V; v++)
            atomicAdd(place + v, amount.at[v]);
}

template <int V, int L, bool ORDERED>
struct Scatterer : Walker<V, L> {
    using Walker<V, L>::pass, Walker<V, L>::rotation, Walker<V, L>::lane;
    const Sums &sums;
    char *target; /* this thread's place in the first node */
    real scale[PLANES];
    Pack<V> pending[PLANES][CORNERS] = {}, by_weight = {};

    __device__ __forceinline__ Scatterer(const Pass &of, Legs &legs, const Sums &to)
        : Walker<V, L>(of, legs), sums(to) {
        for (int p = 0; p < PLANES; p++)
            scale[p] = ORDERED ? fixed_scale(pass.k, sums.largest, rotation, p) : 1;
        real *gradient = static_cast<real *>(pass.k.plane_gradient);
        target = pinned(ORDERED ? (char *)(sums.planes + this->first_node() * (V * L) + lane())
                                : (char *)(gradient + this->first_node() * pass.k.channels + this->channel));
    }

    __device__ __forceinline__ void leave(int p, int corner, unsigned node) {
        const Pack<V> &amount = pending[p][corner];
        if (ORDERED)
            for (int v = 0; v < V; v++)
                atomicAdd((Fixed *)target + uint64_t(__umulhi(node, pass.per_byte)) * (V * L) + v * L,
                          to_fixed(amount.at[v]));
        else
            add_floats((real *)past(target, node), amount);
    }

    /* Beyond a plane's edge, two corners get nothing. */
    __device__ __forceinline__ bool is_owed(int p, int corner) const {
        bool owed = false;
        for (real amount : pending[p][corner].at)
            owed |= amount != 0;
        return owed;
    }

    /* The features' cotangent is factor * row. Returns this thread's share of the gradient by the rotated point. */
    __device__ __forceinline__ Pack<4> visit(int step, const Shares (*of_leg)[SLOTS], real factor, const Pack<V> &row) {
        bool scatters = sums.planes;
        this->advance(step, [&](int p, int corner, unsigned node, bool changes) {
            if (scatters && changes && (!ORDERED || is_owed(p, corner)))
                leave(p, corner, node);
            for (real &amount : pending[p][corner].at)
                amount = changes ? 0 : amount;
        });
        const Shares shares[] = {of_leg[0][this->slot(step)], of_leg[1][this->slot(step)], of_leg[2][this->slot(step)]};
        real by_read[PLANES][V], by_column[PLANES] = {}, by_row[PLANES] = {};
#pragma unroll
        for (int v = 0; v < V; v++) {
            const Reading read[] = {this->read(0, v, shares[0]), this->read(1, v, shares[1]),
                                    this->read(2, v, shares[2])};
            real g = factor * row.at[v], first_two = read[0].value * read[1].value, third = g * read[2].value;
            by_read[0][v] = third * read[1].value;
            by_read[1][v] = third * read[0].value;
            by_read[2][v] = g * first_two;
            by_weight.at[v] += factor * (first_two * read[2].value);
            for (int p = 0; p < PLANES; p++) {
                by_column[p] += by_read[p][v] * read[p].by_column;
                by_row[p] += by_read[p][v] * read[p].by_row;
            }
        }
        Pack<4> pull = {};
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            pull.at[column_axis(p)] += by_column[p] * shares[p].column_slope;
            pull.at[row_axis(p)] += by_row[p] * shares[p].row_slope;
            const Pack<CORNERS> weights = this->weights(p, step);
            for (int corner = 0; corner < CORNERS; corner++)
                for (int v = 0; v < V; v++)
                    pending[p][corner].at[v] += by_read[p][v] * weights.at[corner];
        }
        return pull;
    }

    __device__ __forceinline__ void finish() {
#pragma unroll
        for (int i = 0; i < PLANES * CORNERS; i++)
            if (sums.planes && this->live && this->length > 0)
                leave(i / CORNERS, i % CORNERS, this->held[i / CORNERS].at[i % CORNERS]);
        if (!pass.k.weight_gradient)
            return;
        real weight_scale = fixed_scale(pass.k, sums.largest, rotation, PLANES);
        for (int v = 0; v < V; v++) {
            const real sum = lanes_sum<WARP, L>(by_weight.at[v]);
            if (threadIdx.x % WARP < L && this->live)
                atomicAdd(sums.weights + this->feature() + v, to_fixed(sum * weight_scale));
        }
    }
};

/* The features' cotangent, as a factor for each point times a row, read one point ahead of its use. With weights
 * the row stays the same; without, the factor does. Beyond the run the factor is 0. */
template <int V>
struct Cotangent {
    const KplanesArgs &k;
    const real *next;
    int left;
    real factor = 1;
    Pack<V> row = {};

    __device__ __forceinline__ Cotangent(const KplanesArgs &of, int64_t first, int length, int64_t feature)
        : k(of), left(length) {
        next = static_cast<const real *>(k.cotangent) + (k.weights ? first : first * k.stride + feature);
        for (int v = 0; k.weights && v < V; v++)
            row.at[v] = static_cast<const real *>(k.weights)[feature + v];
        fetch();
    }

    __device__ __forceinline__ void fetch() {
        if (left-- <= 0)
            factor = 0;
        else if (k.weights)
            factor = *next++;
        else {
            row = *reinterpret_cast<const Pack<V> *>(next);
            next += k.stride;
        }
    }
};

template <int V, int L, bool ORDERED>
static __global__ void __launch_bounds__(WALK_BLOCK, sizeof(real) == 8 ? 1
                                                     : V == 4          ? 2
                                                     : V == 2          ? 3
                                                                       : 4)
    scatter(const __grid_constant__ Pass pass, const __grid_constant__ Sums sums) {
    __shared__ Legs legs;
    __shared__ Shares shares[PLANES][SLOTS];
    Scatterer<V, L, ORDERED> walker(pass, legs, sums);
    Cotangent<V> cotangent(pass.k, walker.first, walker.live ? walker.length : 0, walker.feature());
    for (int leg = 0; leg < pass.walk.run; leg += L) {
        Pack<4> kept = {};
        walker.begin_leg(leg, walker.scale, shares);
#pragma unroll 2
        for (int step = 0; step < L; step++) {
            const real factor = cotangent.factor;
            const Pack<V> row = cotangent.row;
            cotangent.fetch();
            const Pack<4> pull = factor != 0 ? walker.visit(step, shares, factor, row) : Pack<4>{};
            for (int axis = 0; axis < 3; axis++)
                walker.keep(step, pull.at[axis], kept.at[axis]);
        }
        if (pass.k.point_gradient || pass.k.rotation_gradient)
            walker.end_leg(leg, kept);
    }
    walker.finish();
}

/* ---- From sums to gradients ---- */

/* Also clears the sums for the next pass. A thread takes one lane of one node. */
template <int V>
static __global__ void unfix_planes(const Pass pass, const Sums sums) {
    const KplanesArgs &k = pass.k;
    int lanes = pass.walk.lanes, lane = threadIdx.x & (lanes - 1), plane = blockIdx.y;
    int64_t nodes = k.height * k.width, node = thread_index() >> (__ffs(lanes) - 1);
    int channel = pass.channel + V * lane;
    if (node >= nodes || channel >= k.channels)
        return;
    Fixed *place = sums.planes + (plane * nodes + node) * (V * lanes) + lane;
    Pack<V> gradient;
    for (int v = 0; v < V; v++)
        gradient.at[v] = real(static_cast<long long>(place[v * lanes]));
    real unit = 1 / fixed_scale(k, sums.largest, plane / PLANES, plane % PLANES);
    for (int v = 0; v < V; v++) {
        gradient.at[v] *= unit;
        if (pass.channel + V * lanes < k.channels)
            place[v * lanes] = 0;
    }
    *reinterpret_cast<Pack<V> *>(static_cast<real *>(k.plane_gradient) + (plane * nodes + node) * k.channels +
                                 channel) = gradient;
}

/* A block has a team of warps for each rotation. The points' gradient then finds the same pulls in the cache. */
static __global__ void sum_pulls(const KplanesArgs k, const real *by_rotation, double *sums) {
    __shared__ double of_warp[BLOCK / WARP][9];
    const int rotations = int(k.rotation_count), team = blockDim.x / rotations, rotation = threadIdx.x / team;
    double terms[9] = {};
    for (int64_t first = int64_t(blockIdx.x) * blockDim.x; first < k.count; first += gridDim.x * blockDim.x) {
        const int length = int(lesser(k.count - first, blockDim.x));
#pragma unroll 4
        for (int i = threadIdx.x % team; k.rotation_gradient && i < length; i += team)
            kplanes_add_rotation_terms(&k, by_rotation, rotation, first + i, terms);
        if (k.point_gradient && threadIdx.x < length)
            kplanes_point_gradient(&k, by_rotation, first + threadIdx.x);
    }
    for (int j = 0; j < 9; j++) {
        const double sum = lanes_sum<WARP>(terms[j]);
        if (threadIdx.x % WARP == 0)
            of_warp[threadIdx.x / WARP][j] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= 9 * rotations)
        return;
    double sum = 0;
    for (int warp = 0; warp < team / WARP; warp++)
        sum += of_warp[threadIdx.x / 9 * (team / WARP) + warp][threadIdx.x % 9];
    sums[threadIdx.x * KPLANES_POSE_BLOCKS + blockIdx.x] = sum;
}

/* A block for each entry. */
static __global__ void sum_rotation_gradient(const KplanesArgs k, const double *sums, int parts) {
    double sum = 0;
    for (int part = threadIdx.x; part < parts; part += BLOCK)
        sum += sums[blockIdx.x * KPLANES_POSE_BLOCKS + part];
    sum = block_sum(sum);
    real *gradient = static_cast<real *>(k.rotation_gradient) + blockIdx.x;
    if (threadIdx.x == 0)
        *gradient = real(k.add_by_rotation ? *gradient + sum : sum);
}

static void finish(const gp_stream *stream, const KplanesArgs k, KplanesLayout layout, const Sums sums) {
    char *workspace = static_cast<char *>(k.workspace);
    const real *by_rotation = reinterpret_cast<real *>(workspace + layout.by_rotation);
    double *rotation_sums = reinterpret_cast<double *>(workspace + layout.rotation_sums);
    const int rotations = int(k.rotation_count), threads = BLOCK / WARP / rotations * rotations * WARP;
    const int blocks = int(lesser(divide_up(k.count, threads), KPLANES_POSE_BLOCKS));
    if (k.point_gradient || k.rotation_gradient)
        sum_pulls<<<blocks, threads, 0, cuda_stream(stream)>>>(k, by_rotation, rotation_sums);
    if (k.rotation_gradient)
        sum_rotation_gradient<<<9 * rotations, BLOCK, 0, cuda_stream(stream)>>>(k, rotation_sums, blocks);
    for_each(stream, k.weight_gradient && !layout.by_lattice ? rotations * k.channels : 0, [=] __device__(int64_t i) {
        static_cast<real *>(k.weight_gradient)[i] =
            real(static_cast<long long>(sums.weights[i])) / fixed_scale(k, sums.largest, int(i / k.channels), PLANES);
    });
}

/* The weights are searched in any case. */
static void find_largest_of(const gp_stream *stream, const KplanesArgs &k, int cotangent_blocks, bool of_planes,
                            double *largest) {
    const unsigned blocks = unsigned(cotangent_blocks + (1 + of_planes * PLANES * k.rotation_count) * BLOCKS_A_PLANE);
    find_largest<<<blocks, BLOCK, 0, cuda_stream(stream)>>>(k, cotangent_blocks, largest);
}

/* False, with nothing done, if bricks do not suit. */
static bool run_by_bricks(const gp_stream *stream, const KplanesArgs &k, KplanesLayout layout, const Sums &sums) {
#if REAL_BITS == 32
    const Bricks bricks = bricks_for(stream, k, layout);
    if (!bricks.count)
        return false;
    char *workspace = static_cast<char *>(k.workspace);
    double *largest = reinterpret_cast<double *>(workspace + layout.largest);
    float4 *pulls =
        k.point_gradient || k.rotation_gradient ? reinterpret_cast<float4 *>(workspace + layout.by_rotation) : nullptr;
    find_largest_of(stream, k, 0, true, largest);
    sort_into_bricks(stream, k, bricks, largest, pulls);
    scatter_by_bricks(stream, k, bricks, sums, pulls);
#endif
    return REAL_BITS == 32;
}

template <int V, int L>
static void run_pass(const gp_stream *stream, const Pass &pass, const Sums &sums, bool ordered) {
    const KplanesArgs &k = pass.k;
    (ordered ? scatter<V, L, true> : scatter<V, L, false>)<<<pass.grid(), WALK_BLOCK, 0, cuda_stream(stream)>>>(pass,
                                                                                                                sums);
    dim3 grid(unsigned(divide_up(k.height * k.width * pass.walk.lanes, BLOCK)), unsigned(PLANES * k.rotation_count));
    if (ordered && sums.planes)
        unfix_planes<V><<<grid, BLOCK, 0, cuda_stream(stream)>>>(pass, sums);
}

CUDA_KERNEL(kplanes_backward, KplanesArgs) {
    const KplanesArgs &k = *args;
    const KplanesLayout layout = kplanes_layout_for(stream, args);
    const bool ordered = !stream->unordered || layout.by_lattice;
    char *workspace = static_cast<char *>(k.workspace);
    double *largest = reinterpret_cast<double *>(workspace + layout.largest);
    const Sums sums = {k.plane_gradient ? reinterpret_cast<Fixed *>(workspace + layout.plane_sums) : nullptr,
                       reinterpret_cast<Fixed *>(workspace + layout.weight_sums), largest};
    int64_t cleared = ordered ? layout.plane_sums : layout.weight_sums, planes = PLANES * k.rotation_count;
    cudaMemsetAsync(workspace + cleared, 0, layout.bytes - cleared, cuda_stream(stream));
    if (!ordered && k.plane_gradient)
        cudaMemsetAsync(k.plane_gradient, 0, planes * k.height * k.width * k.channels * sizeof(real),
                        cuda_stream(stream));
#if REAL_BITS == 32
    if (layout.by_lattice) {
        find_largest_of(stream, k, BLOCKS_A_PLANE, false, largest);
        scatter_by_lattice(stream, k, layout);
        return finish(stream, k, layout, sums);
    }
#endif
    const bool fixes_planes = ordered && k.plane_gradient;
    if (!fixes_planes || !run_by_bricks(stream, k, layout, sums)) {
        if (k.weight_gradient || fixes_planes)
            find_largest_of(stream, k, BLOCKS_A_COTANGENT, true, largest);
        for_each_pass(stream, k,
                      [&](const Pass &pass, auto group) { run_pass<group.V, group.L>(stream, pass, sums, ordered); });
    }
    finish(stream, k, layout, sums);
}
