/* A walk along a run of consecutive points, on one rotation's planes, by a group of L threads with V channels
 * each. Samples of a ray share most of their corners, so a corner is loaded only when it changes.
 *
 * A run is walked in legs of L points. Before each, every thread finds the cells of one point for the group. */
#ifndef KERNELS_KPLANES_WALKER_CUH
#define KERNELS_KPLANES_WALKER_CUH

#include "common/launch.cuh"
#include "kplanes/cell.h"
#include "kplanes/kplanes.h"

constexpr int WALK_BLOCK = 128;
constexpr int WARP_SLOTS = WARP + 8, SLOTS = WALK_BLOCK / WARP * WARP_SLOTS; /* for the points of a leg; see slot() */

template <int N, class T = real>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
    T at[N];
};

struct Point {
    real x, y, z;
};

struct alignas(16) Shares {
    real column, row, column_slope, row_slope;
};

/* One launch: all the points and rotations, for the channels from `channel` on that a group holds. */
struct Pass {
    KplanesArgs k;
    KplanesWalk walk;
    int channel;
    unsigned node_bytes, per_byte; /* of all C channels; 2^32 over that, rounded up */
    real *by_rotation;
    gp_reporter reporter;

    dim3 grid() const {
        int64_t blocks = divide_up(divide_up(k.count, walk.run) * walk.lanes, WALK_BLOCK);
        return {unsigned(blocks * walk.interleaved), unsigned(k.rotation_count / walk.interleaved)};
    }
};

/* The cells of a block's present legs. A node is known by its offset in bytes within the rotation's three planes. */
struct Legs {
    Pack<CORNERS, unsigned> nodes[PLANES][SLOTS];
    Pack<CORNERS> weights[PLANES][SLOTS]; /* of the corners, times a scale for each plane */
    real matrix[9];
};

