/* A counting sort of the points by brick. It is stable, so every run gives each thread of the scatter the same points.
 * A warp takes one span of consecutive points on one rotation, and keeps its counters in shared memory. */
#if REAL_BITS == 32
#include "kplanes/bricks.cuh"

constexpr int ROW_LANES = 8, MAGNITUDE_BLOCKS = 2048, SCAN_BLOCK = WARP * WARP, LAST_PIECES = 384, NO_BRICK = -1;

/* LANES threads read each point's row of the cotangent, V numbers at a time. */
template <int LANES, int V>
static __global__ void find_magnitudes(const KplanesArgs k, unsigned *magnitudes, double *largest) {
    struct alignas(4 * V) Word {
        float at[V];
    };
    const int length = k.weights ? 1 : int(k.rotation_count * k.channels / V);
    const int64_t stride = k.weights ? 1 : k.stride / V;
    unsigned of_all = 0;
    for (int64_t first = blockIdx.x * (BLOCK / LANES); first < k.count; first += gridDim.x * (BLOCK / LANES)) {
        const int64_t point = lesser(first + threadIdx.x / LANES, k.count - 1);
        const Word *row = static_cast<const Word *>(k.cotangent) + point * stride;
        unsigned most = 0;
#pragma unroll 4
        for (int i = threadIdx.x % LANES; i < length; i += LANES) {
            const Word word = row[i];
            for (float x : word.at)
                most = max(most, magnitude_bits(x));
        }
        most = lanes_max<LANES>(most);
        if (threadIdx.x % LANES == 0)
            magnitudes[point] = most;
        of_all = max(of_all, most);
    }
    const Fixed bits = __double_as_longlong(fabs(double(__uint_as_float(lanes_max<WARP>(of_all)))));
    Fixed *place = reinterpret_cast<Fixed *>(largest + LARGEST_COTANGENT);
    if (threadIdx.x % WARP == 0 && bits > __ldcg(place))
        atomicMax(place, bits);
}

/* Calls visit(point, where it is, its magnitude, its brick) with the whole warp, for the points of this block's span.
 */
template <class Visit>
static __device__ __forceinline__ void for_span(const KplanesArgs &k, const Bricks &bricks, Visit visit) {
    constexpr int AHEAD = 4;
    const int count = int(k.count), length = int(divide_up(count, KPLANES_SPANS * WARP)) * WARP;
    const int end = min(int(blockIdx.x + 1) * length, count);
    float matrix[9];
    for (int i = 0; i < 9; i++)
        matrix[i] = static_cast<const float *>(k.rotations)[9 * blockIdx.y + i];
    for (int first = blockIdx.x * length; first < end; first += AHEAD * WARP) {
        float3 where[AHEAD];
        unsigned magnitude[AHEAD];
        for (int i = 0; i < AHEAD; i++) {
            const int point = min(first + i * WARP + int(threadIdx.x), end - 1);
            where[i] = static_cast<const float3 *>(k.points)[point];
            magnitude[i] = bricks.magnitudes[point];
        }
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            const int point = first + i * WARP + threadIdx.x;
            int brick = 0;
            for (int axis = 0; axis < 3; axis++) {
                const float index = node_index(turned_coordinate(matrix, axis, where[i]), bricks.nodes);
                brick = brick * bricks.across + int((lower_node(index, bricks.nodes) + 0.5F) * bricks.per_cell);
            }
            visit(point < end ? point : -1, where[i], magnitude[i], point < end && magnitude[i] ? brick : NO_BRICK);
        }
    }
}

static __device__ __forceinline__ int *counts_of_span(const Bricks &bricks, int span) {
    return bricks.span_counts + (blockIdx.y * KPLANES_SPANS + span) * bricks.count;
}

static __global__ void count_points(const KplanesArgs k, const Bricks bricks, gp_reporter reporter) {
    extern __shared__ int counters[];
    unsigned *most = reinterpret_cast<unsigned *>(counters + bricks.count);
    for (int i = threadIdx.x; i < 2 * bricks.count; i += WARP)
        counters[i] = 0;
    __syncwarp();
    for_span(k, bricks, [&](int point, float3 where, unsigned magnitude, int brick) {
        if (point >= 0 && !is_finite_point(where.x, where.y, where.z))
            gp_report(reporter, point);
        if (brick != NO_BRICK) {
            atomicAdd(counters + brick, 1);
            atomicMax(most + brick, magnitude);
        }
    });
    __syncwarp();
    unsigned *largest = bricks.largest + blockIdx.y * bricks.count;
#pragma unroll 4
    for (int brick = threadIdx.x; brick < bricks.count; brick += WARP) {
        counts_of_span(bricks, blockIdx.x)[brick] = counters[brick];
        if (most[brick] > __ldcg(largest + brick))
            atomicMax(largest + brick, most[brick]);
    }
}

