/* With K a Gaussian's inverse covariance, a shift p and a widening S change its logarithm at d by
 * d^T K p + (d^T K S K d - trace(K S)) / 2. */
#include "common/portable.h"
#include "xtal/splat.h"

#include <assert.h>

static_assert(sizeof(Motion) == MOTION_REALS * sizeof(real), "motion_bytes must agree");

GP_SHARED Quadratic growth_of(const Gaussian *term, const double shift[3], const double widening[6]) {
    double k[3][3], square[6], trace = 0;
    for (int i = 0; i < 9; i++) {
        const int place = symmetric_place(i / 3, i % 3);
        k[i / 3][i % 3] = term->exponent[place] * (-2 / LOG2_E);
        trace += k[i / 3][i % 3] * widening[place];
    }
    symmetric_transform(k, widening, square);
    Quadratic growth;
    growth.constant = (real)(-trace / 2);
    for (int i = 0; i < 3; i++)
        growth.linear[i] = (real)dot3(k[i], shift);
    for (int i = 0; i < 6; i++)
        growth.square[i] = (real)(square[i] / 2);
    return growth;
}

GP_SHARED void splat_motions_item(const SplatArgs *splat, int64_t atom) {
    const Blob *blob = (const Blob *)splat->blobs + atom;
    const AtomRates rates = atom_rates(&splat->direction, atom);
    double shift[3], widening[6];
    multiply_upper(splat->to_voxels, rates.xyz, shift);
    symmetric_transform(splat->to_voxels, rates.u, widening);
    Motion motion;
    motion.occ = (real)rates.occ;
    for (int i = 0; i < 3; i++)
        motion.xyz[i] = (real)rates.xyz[i];
    motion.variance = (real)rates.u[0];
    motion.separable = (real)(blob->separable && is_round_across(rates.u));
    for (int k = 0; k < TERMS; k++)
        motion.growth[k] = growth_of(&blob->terms[k], shift, widening);
    ((Motion *)splat->motions)[atom] = motion;
}

ITEM_KERNEL(splat_motions, SplatArgs, args->atoms.count)
