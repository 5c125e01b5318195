/* What one ray gives to a brick of voxels, whose sums are integers in shared memory. */
#ifndef KERNELS_TOMO_CONE_BRICKS_CUH
#define KERNELS_TOMO_CONE_BRICKS_CUH

#include "common/unrolled.h"
#include "tomo/cone_outline.cuh"

enum { BRICK_SIDE = WARP };
enum { PLACE_BITS = 24 /* of the fraction of a voxel */, PIXEL_BITS = 23 };

/* In sums, which have a border of one. These strides spread neighbouring rays best over the banks. */
GP_SHARED constexpr int brick_stride(int axis) {
    return axis == CONE_ACROSS ? 1 : axis == CONE_DOWN ? BRICK_SIDE + 2 : (BRICK_SIDE + 2) * (BRICK_SIDE + 2) + 1;
}

GP_SHARED int brick_sums_for(int slices) {
    return (slices + 2) * brick_stride(CONE_SLICES);
}

struct Brick {
    int corner[3], sides[3];
    real origin[3]; /* the place of the first voxel */
    real ends[3];   /* the index of the last sum, in the border */
};

/* Keeps the planes in which a ray is between 0 and `end`, by a margin that covers all rounding. */
static __device__ __forceinline__ void cut_to_brick(real start, real slope, real end, real &first, real &last) {
    const real margin = 0x1p-15F;
    const real per_slope = quick_inverse(slope);
    const real low = (margin - start) * per_slope;
    const real high = (end - margin - start) * per_slope;
    first = fmax(first, fmin(low, high));
    last = fmin(last, fmax(low, high));
}

/* The same as 1 / x, for a ray's direction on its main axis, which is never near the ends of a float's range. */
static __device__ __forceinline__ real refined_inverse(real x) {
    const real inverse = quick_inverse(x);
    return fmaf(inverse, fmaf(-x, inverse, 1), inverse);
}

/* A ray in a brick, and its pixel as an integer, which it shares among four sums in each plane.
 *
 * The bits of a float below 2^-125 are an integer, in units of 2^-149. So a place's fraction needs no conversion, and
 * neither does its product with the pixel, once BIAS has made that positive. */
template <int axis>
struct BrickRay {
    static constexpr int FAR = brick_stride(axis == CONE_DOWN ? CONE_ACROSS : CONE_DOWN);
    static constexpr int HIGH = brick_stride(axis == CONE_SLICES ? CONE_ACROSS : CONE_SLICES);
    static constexpr int BIAS = 1 << PIXEL_BITS;

    uint32_t places[2], steps[2]; /* their top byte is the voxel */
    int biased_pixel;
    real factor; /* of a fraction */

    static __device__ int biased_product(real factor, real fraction) {
        return __float_as_int(__fmaf_rd(factor, fraction, __int_as_float(BIAS)));
    }

    /* To the plane that is so many `further` than the one at a shared address. */
    __device__ void add(uint32_t plane, int further) const {
        const uint32_t at = __dp2a_hi(4U * FAR << 16, places[0], __dp2a_hi(4U * HIGH << 16, places[1], plane));
        int *sum = static_cast<int *>(__cvta_shared_to_generic(at)) + further * brick_stride(axis);
        const real fractions[] = {__uint_as_float(places[0] % (1U << PLACE_BITS)),
                                  __uint_as_float(places[1] % (1U << PLACE_BITS))};
        const int far = biased_product(factor, fractions[0]);
        const int high = biased_product(factor, fractions[1]);
        const int both = biased_product(__fmul_rd(factor * 0x1p125F, fractions[0]), fractions[1]);
        int high_only = high - both;
        asm("" : "+r"(high_only)); /* or the compiler regroups the terms, into more additions */
        atomicAdd(sum, biased_pixel - far - high_only);
        atomicAdd(sum + HIGH, high_only);
        atomicAdd(sum + FAR, far - both);
        atomicAdd(sum + FAR + HIGH, both - BIAS);
    }

    __device__ void advance() {
        FOR_UNROLLED (k, 2)
            places[k] += steps[k];
    }
};

/* `sums` is a shared address. */
template <int axis>
static __device__ __forceinline__ void scatter_ray(const Brick &brick, const real *point, const real *direction,
                                                   int pixel, uint32_t sums) {
    constexpr uint32_t STRIDE = 4 * brick_stride(axis);
    const ConeRay ray = ray_along(axis, point, direction, refined_inverse(direction[axis]));
    real first = 0;
    real last = brick.ends[axis] - 2;
    real starts[2];
    FOR_UNROLLED (k, 2) {
        const int other = ray.axes[k + 1];
        starts[k] = fmaf(brick.origin[axis], ray.slope[k], ray.crossing[k] - (ALONG(brick.origin, other) - 1));
        cut_to_brick(starts[k], ray.slope[k], ALONG(brick.ends, other), first, last);
    }
    first = ceil(first);
    if (!(first <= last))
        return;
    BrickRay<axis> walker;
    walker.biased_pixel = pixel + walker.BIAS;
    asm("" : "+r"(walker.biased_pixel));
    walker.factor = real(pixel) / (1 << PLACE_BITS);
    FOR_UNROLLED (k, 2) {
        walker.steps[k] = __float2int_rn(ray.slope[k] * (1 << PLACE_BITS));
        walker.places[k] = __float2int_rn(fmaf(first, ray.slope[k], starts[k]) * (1 << PLACE_BITS));
    }
    uint32_t plane = sums + (int(first) + 1) * STRIDE;
    const uint32_t end = sums + (int(last) + 1) * STRIDE;
#pragma unroll 1
    for (; plane < end; plane += 2 * STRIDE) {
        FOR_UNROLLED (further, 2) {
            walker.add(plane, further);
            walker.advance();
        }
    }
    if (plane == end)
        walker.add(plane, 0);
}

#endif
