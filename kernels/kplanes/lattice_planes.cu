/* From the planes to the lattice, and back. A thread takes four channels at a time. */
#if REAL_BITS == 32
#include "kplanes/lattice.cuh"

constexpr int V = 4, FILL_LANES = 4, FILL_CELLS = 2, SMALL_BLOCK = 128;

namespace {

struct alignas(16) Four {
    float at[4];
};

/* In one instruction; the compiler would load each number on its own. */
__device__ __forceinline__ Four load(const Four *four) {
    const float4 x = __ldg(reinterpret_cast<const float4 *>(four));
    return {x.x, x.y, x.z, x.w};
}

/* Some channels of a plane, at a node and halfway to the next along one axis. */
struct Edge {
    Four half[2];
};

/* The three of one rotation, from one channel on. */
struct Planes {
    const Four *first;
    int side, node_stride;

    __device__ __forceinline__ Planes(const KplanesArgs &k, int rotation)
        : side(int(k.width)), node_stride(int(k.channels / V)) {
        first = static_cast<const Four *>(k.planes) + PLANES * rotation * k.width * k.width * node_stride;
    }

    /* Nothing that lies beyond the last node is used. */
    __device__ __forceinline__ const Four *node(int p, int row, int column) const {
        return first + ((p * side + min(row, side - 1)) * side + min(column, side - 1)) * node_stride;
    }
};

} // namespace

static __device__ __forceinline__ Four operator+(Four a, const Four &b) {
    for (int v = 0; v < V; v++)
        a.at[v] += b.at[v];
    return a;
}

static __device__ __forceinline__ Four operator*(Four a, const Four &b) {
    for (int v = 0; v < V; v++)
        a.at[v] *= b.at[v];
    return a;
}

static __device__ __forceinline__ Edge operator+(const Edge &a, const Edge &b) {
    return {a.half[0] + b.half[0], a.half[1] + b.half[1]};
}

static __device__ __forceinline__ Edge edge_of(const Four *node, const Four *next) {
    const Four value = load(node);
    return {value, value + load(next)};
}

static __device__ __forceinline__ Edge along_row(const Planes &planes, int p, int row, int column) {
    return edge_of(planes.node(p, row, column), planes.node(p, row, column + 1));
}

static __device__ __forceinline__ Edge down_column(const Planes &planes, int p, int row, int column) {
    return edge_of(planes.node(p, row, column), planes.node(p, row + 1, column));
}

/* FILL_LANES threads share the channels of a few cells along z. */
static __global__ void __launch_bounds__(SMALL_BLOCK, 4) fill(const KplanesArgs k, Four *lattice) {
    const int side = int(k.width), rotation = blockIdx.z, first_z = blockIdx.y * FILL_CELLS;
    const int lane = threadIdx.x % FILL_LANES, cell = min(int(thread_index() / FILL_LANES), side * side - 1);
    const int x = cell % side, y = cell / side;
    Planes planes(k, rotation);
    const Four *weights = static_cast<const Four *>(k.weights) + rotation * planes.node_stride;
    Four sums[2 * FILL_CELLS] = {};
    planes.first += lane;
    for (int quad = lane; quad < planes.node_stride; quad += FILL_LANES, planes.first += FILL_LANES) {
        const Edge near = along_row(planes, 0, y, x), far = near + along_row(planes, 0, y + 1, x);
        const Four weight = load(weights + quad);
        const Four face[] = {near.half[0] * weight, near.half[1] * weight, far.half[0] * weight, far.half[1] * weight};
        Edge by_x = down_column(planes, 1, x, first_z), by_y = along_row(planes, 2, first_z, y);
#pragma unroll
        for (int z = 0; z < FILL_CELLS; z++) {
            const Edge next_x = down_column(planes, 1, x, first_z + z + 1);
            const Edge next_y = along_row(planes, 2, first_z + z + 1, y);
            const Edge of_x[] = {by_x, by_x + next_x}, of_y[] = {by_y, by_y + next_y};
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const Four product = of_x[i / 4].half[i % 2] * of_y[i / 4].half[i / 2 % 2];
                for (int v = 0; v < V; v++)
                    sums[2 * z + i / 4].at[i % 4] += face[i % 4].at[v] * product.at[v];
            }
            by_x = next_x;
            by_y = next_y;
        }
    }
