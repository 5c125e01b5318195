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

GP_SHARED void sum_atoms(const DirectSumArgs *args, int64_t item) {
    const int64_t member = item / args->reflections;
    double sum[2] = {0, 0}, wave[2], p[3];
    for (int64_t atom = atoms_first(&args->atoms, member); atom < atoms_first(&args->atoms, member + 1); atom++) {
        const Meeting m = meet(args, atom, item % args->reflections);
        const double occ = ((const real *)args->atoms.values.occ)[atom];
        for (int64_t op = 0; op < args->operators; op++) {
            copy_wave(args, &m, op, wave, p);
            sum[0] += occ * wave[0];
            sum[1] += occ * wave[1];
        }
    }
    ((real *)args->f)[2 * item] = (real)sum[0];
    ((real *)args->f)[2 * item + 1] = (real)sum[1];
}

GP_SHARED void sum_reflections(const DirectSumArgs *args, int64_t atom) {
    const real *cotangent = (const real *)args->f + 2 * atoms_member(&args->atoms, atom) * args->reflections;
    double slopes[SLOPES] = {0}, wave[2], p[3];
    for (int64_t reflection = 0; reflection < args->reflections; reflection++, cotangent += 2) {
        const Meeting m = meet(args, atom, reflection);
        for (int64_t op = 0; op < args->operators; op++) {
            copy_wave(args, &m, op, wave, p);
            const double along = cotangent[0] * wave[0] + cotangent[1] * wave[1];
            const double across = cotangent[1] * wave[0] - cotangent[0] * wave[1];
            slopes[BY_OCC] += along;
            for (int i = 0; i < 3; i++) {
                slopes[BY_XYZ + i] += 2 * PI * p[i] * across;
                for (int j = i; j < 3; j++)
                    slopes[BY_U + symmetric_place(i, j)] -= 2 * PI * PI * p[i] * p[j] * along;
            }
        }
    }
    atom_store_gradients(&args->atoms, atom, slopes);
}

DEFINE_PASS(sum_atoms, DirectSumArgs)
DEFINE_PASS(sum_reflections, DirectSumArgs)

PORTABLE_KERNEL(direct_sum, DirectSumArgs) {
    sum_atoms_pass(stream, args, args->atoms.members * args->reflections);
}

PORTABLE_KERNEL(direct_sum_gradients, DirectSumArgs) {
    sum_reflections_pass(stream, args, args->atoms.count);
}
