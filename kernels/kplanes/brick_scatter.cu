/* The backward scatter, by bricks. A block takes one piece after another, and a thread one point at a time.
 *
 * A quad of nodes fills the 32 banks of shared memory, and so do the corners of any cell. Each lane takes the corners
 * and the channels in an order of its own, so that no two lanes ever meet in a bank. */
#if REAL_BITS == 32
#include "kplanes/brick_tiles.cuh"

/* The order in which a lane takes things. */
struct Lane {
    int parity[3];            /* of its first node on each axis */
    unsigned in_quad[PLANES]; /* the address of its first four values, were the cell the first quad */
    unsigned twist;           /* the offset of its first sum among four */

    __device__ __forceinline__ Lane() {
        const int lane = threadIdx.x;
        parity[0] = lane >> 1 & 1;
        parity[1] = lane >> 2 & 1;
        parity[2] = parity[0] ^ parity[1];
        twist = (lane >> 3 & 3) * 4;
        for (int p = 0; p < PLANES; p++)
            in_quad[p] = unsigned(__cvta_generic_to_shared(tile_memory)) + channel(0) * 4 +
                         (2 * parity[row_axis(p)] + parity[column_axis(p)]) * NODE_BYTES;
        asm volatile("" : "+r"(in_quad[0]), "+r"(in_quad[1]), "+r"(in_quad[2]), "+r"(twist)); /* not to be redone */
    }

    static __device__ __forceinline__ int channel(int half) {
        return ((threadIdx.x ^ half) & 1) * V;
    }
};

/* A cell's two nodes on one axis, in the order that this lane takes them. */
struct Pair {
    int quad[2];
    float share, slope; /* of the second */
};

/* `origin` is the tile's first node, and `parity` that of the node which this lane takes first. */
static __device__ __forceinline__ Pair pair_at(float coordinate, int nodes, int origin, int parity) {
    const float index = node_index(coordinate, nodes), last = float(nodes - 1);
    const int lower = lower_node(index, nodes), node = lower - origin + parity;
    const float share = __saturatef(index - float(lower)), slope = index > 0 && index < last ? last / 2 : 0;
    const bool flipped = node & 1;
    return {{((node + 1) >> 1) - parity, node >> 1}, flipped ? 1 - share : share, flipped ? -slope : slope};
}

struct Corners {
    unsigned address[CORNERS]; /* as if on the first plane: of the values that this lane takes first */
    Pair column, row;
};

/* These take addresses in shared memory as numbers, whose bits a lane can flip. */
static __device__ __forceinline__ Channels load_shared(unsigned address) {
    Channels x;
    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(x.at[0]), "=f"(x.at[1]), "=f"(x.at[2]), "=f"(x.at[3])
                 : "r"(address));
    return x;
}

static __device__ __forceinline__ unsigned add_shared(unsigned address, int term) {
    unsigned before;
    asm volatile("atom.shared.add.u32 %0, [%1], %2;" : "=r"(before) : "r"(address), "r"(term));
    return before;
}

