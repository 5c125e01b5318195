/* The gradients of round atoms where b is at right angles to a and c. Each Gaussian is then a factor along y times one
 * across, so a voxel needs no exponential of its own. A warp tabulates the first factor for each row of the box, and a
 * lane takes a few lines along y at once, which share the table's loads. */
#ifndef KERNELS_SPLAT_ROWS_CUH
#define KERNELS_SPLAT_ROWS_CUH

#include "xtal/splat_gradients.h"

/* The factors along y, with the heights; and those times stiffness ry, and times (stiffness ry)^2. */
struct alignas(16) Row {
    real shape[TERMS], pull[TERMS], spread[TERMS], unused;
};

/* A lane fills one entry of each array. Places beyond the box repeat its last. */
struct BoxTable {
    Row rows[WARP];
    uint32_t places[3][WARP]; /* along each axis; a voxel's place in the grid is their sum */
};

static __device__ __forceinline__ void tabulate(const SplatArgs &splat, const ToCartesian &o, const Box &box,
                                                const RoundTerm (&terms)[TERMS], BoxTable &table) {
    const int lane = threadIdx.x % WARP;
    const real ry = o.yy * (box.from_atom[1] + real(lane));
    Row row = {};
    for (int k = 0; k < TERMS; k++) {
        row.shape[k] = terms[k].height * decay2(terms[k].rate * (ry * ry));
        row.pull[k] = row.shape[k] * (terms[k].stiffness * ry);
        row.spread[k] = row.pull[k] * (terms[k].stiffness * ry);
    }
    if (lane < box.size[1])
        table.rows[lane] = row;
    uint32_t stride = 1;
    for (int i = 2; i >= 0; i--) {
        const int voxel = box.start[i] + min(lane, box.size[i] - 1);
        table.places[i][lane] =
            stride * wrapped_near(voxel - (voxel < splat.grid[i] ? 0 : splat.grid[i]), splat.grid[i]);
        stride *= splat.grid[i];
    }
    __syncwarp();
}

/* A line along y. Its sums over the rows give the slopes across it. */
struct CrossLine {
    uint32_t place; /* of its voxel at y = 0 */
    real rx, rz, across[TERMS], sums[TERMS];

    /* Beyond the box, it repeats the last line with no weight. */
    __device__ __forceinline__ void begin(const ToCartesian &o, const Box &box, const RoundTerm (&terms)[TERMS],
                                          const BoxTable &table, int index) {
        const int within = min(index, box.size[0] * box.size[2] - 1);
        const int x = int(__fdividef(float(within) + 0.5F, float(box.size[2]))), z = within - x * box.size[2];
        const real dx = box.from_atom[0] + real(x), dz = box.from_atom[2] + real(z);
        place = table.places[0][x] + table.places[2][z];
        rx = o.xx * dx + o.xz * dz;
        rz = o.zz * dz;
        for (int k = 0; k < TERMS; k++) {
            across[k] = decay2(terms[k].rate * (rx * rx + rz * rz) + real(index == within ? 0 : -INFINITY));
            sums[k] = 0;
        }
    }

    __device__ __forceinline__ void finish(const RoundTerm (&terms)[TERMS], real (&slopes)[ROUND_SLOPES]) const {
        real pull = 0, spread = 0;
        for (int k = 0; k < TERMS; k++) {
            const real mass = sums[k] * across[k], force = mass * terms[k].stiffness;
            slopes[BY_OCC] += mass;
            pull += force;
            spread += force * terms[k].stiffness;
        }
        slopes[BY_XYZ] += pull * rx;
        slopes[BY_XYZ + 2] += pull * rz;
        slopes[BY_U] += spread * (rx * rx + rz * rz) - 3 * pull;
    }
};

/* Its sums over the lines give the slopes along y. */
template <int LINES>
static __device__ __forceinline__ void add_row(const Row row, const real (&values)[LINES], CrossLine (&lines)[LINES],
                                               real (&slopes)[ROUND_SLOPES]) {
    for (int k = 0; k < TERMS; k++) {
        real sum = values[0] * lines[0].across[k];
        for (int l = 1; l < LINES; l++)
            sum += values[l] * lines[l].across[k];
        for (int l = 0; l < LINES; l++)
            lines[l].sums[k] += values[l] * row.shape[k];
        slopes[BY_XYZ + 1] += sum * row.pull[k];
        slopes[BY_U] += sum * row.spread[k];
    }
}

/* The loads of AHEAD rows are in flight together. */
template <int LINES, int AHEAD>
static __device__ __forceinline__ void add_rows(const real *cotangent, const BoxTable &table, int count,
                                                CrossLine (&lines)[LINES], real (&slopes)[ROUND_SLOPES]) {
#pragma unroll 1
    for (int y = 0; y < count; y += AHEAD) {
        real values[AHEAD][LINES];
        for (int i = 0; i < AHEAD; i++)
            for (int l = 0; l < LINES; l++)
                values[i][l] = __ldg(cotangent + (lines[l].place + table.places[1][y + i]));
#pragma unroll
        for (int i = 0; i < AHEAD; i++)
            if (y + i < count)
                add_row(table.rows[y + i], values[i], lines, slopes);
    }
}

/* Takes the lines from `first` on, with as few for each lane as hold them, and at most LINES. */
template <int LINES, int AHEAD>
static __device__ __forceinline__ void add_lines(const ToCartesian &o, const Box &box, const RoundTerm (&terms)[TERMS],
                                                 const real *cotangent, const BoxTable &table, int first,
                                                 real (&slopes)[ROUND_SLOPES]) {
    if constexpr (LINES > 1)
        if (box.size[0] * box.size[2] - first <= (LINES - 1) * WARP)
            return add_lines<LINES - 1, AHEAD>(o, box, terms, cotangent, table, first, slopes);
    CrossLine lines[LINES];
#pragma unroll
    for (int l = 0; l < LINES; l++)
        lines[l].begin(o, box, terms, table, first + l * WARP + threadIdx.x % WARP);
    add_rows<LINES, AHEAD>(cotangent, table, box.size[1], lines, slopes);
#pragma unroll
    for (int l = 0; l < LINES; l++)
        lines[l].finish(terms, slopes);
}

/* False if the box is too large for the table. */
template <int LINES, int AHEAD>
static __device__ __forceinline__ bool add_box_by_rows(const SplatArgs &splat, const ToCartesian &o, const Box &box,
                                                       const RoundTerm (&terms)[TERMS], const real *cotangent,
                                                       BoxTable &table, real (&slopes)[ROUND_SLOPES]) {
    if (max(box.size[0], box.size[2]) > WARP || box.size[1] > WARP / AHEAD * AHEAD)
        return false;
    asm("" : "+l"(cotangent)); /* or the member's offset would be added again for each load */
    tabulate(splat, o, box, terms, table);
    for (int first = 0; first < box.size[0] * box.size[2]; first += LINES * WARP)
        add_lines<LINES, AHEAD>(o, box, terms, cotangent, table, first, slopes);
    return true;
}

#endif
