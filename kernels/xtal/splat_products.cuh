/* Draws round atoms on tensor cores, where the cell has only right angles. Each Gaussian is then a product of factors
 * along x, y and z, and a tile is the matrix product of [64 columns, Gaussians] and [Gaussians, 8 voxels along z].
 * To keep float32's precision, each number is the sum of two in float16.
 *
 * Lane 4 i + j works out the factors at voxel i of each axis, for atoms 2 j and 2 j + 1 of a group of eight. Its
 * sums[c][x] are those at y = i and z = 2 j + c. */
#ifndef KERNELS_SPLAT_PRODUCTS_CUH
#define KERNELS_SPLAT_PRODUCTS_CUH

#include "xtal/splat_tiles.h"

#include <cuda_fp16.h>

constexpr int GROUP = 8, PAIRS = GROUP / 2;
constexpr float HALF_SCALE = 0x1p14F; /* puts numbers of at most 1 near the top of float16's range */

/* Its size is an odd number of 16-byte words. */
struct alignas(16) ProductStamp {
    float from_atom[3], unused;
    struct {
        float rate, height; /* for each square voxel along x; relative to the greatest of those drawn together */
    } terms[TERMS];
    float padding[6];
};

struct alignas(8) SplitPair {
    __half2 high, low;
};

/* The factors along x, which the lanes hand to each other. */
struct alignas(16) SharedFactors {
    SplitPair at[TERMS][TILE / 2][PAIRS][2];
};

static __device__ __forceinline__ SplitPair split_pair(float first, float second) {
    const __half2 high = __floats2half2_rn(first, second);
    return {high, __floats2half2_rn(first - __low2float(high), second - __high2float(high))};
}

static __device__ __forceinline__ SplitPair operator*(SplitPair a, SplitPair b) {
    const __half2 high = __hmul2_rn(a.high, b.high), lost = __hfma2(a.high, b.high, __hneg2(high));
    return {high, __hfma2(a.high, b.low, __hfma2(a.low, b.high, lost))};
}

/* sums[16, 8] += a[16, 8] b[8, 8] */
static __device__ __forceinline__ void multiply_add(float (&sums)[4], __half2 upper, __half2 lower, __half2 b) {
    auto bits = [](const __half2 &pair) { return reinterpret_cast<const unsigned &>(pair); };
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(bits(upper)), "r"(bits(lower)), "r"(bits(b)));
}

/* Each lane makes one, which is blank if it has no visitor. Returns what the products must be multiplied by. */
static __device__ __forceinline__ float make_product_stamps(const SplatArgs &splat, const Visitor *visitor,
                                                            ProductStamp &stored) {
    float from_atom[3] = {}, rates[TERMS] = {}, heights[TERMS] = {}, greatest = 0x1p-90F;
    if (visitor) {
        const RoundAtom atom = splat.round_atoms[visitor->link - 1];
        for (int i = 0; i < 3; i++)
            from_atom[i] = float(visitor->origin[i] - atom.voxel[i]) - atom.offset[i];
        for (int k = 0; k < TERMS; k++) {
            rates[k] = atom.terms[k].rate;
            heights[k] = atom.terms[k].height;
            greatest = fmaxf(greatest, fabsf(heights[k]));
        }
    }
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        greatest = fmaxf(greatest, __shfl_xor_sync(~0U, greatest, offset));
    const unsigned power = __float_as_uint(greatest) & 0x7f800000; /* a power of two scales exactly */
    const float scale = __uint_as_float(((2 * 127U + 14) << 23) - power);
    for (int i = 0; i < 3; i++)
        stored.from_atom[i] = from_atom[i];
    for (int k = 0; k < TERMS; k++)
        stored.terms[k] = {rates[k], heights[k] * scale};
    return __uint_as_float(power) / (HALF_SCALE * HALF_SCALE);
}

/* Tensor cores round towards zero, so they add up only one group, and keep the small products apart. */
static __device__ __forceinline__ void draw_group(const ProductStamp *group, const float (&aspect)[3], float scale,
                                                  SharedFactors &along_x, real (&sums)[2][TILE]) {
    const int voxel = threadIdx.x % WARP / PAIRS, pair = threadIdx.x % PAIRS;
    const ProductStamp *atoms = group + 2 * pair;
    float squares[2][3];
    for (int a = 0; a < 2; a++) {
        for (int i = 0; i < 3; i++) {
            const float distance = atoms[a].from_atom[i] + float(voxel);
            squares[a][i] = distance * distance * (i ? aspect[i] : 1);
        }
    }
    auto factor = [&](int a, int k, int axis) { return float(decay2(atoms[a].terms[k].rate * squares[a][axis])); };
    __syncwarp();
    for (int k = 0; k < TERMS; k++)
        along_x.at[k][voxel / 2][pair][voxel % 2] = split_pair(factor(0, k, 0), factor(1, k, 0));
    __syncwarp();
    float products[TILE / 2][4] = {}, smaller[TILE / 2][4] = {};
#pragma unroll
    for (int k = 0; k < TERMS; k++) {
        const SplitPair y = split_pair(HALF_SCALE * factor(0, k, 1), HALF_SCALE * factor(1, k, 1));
        const SplitPair z =
            split_pair(atoms[0].terms[k].height * factor(0, k, 2), atoms[1].terms[k].height * factor(1, k, 2));
#pragma unroll
        for (int x = 0; x < TILE / 2; x++) {
            const SplitPair even = along_x.at[k][x][pair][0] * y, odd = along_x.at[k][x][pair][1] * y;
            multiply_add(smaller[x], even.low, odd.low, z.high);
            multiply_add(smaller[x], even.high, odd.high, z.low);
            multiply_add(products[x], even.high, odd.high, z.high);
        }
    }
    for (int x = 0; x < TILE; x++)
        for (int c = 0; c < 2; c++)
            sums[c][x] += scale * (products[x / 2][x % 2 * 2 + c] + smaller[x / 2][x % 2 * 2 + c]);
}

static __device__ __forceinline__ void store_products(const SplatArgs &splat, const Tile &tile,
                                                      const real (&sums)[2][TILE]) {
    const int z = threadIdx.x % PAIRS * 2, depth = splat.grid[2] - tile.origin[2] - z;
    real *column = tile_column(&splat, &tile, 0, threadIdx.x / PAIRS);
    if (!column || depth <= 0)
        return;
    const int plane = splat.grid[1] * splat.grid[2], width = splat.grid[0] - tile.origin[0];
    const bool aligned = splat.grid[2] % 2 == 0 && reinterpret_cast<uintptr_t>(splat.density) % sizeof(float2) == 0;
    column += z;
    if (aligned && width >= TILE) {
        for (int x = 0; x < TILE; x++, column += plane)
            *reinterpret_cast<float2 *>(column) = {float(sums[0][x]), float(sums[1][x])};
        return;
    }
    for (int x = 0; x < TILE; x++, column += plane)
        for (int c = 0; c < 2; c++)
            if (x < width && c < depth)
                column[c] = sums[c][x];
}

#endif
