#include "bridge/bridge.h"
#include "xtal/arguments.h"

enum { ELEMENT, DEUTERIUM, RADIATION, WAVELENGTH = 1 };

#define ELEMENT_PORT                                                                                                   \
    { "element", "[N]: atomic numbers", .accepts = GP_INDICES, .constant = true }

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int64_t count = expect_rows(call, ELEMENT, ANY_LENGTH, 0);
    expect_rows(call, DEUTERIUM, count, 0);
    const int64_t *element = gp_known(gp_port(call, ELEMENT)), *deuterium = expect_indices(call, DEUTERIUM, 2);
    double *a = gp_allocate(graph, 10 * (size_t)count * sizeof *a), *b = a + 5 * count;
    for (int64_t i = 0; i < count; i++) {
        if (element[i] < 1 || element[i] > HEAVIEST_SCATTERER)
            gp_fail(graph, "atom %lld has the atomic number %lld; form factors are known for 1 to %d", (long long)i,
                    (long long)element[i], HEAVIEST_SCATTERER);
        element_form_factor((int)element[i], deuterium && deuterium[i], (Radiation)gp_integer_setting(call, RADIATION),
                            a + 5 * i, b + 5 * i);
    }
    gp_set_result(call, 0, reals_literal(graph, gp_precision(graph), a, count, 5));
    gp_set_result(call, 1, reals_literal(graph, gp_precision(graph), b, count, 5));
}

const gp_op FORM_FACTORS = {
    .name = "form_factors",
    .help = "The scattering of neutral atoms as five Gaussians, f(s) = sum of ff_a exp(-ff_b s^2 / 4), from the "
            "International Tables, volume C. For X-rays the fifth is a constant (its ff_b is 0); add f' to it. For "
            "neutrons it is the only term: the scattering length in femtometres.",
    .examples = {"form_factors(element=[1, 6, 26], radiation='electron')"},
    .parameters =
        (const gp_parameter[]){[ELEMENT] = ELEMENT_PORT,
                               [DEUTERIUM] = {"deuterium", "[N]: 1 where a hydrogen is that isotope", .optional = true,
                                              .accepts = GP_INDICES, .constant = true},
                               [RADIATION] = {"radiation", "what is scattered", GP_CHOICE, .preset = "xray",
                                              .choices = (const char *const[]){"xray", "electron", "neutron", NULL}},
                               {0}},
    .outputs = (const gp_output[]){{"ff_a", "[N, 5]"}, {"ff_b", "[N, 5], in square angstroms"}, {0}},
    .build = build,
};

static void build_dispersion(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t count = expect_rows(call, ELEMENT, ANY_LENGTH, 0),
                  *element = expect_indices(call, ELEMENT, HEAVIEST_ELEMENT + 1);
    double table[2][HEAVIEST_ELEMENT + 1];
    for (int z = 0; z <= HEAVIEST_ELEMENT; z++)
        element_dispersion(z, gp_real_setting(call, WAVELENGTH), &table[0][z], &table[1][z]);
    double *values = gp_allocate(graph, (size_t)count * sizeof *values);
    for (int part = 0; part < 2; part++) {
        for (int64_t i = 0; i < count; i++)
            values[i] = table[part][element[i]];
        gp_set_result(call, part, reals_literal(graph, gp_precision(graph), values, count, 0));
    }
}

const gp_op DISPERSION = {
    .name = "dispersion",
    .help = "Cromer and Liberman's corrections to the X-ray form factors of lithium to uranium. Near an edge, measured "
            "ones are better.",
    .examples = {"dispersion(element=[6, 30], wavelength=1.25)"},
    .parameters =
        (const gp_parameter[]){ELEMENT_PORT, {"wavelength", "in angstroms", GP_REAL, .min = 0.1, .max = 10}, {0}},
    .outputs = (const gp_output[]){{"f_prime", "[N]"}, {"f_double_prime", "[N]"}, {0}},
    .build = build_dispersion,
};