/* In one instruction; the compiler would keep every b ^ c in a register. */
static __device__ __forceinline__ unsigned xor3(unsigned a, unsigned b, unsigned c) {
    unsigned result;
    asm("lop3.b32 %0, %1, %2, %3, 0x96;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
}

/* x[v] becomes x[v ^ twist / 4]. */
static __device__ __forceinline__ Channels twisted(Channels x, unsigned twist) {
    for (int bit = 1; bit < V; bit *= 2) {
        const Channels before = x;
        for (int v = 0; v < V; v++)
            x.at[v] = twist & 4 * bit ? before.at[v ^ bit] : before.at[v];
    }
    return x;
}

static __device__ __forceinline__ void add_to_corners(const BrickPass &pass, const Tile &tile, int p,
                                                      const Corners &cell, int half, unsigned twist, Channels amounts) {
    amounts = twisted(amounts, twist);
    unsigned before[CORNERS][V], any = 0;
    int terms[CORNERS][V];
    const float rows[] = {tile.scale - tile.scale * cell.row.share, tile.scale * cell.row.share};
#pragma unroll
    for (int corner = 0; corner < CORNERS; corner++) {
        const float weight = rows[corner / 2] * (corner & 1 ? cell.column.share : 1 - cell.column.share);
        for (int v = 0; v < V; v++) {
            terms[corner][v] = __float2int_rn(weight * amounts.at[v]);
            const unsigned address = xor3(cell.address[corner], twist, 4 * (half * V + v));
            before[corner][v] = add_shared(address + TO_SUMS + p * TO_NEXT_PLANE, terms[corner][v]);
            any |= before[corner][v];
        }
    }
    if (__builtin_expect(int(any) >= 0, 1))
        return;
    unsigned wrapped = 0, rising = 0; /* a bit for each term */
#pragma unroll
    for (int i = CORNERS * V - 1; i >= 0; i--) {
        const unsigned term = terms[i / V][i % V], sum = before[i / V][i % V] - BIAS, after = sum + term;
        wrapped = __funnelshift_l((after ^ sum) & (after ^ term), wrapped, 1);
        rising = __funnelshift_l(after, rising, 1);
    }
    for (; wrapped; wrapped &= wrapped - 1) {
        const int i = __ffs(wrapped) - 1;
        unsigned address = cell.address[0];
        for (int corner = 1; corner < CORNERS; corner++)
            address = i / V == corner ? cell.address[corner] : address;
        const unsigned place =
            (address ^ twist ^ 4 * (half * V + i % V)) - unsigned(__cvta_generic_to_shared(tile_memory));
        add_to_plane(plane_sum(pass, tile, place), rising >> i & 1 ? 1LL << 32 : -(1LL << 32), tile);
    }
}

/* What is read of a point, ahead of its use. The features' cotangent is factor * row. */
struct Visitor {
    unsigned point;
    float3 where;
    float factor;
    Channels row[HALVES];
};

/* A thread's part in a turn. PLAIN is for square planes whose channels come in fours. */
template <bool WEIGHTED, bool PLAIN>
struct PieceScatterer {
    const BrickPass &pass;
    const Turn &turn;
    const Lane &lane;
    const int first, count, channel;
    const float *first_row[HALVES];
    Visitor ahead;
    unsigned point_after;
    Channels by_weight[HALVES] = {};

    __device__ __forceinline__ PieceScatterer(const BrickPass &of, const Turn &at, const Lane &order)
        : pass(of), turn(at), lane(order), first(at.piece.first), count(at.piece.count), channel(at.channel) {
        point_after = point_at(threadIdx.x);
    }

    __device__ __forceinline__ unsigned point_at(int i) const {
        return pass.bricks.order[first + min(i, count - 1)];
    }
    __device__ __forceinline__ int channels_left(int half) const {
        return int(pass.k.channels) - channel - Lane::channel(half);
    }

    /* Channels beyond the last have zeros for values, so any cotangent will do for them. */
    __device__ __forceinline__ void begin() {
        const KplanesArgs &k = pass.k;
        for (int half = 0; half < HALVES; half++) {
            const int own = channels_left(half) > 0 ? channel + Lane::channel(half) : 0;
            first_row[half] = static_cast<const float *>(WEIGHTED ? k.weights : k.cotangent) +
                              (turn.piece.rotation * int(k.channels) + own);
            if (WEIGHTED)
                ahead.row[half] = load_channels<false>(first_row[half], channels_left(half));
            else
                asm volatile("" : "+l"(first_row[half]));
        }
        fetch(threadIdx.x);
    }

    __device__ __forceinline__ void fetch(int i) {
        const KplanesArgs &k = pass.k;
        ahead.point = point_after;
        ahead.where = static_cast<const float3 *>(k.points)[ahead.point];
        ahead.factor = WEIGHTED ? static_cast<const float *>(k.cotangent)[ahead.point] : 1;
        for (int half = 0; !WEIGHTED && half < HALVES; half++)
            ahead.row[half] = load_channels<PLAIN>(first_row[half] + uint64_t(ahead.point) * unsigned(k.stride),
                                                   PLAIN ? V : channels_left(half));
        point_after = point_at(i + THREADS);
    }

    __device__ __forceinline__ void locate(float3 where, Corners (&cells)[PLANES]) const {
        Pair columns[3];
        float turned[3];
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            const int axis = column_axis(p);
            turned[axis] = turned_coordinate(turn.matrix, axis, where);
            columns[axis] = pair_at(turned[axis], int(pass.k.width), turn.tiles[p].column, lane.parity[axis]);
        }
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            const int axis = row_axis(p);
            Corners &cell = cells[p];
            cell.column = columns[column_axis(p)];
            cell.row =
                PLAIN ? columns[axis] : pair_at(turned[axis], int(pass.k.height), turn.tiles[p].row, lane.parity[axis]);
            for (int corner = 0; corner < CORNERS; corner++) {
                const unsigned in_row = cell.column.quad[corner % 2] * QUAD_BYTES + lane.in_quad[p];
                cell.address[corner] = (cell.row.quad[corner / 2] * ROW_BYTES + in_row) ^ corner * NODE_BYTES;
            }
        }
    }

    /* Returns the gradient by the rotated point. */
    __device__ __forceinline__ float3 visit(const Visitor &visitor) {
        Corners cells[PLANES];
        locate(visitor.where, cells);
        float by_column[PLANES] = {}, by_row[PLANES] = {};
#pragma unroll
        for (int half = 0; half < HALVES; half++) {
            Reading read[PLANES][V];
#pragma unroll
            for (int p = 0; p < PLANES; p++) {
                Channels values[CORNERS];
                for (int corner = 0; corner < CORNERS; corner++)
                    values[corner] = load_shared((cells[p].address[corner] ^ half * 4 * V) + p * TO_NEXT_PLANE);
                for (int v = 0; v < V; v++)
                    read[p][v] = read_cell(values[0].at[v], values[1].at[v], values[2].at[v], values[3].at[v],
                                           cells[p].column.share, cells[p].row.share);
            }
            Channels by_read[PLANES];
#pragma unroll
            for (int v = 0; v < V; v++) {
                const float g = visitor.factor * visitor.row[half].at[v];
                const float first_two = read[0][v].value * read[1][v].value, third = g * read[2][v].value;
                by_read[0].at[v] = third * read[1][v].value;
                by_read[1].at[v] = third * read[0][v].value;
                by_read[2].at[v] = g * first_two;
                by_weight[half].at[v] += visitor.factor * (first_two * read[2][v].value);
                for (int p = 0; p < PLANES; p++) {
                    by_column[p] += by_read[p].at[v] * read[p][v].by_column;
                    by_row[p] += by_read[p].at[v] * read[p][v].by_row;
                }
            }
#pragma unroll
            for (int p = 0; p < PLANES; p++)
                add_to_corners(pass, turn.tiles[p], p, cells[p], half, lane.twist, by_read[p]);
        }
        float pull[3] = {};
#pragma unroll
        for (int p = 0; p < PLANES; p++) {
            pull[column_axis(p)] += by_column[p] * cells[p].column.slope;
            pull[row_axis(p)] += by_row[p] * cells[p].row.slope;
        }
        return {pull[0], pull[1], pull[2]};
    }

    __device__ __forceinline__ void run() {
        const unsigned first_pull = turn.piece.rotation * unsigned(pass.k.count);
        for (int i = threadIdx.x; i < count; i += THREADS) {
            const Visitor visitor = ahead;
            fetch(i + THREADS);
            float4 *place = pass.pulls + (first_pull + visitor.point);
            const float4 earlier = pass.pulls && channel > 0 ? *place : float4{};
            const float3 pull = visit(visitor);
            if (pass.pulls)
                *place = {earlier.x + pull.x, earlier.y + pull.y, earlier.z + pull.z, 0};
        }
        for (int v = 0; WEIGHTED && pass.k.weight_gradient && v < V; v++) {
            const float sum = lanes_sum<WARP, HALVES>(by_weight[0].at[v] + __shfl_xor_sync(~0U, by_weight[1].at[v], 1));
            if (threadIdx.x % WARP < HALVES && v < channels_left(0))
                atomicAdd(pass.sums.weights + turn.piece.rotation * pass.k.channels + channel + Lane::channel(0) + v,
                          to_fixed(sum * turn.weight_scale));
        }
    }
};