#pragma unroll
    for (int z = 0; z < 2 * FILL_CELLS; z++) {
        for (float &sum : sums[z].at)
            sum = lanes_sum<FILL_LANES>(sum);
        if (lane == z % FILL_LANES && 2 * first_z + z < 2 * side && thread_index() / FILL_LANES == cell)
            lattice[rotation * (lattice_size(k) / 4) + (2 * first_z + z) * side * side + cell] = sums[z];
    }
}

void fill_lattice(const gp_stream *stream, const KplanesArgs &k, float *lattice) {
    const dim3 grid(unsigned(divide_up(k.width * k.width * FILL_LANES, SMALL_BLOCK)),
                    unsigned(divide_up(k.width, FILL_CELLS)), unsigned(k.rotation_count));
    fill<<<grid, SMALL_BLOCK, 0, cuda_stream(stream)>>>(k, reinterpret_cast<Four *>(lattice));
}

/* Sums along the axis that plane P lacks, at a node of it and the three places halfway to the next. */
template <int P>
static __device__ __forceinline__ void contract_column(const Planes &planes, const Four *cotangent, int row, int column,
                                                       Four (&sums)[CORNERS]) {
    constexpr int ACROSS = (PLANES - P) % PLANES, DOWN = (ACROSS + 1) % 3, ALONG = (ACROSS + 2) % 3;
    constexpr int BY_COLUMN = (P + 1) % PLANES, BY_ROW = (P + 2) % PLANES; /* the other planes */
    const int side = planes.side, strides[] = {1, side, 2 * side * side};
    cotangent += column * strides[ACROSS] + row * strides[DOWN];
    const Four *nodes[] = {planes.node(BY_COLUMN, column, 0), planes.node(BY_COLUMN, column + 1, 0),
                           planes.node(BY_ROW, 0, row), planes.node(BY_ROW, 0, row + 1)};
    Edge by_column = edge_of(nodes[0], nodes[1]), by_row = edge_of(nodes[2], nodes[3]);
    auto add_cell = [&](const Edge &next_column, const Edge &next_row) {
        const Four cell[] = {load(cotangent), load(cotangent + side * side)};
        const Edge of_column[] = {by_column, by_column + next_column}, of_row[] = {by_row, by_row + next_row};
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int across = i >> ACROSS & 1, down = i >> DOWN & 1, along = i >> ALONG & 1;
            const Four product = of_column[along].half[across] * of_row[along].half[down];
            for (int v = 0; v < V; v++)
                sums[2 * down + across].at[v] += cell[i / 4].at[i % 4] * product.at[v];
        }
        by_column = next_column;
        by_row = next_row;
    };
#pragma unroll 2
    for (int node = 1; node < side; node++, cotangent += strides[ALONG]) {
        for (int i = 0; i < 4; i++)
            nodes[i] += i < 2 ? planes.node_stride : side * planes.node_stride;
        add_cell(edge_of(nodes[0], nodes[1]), edge_of(nodes[2], nodes[3]));
    }
    add_cell({}, {});
}

