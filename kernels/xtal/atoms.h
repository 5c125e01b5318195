/* A batch of atomic models, as splat and direct_sum take it. */
#ifndef KERNELS_ATOMS_H
#define KERNELS_ATOMS_H

#include "common/symmetric3.h"
#include "xtal/cell.h"

enum { TERMS = 5 }; /* Gaussians in a form factor */

typedef struct {
    void *xyz, *b, *u, *occ; /* [count, 3], [count], [count, 6], [count]; only values must have all but u */
} AtomParameters;

typedef struct {
    int64_t count, members;  /* both below 2^31 */
    int64_t kinds;           /* rows of the form factors: atom i has row i % kinds */
    const int64_t *offsets;  /* [members + 1]; NULL if each member has `kinds` atoms */
    const void *ff_a, *ff_b; /* [kinds, TERMS] */
    AtomParameters values, gradients;
} Atoms;

GP_SHARED int64_t atoms_first(const Atoms *atoms, int64_t member) {
    return atoms->offsets ? atoms->offsets[member] : member * atoms->kinds;
}

GP_SHARED int64_t atoms_member(const Atoms *atoms, int64_t atom) {
    if (!atoms->offsets)
        return (uint32_t)atom / (uint32_t)atoms->kinds;
    int64_t low = 0, high = atoms->members;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        if (atoms->offsets[middle] <= atom)
            low = middle;
        else
            high = middle;
    }
    return low;
}

#ifdef REAL_BITS

/* U with B added, in square angstroms. */
GP_SHARED void atom_displacement(const Atoms *atoms, int64_t atom, double u[6]) {
    for (int i = 0; i < 6; i++)
        u[i] = (atoms->values.u ? (double)((const real *)atoms->values.u)[6 * atom + i] : 0) +
               (i < 3 ? ((const real *)atoms->values.b)[atom] * U_PER_B : 0);
}

GP_SHARED void atom_position(const void *xyz, int64_t atom, double position[3]) {
    for (int i = 0; i < 3; i++)
        position[i] = ((const real *)xyz)[3 * atom + i];
}

/* The rates at which an atom's occupancy, position and U change along a direction. */
typedef struct {
    double occ, xyz[3], u[6];
} AtomRates;

GP_SHARED double element_or_zero(const void *array, int64_t index) {
    return array ? (double)((const real *)array)[index] : 0;
}

GP_SHARED AtomRates atom_rates(const AtomParameters *direction, int64_t atom) {
    AtomRates rates;
    rates.occ = element_or_zero(direction->occ, atom);
    for (int i = 0; i < 3; i++)
        rates.xyz[i] = element_or_zero(direction->xyz, 3 * atom + i);
    for (int i = 0; i < 6; i++)
        rates.u[i] =
            element_or_zero(direction->u, 6 * atom + i) + (i < 3 ? element_or_zero(direction->b, atom) * U_PER_B : 0);
    return rates;
}

/* An atom's gradients at unit occupancy: by its occupancy, its position, and the six elements of U. */
enum { BY_OCC, BY_XYZ, BY_U = BY_XYZ + 3, SLOPES = BY_U + 6 };

/* Along a direction, the slopes are the changes of the gradients, with the occupancy already in them. */
GP_SHARED void atom_store_gradients(const Atoms *atoms, int64_t atom, bool moving, const double slopes[SLOPES]) {
    const AtomParameters *out = &atoms->gradients;
    const double occ = moving ? 1 : ((const real *)atoms->values.occ)[atom];
    for (int i = 0; out->xyz && i < 3; i++)
        ((real *)out->xyz)[3 * atom + i] = (real)(occ * slopes[BY_XYZ + i]);
    for (int i = 0; out->u && i < 6; i++)
        ((real *)out->u)[6 * atom + i] = (real)(occ * slopes[BY_U + i] * (i < 3 ? 1 : 2));
    if (out->b)
        ((real *)out->b)[atom] = (real)(occ * (slopes[BY_U] + slopes[BY_U + 1] + slopes[BY_U + 2]) * U_PER_B);
    if (out->occ)
        ((real *)out->occ)[atom] = (real)slopes[BY_OCC];
}

#endif
#endif
