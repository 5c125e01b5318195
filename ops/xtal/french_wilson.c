/* French and Wilson, Acta Cryst. A34, 517 (1978), by quadrature. */
#include "xtal/arguments.h"

#include <stdlib.h>

enum { INTENSITY, SIGMA, HKL, SYMOPS, CELL };
enum { POINTS = 48, PER_SHELL = 150, MOST_SHELLS = 80 };

static const double REACH = 7;         /* of the quadrature, in sigmas */
static const double LEAST_MEAN = 0.02; /* of a shell that is all noise, in sigmas */

typedef struct {
    double s2, intensity, sigma;
    int64_t row;
    ReflectionSymmetry symmetry;
} Observation;

typedef struct {
    double s2, mean;
} Shell;

static int by_resolution(const void *one, const void *other) {
    const Observation *a = one, *b = other;
    return a->s2 != b->s2 ? (a->s2 > b->s2) - (a->s2 < b->s2) : (a->row > b->row) - (a->row < b->row);
}

static Shell shell_of(const Observation *begin, const Observation *end) {
    double s2 = 0, mean = 0, sigma = 0;
    for (const Observation *own = begin; own < end; own++) {
        s2 += own->s2;
        mean += own->intensity / own->symmetry.epsilon;
        sigma += own->sigma;
    }
    return (Shell){s2 / (double)(end - begin), fmax(mean, LEAST_MEAN * sigma) / (double)(end - begin)};
}

/* Wilson's prior moves the measurement's Gaussian down by its slope. */
static void posterior(const Observation *own, double expected, double *f, double *sigma) {
    const double variance = own->sigma * own->sigma;
    const double peak = own->intensity - variance / (expected * (own->symmetry.centric ? 2 : 1));
    const double below = fmin(peak, 0);
    const double low = sqrt(fmax(peak - REACH * own->sigma, 0));
    const double high = sqrt(peak + sqrt(below * below + REACH * REACH * variance));
    double moments[3] = {0, 0, 0};
    for (int i = 0; i < POINTS; i++) {
        const double step = (high - low) * (i + 0.5) / POINTS, miss = (low + step) * (low + step) - peak;
        const double weight =
            (own->symmetry.centric ? 1 : low + step) * exp((below * below - miss * miss) / (2 * variance));
        moments[0] += weight;
        moments[1] += weight * step;
        moments[2] += weight * step * step;
    }
    const double mean = moments[1] / moments[0];
    *f = isfinite(mean) ? low + mean : sqrt(fmax(own->intensity, 0));
    *sigma = isfinite(mean) ? sqrt(fmax(moments[2] / moments[0] - mean * mean, 0)) : 0;
}

/* The finite ones, from low resolution. */
static Observation *observations_of(const gp_call *call, int64_t *count) {
    const int64_t rows = expect_hkl(call, HKL), operators = expect_symops(call, SYMOPS);
    const Cell cell = expect_cell(call, CELL);
    expect_rows(call, INTENSITY, rows, 0);
    expect_rows(call, SIGMA, rows, 0);
    const int64_t *hkl = gp_known(gp_port(call, HKL)), *symops = gp_known(gp_port(call, SYMOPS));
    const double *intensity = gp_known(gp_cast(gp_port(call, INTENSITY), GP_FLOAT64));
    const double *sigma = gp_known(gp_cast(gp_port(call, SIGMA), GP_FLOAT64));
    Observation *all = gp_allocate(gp_graph_of(call), (size_t)rows * sizeof *all);
    for (int64_t row = 0; row < rows; row++)
        if (isfinite(intensity[row] + sigma[row]))
            all[(*count)++] = (Observation){cell_inverse_d_squared(&cell, hkl + 3 * row), intensity[row], sigma[row],
                                            row, reflection_symmetry(symops, operators, hkl + 3 * row)};
    qsort(all, (size_t)*count, sizeof *all, by_resolution);
    return all;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int64_t count = 0;
    const Observation *all = observations_of(call, &count);
    const int64_t rows = port_type(call, HKL)->shape[0], shells = lesser(count / PER_SHELL + 1, MOST_SHELLS);
    Shell means[MOST_SHELLS] = {0};
    for (int64_t i = 0; i < shells; i++)
        means[i] = shell_of(all + i * count / shells, all + (i + 1) * count / shells);
    double *f = gp_allocate(graph, 2 * (size_t)rows * sizeof *f), *sigma = f + rows;
    for (int64_t row = 0; row < rows; row++)
        f[row] = NAN;
    const Shell *inner = means, *last = means + shells - 1;
    for (const Observation *own = all; own < all + count; own++) {
        while (inner < last && inner[1].s2 <= own->s2)
            inner++;
        const Shell *outer = inner < last && inner->s2 < own->s2 ? inner + 1 : inner;
        const double share = outer > inner ? (own->s2 - inner->s2) / (outer->s2 - inner->s2) : 0;
        posterior(own, own->symmetry.epsilon * (inner->mean + share * (outer->mean - inner->mean)), f + own->row,
                  sigma + own->row);
    }
    gp_set_result(call, 0, reals_literal(graph, port_type(call, INTENSITY)->dtype, f, rows, 0));
    gp_set_result(call, 1, reals_literal(graph, port_type(call, INTENSITY)->dtype, sigma, rows, 0));
}

const gp_op FRENCH_WILSON = {
    .name = "french_wilson",
    .help = "Amplitudes from merged intensities, which may be negative: the mean and deviation of the posterior under "
            "Wilson's prior. The prior is isotropic, and comes from shells of resolution.",
    .examples = {"french_wilson(intensity=[90, -3, 12, 40], sigma=[4, 3, 3, 4], " EXAMPLE_HKL ", " EXAMPLE_SYMOPS
                 ", " EXAMPLE_CELL ")"},
    .parameters = (const gp_parameter[]){[INTENSITY] = {"intensity", "[H]; NaN stays NaN", .accepts = GP_FLOATS,
                                                        .constant = true},
                                         [SIGMA] = {"sigma", "[H]", .accepts = GP_FLOATS, .constant = true},
                                         [HKL] = HKL_PORT,
                                         [SYMOPS] = SYMOPS_PORT,
                                         [CELL] = CELL_SETTING,
                                         {0}},
    .outputs = (const gp_output[]){{"f", "[H]"}, {"sigma", "[H]"}, {0}},
    .build = build,
};