/* `halves` is [3 T, 2 n, 2 n, C]: the gradient of each plane's nodes and halves, were the weights 1. */
static __global__ void __launch_bounds__(SMALL_BLOCK, 5)
    contract(const KplanesArgs k, const Four *cotangent, Four *halves) {
    const int plane = blockIdx.y, rotation = plane / PLANES;
    Planes planes(k, rotation);
    const int side = planes.side, node = int(thread_index()) / planes.node_stride;
    const int quad = int(thread_index()) % planes.node_stride, row = node / side, column = node % side;
    if (row >= side)
        return;
    planes.first += quad;
    cotangent += rotation * (lattice_size(k) / 4);
    Four sums[CORNERS] = {};
    if (plane % PLANES == 0)
        contract_column<0>(planes, cotangent, row, column, sums);
    else if (plane % PLANES == 1)
        contract_column<1>(planes, cotangent, row, column, sums);
    else
        contract_column<2>(planes, cotangent, row, column, sums);
    for (int corner = 0; corner < CORNERS; corner++) {
        const int64_t place = int64_t((plane * side + row) * 2 + corner / 2) * 2 * side + 2 * column + corner % 2;
        halves[place * planes.node_stride + quad] = sums[corner];
    }
}

/* A node has a part in the halves on each side of it. */
static __device__ __forceinline__ Four node_gradient(const KplanesArgs &k, const Four *halves, int plane, int node,
                                                     int quad) {
    const int side = int(k.width), quads = int(k.channels / V), row = 2 * (node / side), column = 2 * (node % side);
    Four sum = {};
#pragma unroll
    for (int n = 0; n < 9; n++) {
        const int i = row + n / 3 - 1, j = column + n % 3 - 1;
        if (min(i, j) >= 0 && max(i, j) < 2 * side - 1)
            sum = sum + load(halves + (int64_t(plane * 2 * side + i) * 2 * side + j) * quads + quad);
    }
    return sum;
}

static __global__ void store_plane_gradient(const KplanesArgs k, const Four *halves) {
    const int plane = blockIdx.y, quads = int(k.channels / V), i = int(thread_index());
    const int64_t size = k.width * k.width * quads;
    if (i < size)
        static_cast<Four *>(k.plane_gradient)[plane * size + i] =
            node_gradient(k, halves, plane, i / quads, i % quads) *
            load(static_cast<const Four *>(k.weights) + plane / PLANES * quads + i % quads);
}

/* A feature is linear in its first plane, so it is that plane times its gradient. A block takes four weights. */
static __global__ void __launch_bounds__(MOST_THREADS) store_weight_gradient(const KplanesArgs k, const Four *halves) {
    const int rotation = blockIdx.y, quad = blockIdx.x;
    const Planes planes(k, rotation);
    double sums[V] = {};
    for (int node = threadIdx.x; node < planes.side * planes.side; node += blockDim.x) {
        const Four terms = node_gradient(k, halves, PLANES * rotation, node, quad) *
                           load(planes.first + node * planes.node_stride + quad);
        for (int v = 0; v < V; v++)
            sums[v] += terms.at[v];
    }
    for (int v = 0; v < V; v++) {
        const double sum = block_sum(sums[v]);
        if (threadIdx.x == 0)
            static_cast<float *>(k.weight_gradient)[rotation * k.channels + V * quad + v] = float(sum);
    }
}

void contract_lattice(const gp_stream *stream, const KplanesArgs &k, const float *cotangent, float *halves) {
    const cudaStream_t cuda = cuda_stream(stream);
    const unsigned rotations = unsigned(k.rotation_count), quads = unsigned(k.channels / V);
    const dim3 grid(unsigned(divide_up(k.width * k.width * quads, SMALL_BLOCK)), PLANES * rotations);
    Four *of_quads = reinterpret_cast<Four *>(halves);
    contract<<<grid, SMALL_BLOCK, 0, cuda>>>(k, reinterpret_cast<const Four *>(cotangent), of_quads);
    if (k.plane_gradient)
        store_plane_gradient<<<grid, SMALL_BLOCK, 0, cuda>>>(k, of_quads);
    if (k.weight_gradient)
        store_weight_gradient<<<dim3(quads, rotations), MOST_THREADS, 0, cuda>>>(k, of_quads);
}
#endif