/* The last warp prepares a turn ahead, and a turn's values are on their way while the last one's sums leave. */
template <bool WEIGHTED, bool PLAIN>
static __global__ void __launch_bounds__(THREADS, 1) scatter_pieces(const __grid_constant__ BrickPass pass) {
    __shared__ Turn turns[3];
    const bool prepares = threadIdx.x >= THREADS - WARP;
    const Lane lane;
    if (prepares)
        prepare_turn(pass, nullptr, turns[0]);
    __syncthreads();
    int last = -1, now = 0;
    for (; turns[now].piece.count > 0; last = now, now = (now + 1) % 3) {
        Turn &turn = turns[now];
        PieceScatterer<WEIGHTED, PLAIN> scatterer(pass, turn, lane);
        RowValues values;
        values.load<PLAIN>(pass, turn);
        __syncthreads();
        scatterer.begin();
        if (warp_has_row(pass)) {
            if (last >= 0)
                empty_row(pass, turns[last]);
            __syncwarp();
            values.store(turn);
        }
        if (prepares)
            prepare_turn(pass, &turn, turns[(now + 1) % 3]);
        __syncthreads();
        if (threadIdx.x < PLANES)
            choose_scale(turn, threadIdx.x);
        __syncthreads();

        scatterer.run();
    }
    __syncthreads();
    if (last >= 0 && warp_has_row(pass))
        empty_row(pass, turns[last]);
}