/* A lane takes a brick, and a warp some of the spans. */
static __global__ void __launch_bounds__(SCAN_BLOCK) scan_spans(const Bricks bricks) {
    constexpr int SPANS = KPLANES_SPANS / WARP;
    __shared__ int of_warp[WARP][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, brick = blockIdx.x * WARP + lane;
    int counts[SPANS], sum = 0;
    for (int i = 0; i < SPANS; i++) {
        counts[i] = brick < bricks.count ? counts_of_span(bricks, warp * SPANS + i)[brick] : 0;
        sum += counts[i];
    }
    of_warp[warp][lane] = sum;
    __syncthreads();
    if (brick >= bricks.count)
        return;
    int before = 0;
    for (int other = 0; other < warp; other++)
        before += of_warp[other][lane];
    for (int i = 0; i < SPANS; i++) {
        counts_of_span(bricks, warp * SPANS + i)[brick] = before;
        before += counts[i];
    }
    if (warp == WARP - 1)
        bricks.starts[blockIdx.y * bricks.count + brick] = before;
}

/* The sum over the threads before this one, and over earlier calls, whose total `carried` keeps. */
static __device__ int sum_before(int mine, int &carried) {
    __shared__ int of_warp[WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    int sum = mine;
    for (int offset = 1; offset < WARP; offset *= 2) {
        const int lower = __shfl_up_sync(~0U, sum, offset);
        sum += lane >= offset ? lower : 0;
    }
    __syncthreads();
    if (lane == WARP - 1)
        of_warp[warp] = sum;
    __syncthreads();
    sum += carried + lanes_sum<WARP>(lane < warp ? of_warp[lane] : 0);
    carried += lanes_sum<WARP>(of_warp[lane]);
    return sum - mine;
}

/* Blocks finish together if the last pieces are the smallest. The earlier ones stay in order, for the cache's sake. */
static __device__ void put_largest_first(Piece *pieces, int count) {
    __shared__ int keys[LAST_PIECES];
    const Piece piece = threadIdx.x < count ? pieces[threadIdx.x] : Piece{};
    const int key = piece.count * LAST_PIECES - int(threadIdx.x);
    if (threadIdx.x < LAST_PIECES)
        keys[threadIdx.x] = key;
    __syncthreads();
    if (threadIdx.x >= count)
        return;
    int larger = 0;
    for (int other : keys)
        larger += other > key;
    pieces[larger] = piece;
}

static __global__ void __launch_bounds__(SCAN_BLOCK) cut_pieces(const Bricks bricks, int rotations) {
    int all_points = 0, all_pieces = 0;
    for (int first = 0; first < rotations * bricks.count; first += SCAN_BLOCK) {
        const int i = first + threadIdx.x, points = i < rotations * bricks.count ? bricks.starts[i] : 0;
        const int pieces = (points + bricks.piece - 1) / bricks.piece;
        const int start = sum_before(points, all_points), place = sum_before(pieces, all_pieces);
        if (!points)
            continue;
        bricks.starts[i] = start;
        for (int n = 0; n < pieces; n++)
            bricks.pieces[place + n] = {i / bricks.count, i % bricks.count, start + n * bricks.piece,
                                        min(bricks.piece, points - n * bricks.piece)};
    }
    for (int i = all_pieces + threadIdx.x; i < bricks.most_pieces; i += SCAN_BLOCK)
        bricks.pieces[i] = {};
    __syncthreads();
    const int last = min(all_pieces, LAST_PIECES);
    put_largest_first(bricks.pieces + all_pieces - last, last);
}

static __global__ void place_points(const KplanesArgs k, const Bricks bricks, float4 *pulls) {
    extern __shared__ int counters[];
#pragma unroll 4
    for (int brick = threadIdx.x; brick < bricks.count; brick += WARP)
        counters[brick] = bricks.starts[blockIdx.y * bricks.count + brick] + counts_of_span(bricks, blockIdx.x)[brick];
    for_span(k, bricks, [&](int point, float3, unsigned, int brick) {
        const unsigned alike = __match_any_sync(~0U, brick);
        const int rank = __popc(alike & ((1U << threadIdx.x) - 1));
        __syncwarp();
        const int place = brick != NO_BRICK ? counters[brick] : 0;
        __syncwarp();
        if (brick != NO_BRICK)
            bricks.order[place + rank] = point;
        else if (point >= 0 && pulls)
            pulls[blockIdx.y * k.count + point] = {};
        if (brick != NO_BRICK && rank == 0)
            counters[brick] = place + __popc(alike);
    });
}

void sort_into_bricks(const gp_stream *stream, const KplanesArgs &k, const Bricks &bricks, double *largest,
                      float4 *pulls) {
    const cudaStream_t cuda = cuda_stream(stream);
    const unsigned rotations = unsigned(k.rotation_count);
    auto find =
        k.rotation_count * k.channels <= 2 * ROW_LANES * 4 ? find_magnitudes<2, 4> : find_magnitudes<ROW_LANES, 4>;
    if (k.weights)
        find = find_magnitudes<1, 1>;
    else if (k.channels % 4)
        find = find_magnitudes<ROW_LANES, 1>;
    find<<<MAGNITUDE_BLOCKS, BLOCK, 0, cuda>>>(k, bricks.magnitudes, largest);
    const dim3 spans(KPLANES_SPANS, rotations);
    count_points<<<spans, WARP, 2 * bricks.count * sizeof(int), cuda>>>(k, bricks, stream->reporter);
    scan_spans<<<dim3(unsigned(divide_up(bricks.count, WARP)), rotations), SCAN_BLOCK, 0, cuda>>>(bricks);
    cut_pieces<<<1, SCAN_BLOCK, 0, cuda>>>(bricks, int(rotations));
    place_points<<<spans, WARP, bricks.count * sizeof(int), cuda>>>(k, bricks, pulls);
}
#endif