/* Keeps a pointer in registers, which the compiler would otherwise work out again at each of its 12 uses. */
template <class T>
static __device__ __forceinline__ T *pinned(T *pointer) {
    asm volatile("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

template <class T>
static __device__ __forceinline__ T *past(T *first, unsigned bytes) {
    return (T *)((const char *)first + bytes);
}

template <int V, int L>
struct Walker {
    const Pass &pass;
    Legs &legs;
    int rotation, channel;
    bool live;     /* the last launch may have fewer channels than a group holds */
    int64_t first; /* the run's first point */
    int length;    /* of the run; 0 beyond the last */
    const Pack<V> *planes;
    Point ahead;
    Pack<CORNERS, unsigned> held[PLANES];
    Pack<V> value[PLANES][CORNERS];

    __device__ __forceinline__ Walker(const Pass &of, Legs &shared) : pass(of), legs(shared) {
        const KplanesArgs &k = pass.k;
        int64_t thread = int64_t(blockIdx.x / pass.walk.interleaved) * WALK_BLOCK + threadIdx.x;
        rotation = blockIdx.y * pass.walk.interleaved + blockIdx.x % pass.walk.interleaved;
        live = pass.channel + V * lane() < k.channels;
        channel = live ? pass.channel + V * lane() : 0;
        first = thread / L * pass.walk.run;
        length = int(greater(lesser(k.count - first, pass.walk.run), 0));
        planes = pinned(reinterpret_cast<const Pack<V> *>(static_cast<const real *>(k.planes) +
                                                          first_node() * k.channels + channel));
        fetch(0);
        if (threadIdx.x < 9)
            legs.matrix[threadIdx.x] = static_cast<const real *>(k.rotations)[9 * rotation + threadIdx.x];
        __syncthreads();
    }

    static __device__ __forceinline__ int lane() {
        return threadIdx.x % L;
    }
    __device__ __forceinline__ int64_t first_node() const {
        return PLANES * rotation * pass.k.height * pass.k.width;
    }
    __device__ __forceinline__ int64_t feature() const {
        return rotation * pass.k.channels + channel;
    }

    /* The groups of a warp read neighbouring slots. Steps are padded, so that eight lanes write to different banks. */
    static __device__ __forceinline__ int slot(int step) {
        return threadIdx.x / WARP * WARP_SLOTS + step * (WARP_SLOTS / L) + threadIdx.x % WARP / L;
    }

    /* A run that would go beyond the last point stays on it. */
    __device__ __forceinline__ int64_t my_point(int leg) const {
        return lesser(first + leg + lane(), pass.k.count - 1);
    }
    __device__ __forceinline__ void fetch(int leg) {
        ahead = static_cast<const Point *>(pass.k.points)[my_point(leg)];
    }

    __device__ __forceinline__ void load(int p, int corner) {
        value[p][corner] = *past(planes, held[p].at[corner]);
    }

    /* `leg` is the place in the run of the leg's first point. Going backward there are `shares` to fill in too. */
    __device__ __forceinline__ void begin_leg(int leg, const real (&scale)[PLANES], Shares (*shares)[SLOTS]) {
        int width = int(pass.k.width), height = int(pass.k.height);
        if (!is_finite_point(ahead.x, ahead.y, ahead.z))
            gp_report(pass.reporter, my_point(leg));
        real turned[3];
        for (int axis = 0; axis < 3; axis++)
            turned[axis] = rotated(legs.matrix, axis, ahead.x, ahead.y, ahead.z);
        fetch(leg + L);
        __syncwarp();
        for (int p = 0; p < PLANES; p++) {
            Cell cell = {span_at(turned[column_axis(p)], width), span_at(turned[row_axis(p)], height)};
            Pack<CORNERS, unsigned> nodes;
            Pack<CORNERS> weights;
            for (int corner = 0; corner < CORNERS; corner++) {
                nodes.at[corner] = (p * unsigned(height * width) + corner_node(cell, corner, width)) * pass.node_bytes;
                weights.at[corner] = scale[p] * corner_share(cell.column.share, cell.row.share, corner);
            }
            legs.nodes[p][slot(lane())] = nodes;
            legs.weights[p][slot(lane())] = weights;
            if (shares)
                shares[p][slot(lane())] = {cell.column.share, cell.row.share, cell.column.slope, cell.row.slope};
        }
        __syncwarp();
        for (int p = 0; leg == 0 && p < PLANES; p++) {
            held[p] = legs.nodes[p][slot(0)];
            for (int corner = 0; corner < CORNERS; corner++)
                load(p, corner);
        }
    }

    /* Moves to a point of the leg. Calls leave(plane, corner, node, whether it changes) for each corner. */
    template <class Leave>
    __device__ __forceinline__ void advance(int step, Leave leave) {
        const Pack<CORNERS, unsigned> left[] = {held[0], held[1], held[2]};
        for (int p = 0; p < PLANES; p++)
            held[p] = legs.nodes[p][slot(step)];
#pragma unroll
        for (int i = 0; i < PLANES * CORNERS; i++)
            if (held[i / CORNERS].at[i % CORNERS] != left[i / CORNERS].at[i % CORNERS])
                load(i / CORNERS, i % CORNERS);
#pragma unroll
        for (int i = 0; i < PLANES * CORNERS; i++)
            leave(i / CORNERS, i % CORNERS, left[i / CORNERS].at[i % CORNERS],
                  held[i / CORNERS].at[i % CORNERS] != left[i / CORNERS].at[i % CORNERS]);
    }

    __device__ __forceinline__ Pack<CORNERS> weights(int p, int step) const {
        return legs.weights[p][slot(step)];
    }

    __device__ __forceinline__ Reading read(int p, int v, const Shares &of_plane) const {
        return read_cell(value[p][0].at[v], value[p][1].at[v], value[p][2].at[v], value[p][3].at[v], of_plane.column,
                         of_plane.row);
    }

    /* Sums `mine` over the group, into `kept` of the thread whose point this is. The whole warp must call it. */
    static __device__ __forceinline__ void keep(int step, real mine, real &kept) {
        mine = lanes_sum<L>(mine);
        kept = step == lane() ? mine : kept;
    }

    /* Stores what was kept in [T, B, N], or adds it to what earlier launches left there. */
    template <int N>
    __device__ __forceinline__ void end_leg(int leg, Pack<N> kept) const {
        if (leg + lane() >= length)
            return;
        Pack<N> *place = reinterpret_cast<Pack<N> *>(pass.by_rotation) + rotation * pass.k.count + first + leg + lane();
        const Pack<N> before = pass.channel > 0 ? *place : Pack<N>{};
        for (int n = 0; n < N; n++)
            kept.at[n] += before.at[n];
        *place = kept;
    }
};

template <int VECTOR, int LANES>
struct Group {
    static constexpr int V = VECTOR, L = LANES;
};

/* Calls launch(pass, Group<V, L>()) for each launch's worth of channels. */
template <class Launch>
static void for_each_pass(const gp_stream *stream, const KplanesArgs &k, Launch launch) {
    char *by_rotation = static_cast<char *>(k.workspace) + kplanes_layout_for(stream, &k).by_rotation;
    Pass pass = {k,
                 kplanes_walk(&k, k.cotangent, stream->unordered),
                 0,
                 unsigned(k.channels * sizeof(real)),
                 unsigned(divide_up(int64_t(1) << 32, k.channels * sizeof(real))),
                 reinterpret_cast<real *>(by_rotation),
                 stream->reporter};
    for (; pass.channel < k.channels; pass.channel += pass.walk.lanes * pass.walk.vector) {
#define TRY(V, L)                                                                                                      \
    if (pass.walk.vector == V && pass.walk.lanes == L)                                                                 \
        launch(pass, Group<V, L>());
        TRY(1, 8) TRY(2, 4) TRY(2, 8) TRY(4, 2) TRY(4, 4)
    }
}

#endif
