/* From the lattice to the points, and back. A thread takes one point on one rotation. */
#if REAL_BITS == 32
#include "kplanes/bricks.cuh"
#include "kplanes/lattice.cuh"

constexpr int TAPS = 3; /* on each axis: a cell's lower node, its middle and its upper node */

namespace {

struct Place {
    int cell;                 /* where its first value is in the rotation's lattice, in fours */
    float share[3], slope[3]; /* of the upper node on each axis; of that share by the coordinate */
};

/* A quadratic, and its derivative by the share. */
struct Curve {
    float value, rate;
};

} // namespace

static __device__ __forceinline__ Place place_of(const KplanesArgs &k, int point, gp_reporter reporter) {
    const float3 where = static_cast<const float3 *>(k.points)[point];
    if (!is_finite_point(where.x, where.y, where.z))
        gp_report(reporter, point);
    const int side = int(k.width), strides[] = {1, side, 2 * side * side};
    Place place = {};
    for (int axis = 0; axis < 3; axis++) {
        const float turned = turned_coordinate(static_cast<const float *>(k.rotations) + 9 * blockIdx.y, axis, where);
        const float index = node_index(turned, side), last = float(side - 1);
        const int lower = lower_node(index, side);
        place.cell += lower * strides[axis];
        place.share[axis] = __saturatef(index - float(lower));
        place.slope[axis] = index > 0 && index < last ? last / 2 : 0;
    }
    return place;
}

/* The middle value is four times too large. */
static __device__ __forceinline__ float basis(int tap, float t) {
    return tap == 0 ? (1 - t) * (1 - 2 * t) : tap == 1 ? t * (1 - t) : t * (2 * t - 1);
}

static __device__ __forceinline__ Curve curve_at(const float (&at)[TAPS], float t) {
    const float rise = fmaf(-4, at[0], at[1]), fall = fmaf(-4, at[2], at[1]);
    return {basis(0, t) * at[0] + basis(1, t) * at[1] + basis(2, t) * at[2], (0.75F - t) * rise + (0.25F - t) * fall};
}

/* The derivatives by the rotated point, and then the weighted sum itself. */
static __device__ __forceinline__ float4 read_lattice(const KplanesArgs &k, const float *lattice, const Place &place) {
    const int side = int(k.width);
    const float4 *cell = reinterpret_cast<const float4 *>(lattice + blockIdx.y * lattice_size(k)) + place.cell;
    float values[TAPS], by_x[TAPS], by_y[TAPS];
#pragma unroll
    for (int z = 0; z < TAPS; z++, cell += side * side) {
        const float4 own = cell[0], right = cell[1], below = cell[side];
        const Curve rows[] = {curve_at({own.x, own.y, right.x}, place.share[0]),
                              curve_at({own.z, own.w, right.z}, place.share[0]),
                              curve_at({below.x, below.y, cell[side + 1].x}, place.share[0])};
        const Curve face = curve_at({rows[0].value, rows[1].value, rows[2].value}, place.share[1]);
        values[z] = face.value;
        by_x[z] = curve_at({rows[0].rate, rows[1].rate, rows[2].rate}, place.share[1]).value;
        by_y[z] = face.rate;
    }
    const Curve whole = curve_at(values, place.share[2]);
    return {curve_at(by_x, place.share[2]).value * place.slope[0],
            curve_at(by_y, place.share[2]).value * place.slope[1], whole.rate * place.slope[2], whole.value};
}

static __global__ void gather_points(const KplanesArgs k, const float *__restrict__ lattice, float *by_rotation,
                                     gp_reporter reporter) {
    const int point = int(thread_index());
    if (point < k.count)
        by_rotation[blockIdx.y * k.count + point] = read_lattice(k, lattice, place_of(k, point, reporter)).w;
}

static __device__ __forceinline__ float lattice_scale(const KplanesArgs &k, const double *largest) {
    return scale_for_sum(double(k.count) * largest[LARGEST_COTANGENT]);
}

/* The warp goes through its points together, with a lane for each of a cell's 27 values. Samples of a ray that share a
 * cell are added to it at once. */
