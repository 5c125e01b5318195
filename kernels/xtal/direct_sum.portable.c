#include "xtal/direct_sum.h"
#include "common/portable.h"

/* One atom, at unit occupancy, against one reflection. */
typedef struct {
    const int64_t *h;
    double xyz[3], u[6];
    double scattering[2]; /* real, imaginary */
} Meeting;

GP_SHARED Meeting meet(const DirectSumArgs *args, int64_t atom, int64_t reflection) {
    const Atoms *atoms = &args->atoms;
    const int64_t kind = atom % atoms->kinds;
    Meeting m;
    m.h = args->hkl + 3 * reflection;
    atom_position(atoms->values.xyz, atom, m.xyz);
    atom_displacement(atoms, atom, m.u);
    const double quarter_square = cell_inverse_d_squared(&args->cell, m.h) / 4;
    m.scattering[0] = 0;
    m.scattering[1] = args->f_imag ? (double)((const real *)args->f_imag)[kind] : 0;
    for (int64_t k = kind * TERMS; k < (kind + 1) * TERMS; k++)
        m.scattering[0] += ((const real *)atoms->ff_a)[k] * exp(-((const real *)atoms->ff_b)[k] * quarter_square);
    return m;
}

/* What the atom's copy under one operator adds to f, and the scattering vector as that copy sees it. */
GP_SHARED void copy_wave(const DirectSumArgs *args, const Meeting *m, int64_t op, double wave[2], double p[3]) {
    int64_t image[3];
    const int shift = symop_on_reflection(args->symops + op * SYMOP_SIZE, m->h, image);
    cell_scattering_vector(&args->cell, image, p);
    double spread = 0;
    for (int i = 0; i < 9; i++)
        spread += p[i / 3] * m->u[symmetric_place(i / 3, i % 3)] * p[i % 3];
    const double phase = 2 * PI * (dot3(p, m->xyz) + (double)shift / SYMOP_STEPS), size = exp(-2 * PI * PI * spread);
    const double cosine = size * cos(phase), sine = size * sin(phase);
    wave[0] = m->scattering[0] * cosine - m->scattering[1] * sine;
    wave[1] = m->scattering[0] * sine + m->scattering[1] * cosine;
}

/* The rate of a wave, or of any multiple of it, as the atom moves and its U changes. */
GP_SHARED void wave_change(const AtomRates *rates, const double p[3], const double wave[2], double change[2]) {
    double pulled[3];
    symmetric_apply(rates->u, p, pulled);
    const double growth = -2 * PI * PI * dot3(p, pulled), turn = 2 * PI * dot3(p, rates->xyz);
    change[0] = growth * wave[0] - turn * wave[1];
    change[1] = growth * wave[1] + turn * wave[0];
}

/* Sets `change` so, and turns the wave into the rate of occ times itself. */
GP_SHARED void move_wave(const AtomRates *rates, double occ, const double p[3], double wave[2], double change[2]) {
    wave_change(rates, p, wave, change);
    for (int i = 0; i < 2; i++)
        wave[i] = rates->occ * wave[i] + occ * change[i];
}

/* Turns what move_wave has left into its rate along a second direction. */
GP_SHARED void move_wave_again(const AtomRates *second, const double p[3], double wave[2], const double change[2]) {
    double again[2];
    wave_change(second, p, wave, again);
    for (int i = 0; i < 2; i++)
        wave[i] = second->occ * change[i] + again[i];
}

/* Gives f, or its derivative of this order. */
GP_SHARED void sum_atoms(const DirectSumArgs *args, int64_t item, int order) {
    const int64_t member = item / args->reflections;
    double sum[2] = {0, 0}, wave[2], change[2], p[3];
    for (int64_t atom = atoms_first(&args->atoms, member); atom < atoms_first(&args->atoms, member + 1); atom++) {
        const Meeting m = meet(args, atom, item % args->reflections);
        const double occ = ((const real *)args->atoms.values.occ)[atom];
        const AtomRates rates = atom_rates(&args->direction, atom), second = atom_rates(&args->second_direction, atom);
        for (int64_t op = 0; op < args->operators; op++) {
            copy_wave(args, &m, op, wave, p);
            if (order > 0)
                move_wave(&rates, occ, p, wave, change);
            if (order > 1)
                move_wave_again(&second, p, wave, change);
            sum[0] += (order > 0 ? 1 : occ) * wave[0];
            sum[1] += (order > 0 ? 1 : occ) * wave[1];
        }
    }
    ((real *)args->f)[2 * item] = (real)sum[0];
    ((real *)args->f)[2 * item + 1] = (real)sum[1];
}

GP_SHARED void sum_reflections(const DirectSumArgs *args, int64_t atom, bool moving) {
    const real *cotangent = (const real *)args->f + 2 * atoms_member(&args->atoms, atom) * args->reflections;
    const AtomRates rates = atom_rates(&args->direction, atom);
    double slopes[SLOPES] = {0}, wave[2], change[2], p[3];
    for (int64_t reflection = 0; reflection < args->reflections; reflection++, cotangent += 2) {
        const Meeting m = meet(args, atom, reflection);
        for (int64_t op = 0; op < args->operators; op++) {
            copy_wave(args, &m, op, wave, p);
            if (moving)
                move_wave(&rates, ((const real *)args->atoms.values.occ)[atom], p, wave, change);
            const double along = cotangent[0] * wave[0] + cotangent[1] * wave[1];
            const double across = cotangent[1] * wave[0] - cotangent[0] * wave[1];
            slopes[BY_OCC] += moving ? cotangent[0] * change[0] + cotangent[1] * change[1] : along;
            for (int i = 0; i < 3; i++) {
                slopes[BY_XYZ + i] += 2 * PI * p[i] * across;
                for (int j = i; j < 3; j++)
                    slopes[BY_U + symmetric_place(i, j)] -= 2 * PI * PI * p[i] * p[j] * along;
            }
        }
    }
    atom_store_gradients(&args->atoms, atom, moving, slopes);
}

GP_SHARED void direct_sum_item(const DirectSumArgs *args, int64_t item) {
    sum_atoms(args, item, 0);
}

GP_SHARED void direct_sum_tangent_item(const DirectSumArgs *args, int64_t item) {
    sum_atoms(args, item, 1);
}

GP_SHARED void direct_sum_second_tangent_item(const DirectSumArgs *args, int64_t item) {
    sum_atoms(args, item, 2);
}

GP_SHARED void direct_sum_gradients_item(const DirectSumArgs *args, int64_t atom) {
    sum_reflections(args, atom, false);
}

GP_SHARED void direct_sum_curvature_item(const DirectSumArgs *args, int64_t atom) {
    sum_reflections(args, atom, true);
}

ITEM_KERNEL(direct_sum, DirectSumArgs, args->atoms.members * args->reflections)
ITEM_KERNEL(direct_sum_tangent, DirectSumArgs, args->atoms.members * args->reflections)
ITEM_KERNEL(direct_sum_second_tangent, DirectSumArgs, args->atoms.members * args->reflections)
ITEM_KERNEL(direct_sum_gradients, DirectSumArgs, args->atoms.count)
ITEM_KERNEL(direct_sum_curvature, DirectSumArgs, args->atoms.count)