constexpr int UNFIX_ROUNDS = TILE_CHANNELS / 2;

/* Also readies the sums and the pieces for the next pass. A thread takes two channels of a few nodes. */
static __global__ void unfix_groups(const BrickPass pass) {
    const KplanesArgs &k = pass.k;
    const int plane = blockIdx.y, pairs = pass.groups * TILE_CHANNELS / 2, nodes = int(k.height * k.width);
    const int offset = threadIdx.x % pairs * 2, channel = pass.channel + offset;
    const int first = (blockIdx.x * UNFIX_ROUNDS * BLOCK + threadIdx.x) / pairs, step = BLOCK / pairs;
    const int64_t first_sum = int64_t(offset / TILE_CHANNELS * gridDim.y + plane) * nodes * TILE_CHANNELS;
    longlong2 *sums = reinterpret_cast<longlong2 *>(pass.sums.planes + first_sum + offset % TILE_CHANNELS);
    longlong2 pair[UNFIX_ROUNDS] = {};
    for (int round = 0; round < UNFIX_ROUNDS; round++)
        if (first + round * step < nodes)
            pair[round] = sums[(first + round * step) * (TILE_CHANNELS / 2)];
    if (thread_index() == 0 && plane == 0)
        *pass.bricks.taken = 0;
    const float unit = 1 / fixed_scale(k, pass.sums.largest, plane / PLANES, plane % PLANES);
    for (int round = 0; round < UNFIX_ROUNDS; round++) {
        const int node = first + round * step;
        if (node >= nodes || channel >= k.channels)
            return;
        if (pass.channel + 2 * pairs < k.channels)
            sums[node * (TILE_CHANNELS / 2)] = {};
        float *gradient =
            static_cast<float *>(k.plane_gradient) + (int64_t(plane) * nodes + node) * k.channels + channel;
        gradient[0] = float(pair[round].x) * unit;
        if (channel + 1 < k.channels)
            gradient[1] = float(pair[round].y) * unit;
    }
}

/* ---- The host ---- */

static int multiprocessors() {
    int device = 0, count = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
    return count;
}