static __device__ __forceinline__ void add_to_lattice(Fixed *sums, int side, const Place &place, float amount) {
    constexpr int AT_ONCE = 4;
    __shared__ float4 of_warp[BLOCK / WARP][3][TAPS][WARP / AT_ONCE + 1]; /* padded, to spread the taps over banks */
    auto &factors = of_warp[threadIdx.x / WARP];
    const int lane = threadIdx.x % WARP, cell = amount != 0 ? place.cell : -1;
    for (int axis = 0; axis < 3; axis++)
        for (int tap = 0; tap < TAPS; tap++)
            reinterpret_cast<float *>(factors[axis][tap])[lane] = basis(tap, place.share[axis]) * (axis ? 1 : amount);
    const int next = __shfl_down_sync(~0U, cell, 1);
    const unsigned ends = __ballot_sync(~0U, cell >= 0 && (next != cell || lane == WARP - 1));
    __syncwarp();
    const int x = lane % TAPS, y = lane / TAPS % TAPS, z = min(lane / (TAPS * TAPS), TAPS - 1);
    sums += 4 * ((z * side + y / 2) * side + x / 2) + 2 * (y % 2) + x % 2;
    float sum = 0;
    for (int first = 0; first < WARP && ends >> first; first += AT_ONCE) {
        const float4 a = factors[0][x][first / AT_ONCE], b = factors[1][y][first / AT_ONCE];
        const float4 c = factors[2][z][first / AT_ONCE];
        const float terms[] = {a.x * b.x * c.x, a.y * b.y * c.y, a.z * b.z * c.z, a.w * b.w * c.w};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            sum += terms[i];
            if (!(ends >> first & 1 << i))
                continue;
            const int left = __shfl_sync(~0U, cell, first + i);
            if (lane < TAPS * TAPS * TAPS)
                atomicAdd(sums + 4 * left, to_fixed(sum));
            sum = 0;
        }
    }
}

static __global__ void scatter_points(const KplanesArgs k, const float *__restrict__ lattice, float4 *pulls,
                                      Fixed *sums, const double *largest, gp_reporter reporter) {
    const int point = int(thread_index());
    const Place place = place_of(k, min(point, int(k.count) - 1), reporter);
    const float factor = point < k.count ? static_cast<const float *>(k.cotangent)[point] : 0;
    if (pulls && point < k.count) {
        const float4 read = factor != 0 ? read_lattice(k, lattice, place) : float4{};
        pulls[blockIdx.y * k.count + point] = {factor * read.x, factor * read.y, factor * read.z, 0};
    }
    if (sums)
        add_to_lattice(sums + blockIdx.y * lattice_size(k), int(k.width), place,
                       factor != 0 ? factor * lattice_scale(k, largest) : 0);
}

static dim3 point_grid(const KplanesArgs &k) {
    return {unsigned(divide_up(k.count, BLOCK)), unsigned(k.rotation_count)};
}

template <class T>
static T *in_workspace(const KplanesArgs &k, int64_t offset) {
    return reinterpret_cast<T *>(static_cast<char *>(k.workspace) + offset);
}

void gather_by_lattice(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout) {
    float *lattice = in_workspace<float>(k, layout.lattice);
    fill_lattice(stream, k, lattice);
    gather_points<<<point_grid(k), BLOCK, 0, cuda_stream(stream)>>>(
        k, lattice, in_workspace<float>(k, layout.by_rotation), stream->reporter);
}

/* The lattice's cotangent takes the place of its values. */
void scatter_by_lattice(const gp_stream *stream, const KplanesArgs &k, const KplanesLayout &layout) {
    float *lattice = in_workspace<float>(k, layout.lattice);
    const double *largest = in_workspace<double>(k, layout.largest);
    float4 *pulls = k.point_gradient || k.rotation_gradient ? in_workspace<float4>(k, layout.by_rotation) : nullptr;
    Fixed *sums = k.plane_gradient || k.weight_gradient ? in_workspace<Fixed>(k, layout.plane_sums) : nullptr;
    if (pulls)
        fill_lattice(stream, k, lattice);
    scatter_points<<<point_grid(k), BLOCK, 0, cuda_stream(stream)>>>(k, lattice, pulls, sums, largest,
                                                                     stream->reporter);
    if (!sums)
        return;
    for_each(stream, k.rotation_count * lattice_size(k) / 4, [=] __device__(int64_t i) {
        const longlong2 near = reinterpret_cast<longlong2 *>(sums)[2 * i],
                        far = reinterpret_cast<longlong2 *>(sums)[2 * i + 1];
        const float unit = 1 / lattice_scale(k, largest);
        reinterpret_cast<float4 *>(lattice)[i] = {float(near.x) * unit, float(near.y) * unit, float(far.x) * unit,
                                                  float(far.y) * unit};
    });
    contract_lattice(stream, k, lattice, in_workspace<float>(k, layout.halves));
}
#endif