static int room_for_tiles(const gp_stream *stream) {
    return int(gp_shared_memory_limit(stream) - round_up(3 * sizeof(Turn), 1024));
}

/* On the shorter side, it has a cell to spare at each end, for rounding. */
static int tile_side(const Bricks &bricks, int64_t nodes) {
    const int64_t cells =
        nodes == bricks.nodes ? bricks.side : (bricks.side + 2) * (nodes - 1) / (bricks.nodes - 1) + 2;
    return int(round_up(lesser(cells + 1, nodes), 2));
}

static int tile_bytes(const Bricks &bricks) {
    return bricks.tile_height / 2 * ROW_BYTES;
}

/* The fewest bricks whose tiles fit. */
static Bricks cut_bricks(const gp_stream *stream, const KplanesArgs &k) {
    Bricks bricks = {};
    bricks.nodes = int(greater(k.height, k.width));
    for (int across = 1; across * across * across <= kplanes_most_bricks(&k, k.weights); across++) {
        bricks.side = int(divide_up(bricks.nodes - 1, across));
        bricks.tile_height = tile_side(bricks, k.height);
        bricks.tile_width = tile_side(bricks, k.width);
        if (max(bricks.tile_height, bricks.tile_width) > TILE_SIDE || tile_bytes(bricks) > room_for_tiles(stream))
            continue;
        bricks.across = across;
        bricks.count = across * across * across;
        bricks.per_cell = 1 / float(bricks.side);
        return bricks;
    }
    return {};
}

Bricks bricks_for(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout) {
    Bricks bricks = cut_bricks(stream, k);
    const int64_t points = k.rotation_count * k.count;
    bricks.piece = int(greater(lesser(points / FEW_PIECES, LARGEST_PIECE), KPLANES_LEAST_PIECE));

    bricks.most_pieces = int(k.rotation_count * bricks.count + points / bricks.piece);
    char *workspace = static_cast<char *>(k.workspace);
    bricks.magnitudes = reinterpret_cast<unsigned *>(workspace + layout.magnitudes);
    bricks.largest = reinterpret_cast<unsigned *>(workspace + layout.brick_largest);
    bricks.span_counts = reinterpret_cast<int *>(workspace + layout.span_counts);
    bricks.starts = reinterpret_cast<int *>(workspace + layout.brick_starts);
    bricks.order = reinterpret_cast<int *>(workspace + layout.order);
    bricks.pieces = reinterpret_cast<Piece *>(workspace + layout.pieces);
    bricks.taken = reinterpret_cast<int *>(workspace + layout.pieces_taken);
    return bricks;
}

template <bool WEIGHTED>
static void run_pass(const gp_stream *stream, const BrickPass &pass) {
    const KplanesArgs &k = pass.k;
    const bool plain = k.channels % V == 0 && k.height == k.width;
    const auto kernel = plain ? scatter_pieces<WEIGHTED, true> : scatter_pieces<WEIGHTED, false>;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, room_for_tiles(stream));
    const int blocks = multiprocessors();
    kernel<<<blocks, THREADS, tile_bytes(pass.bricks), cuda_stream(stream)>>>(pass);
    const dim3 grid(unsigned(divide_up(k.height * k.width * pass.groups, BLOCK)), unsigned(PLANES * k.rotation_count));
    unfix_groups<<<grid, BLOCK, 0, cuda_stream(stream)>>>(pass);
}

void scatter_by_bricks(const gp_stream *stream, const KplanesArgs &k, const Bricks &bricks, const Sums &sums,
                       float4 *pulls) {
    const KplanesWalk walk = kplanes_walk(&k, true, false); /* for whose channels the sums have room */
    BrickPass pass = {k, bricks, sums, pulls};

    for (; pass.channel < k.channels; pass.channel += pass.groups * TILE_CHANNELS) {
        pass.groups = int(divide_up(lesser(k.channels - pass.channel, walk.vector * walk.lanes), TILE_CHANNELS));

        (k.weights ? run_pass<true> : run_pass<false>)(stream, pass);
    }
}
#endif
