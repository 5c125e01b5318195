#include "bridge/bridge.h"
#include "xtal/arguments.h"

enum { ELEMENT, RADIATION };
enum { XRAY, ELECTRON };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    int64_t count = expect_rows(call, ELEMENT, ANY_LENGTH, 0);
    const int64_t *element = gp_known(gp_port(call, ELEMENT));
    double *a = gp_allocate(graph, 10 * (size_t)count * sizeof *a), *b = a + 5 * count;
    for (int64_t i = 0; i < count; i++) {
        if (element[i] < 1 || element[i] > HEAVIEST_SCATTERER)
            gp_fail(graph, "atom %lld has the atomic number %lld; form factors are known for 1 to %d", (long long)i,
                    (long long)element[i], HEAVIEST_SCATTERER);
        element_form_factor((int)element[i], gp_integer_setting(call, RADIATION) == ELECTRON, a + 5 * i, b + 5 * i);
    }
    gp_set_result(call, 0, reals_literal(graph, gp_precision(graph), a, count, 5));
    gp_set_result(call, 1, reals_literal(graph, gp_precision(graph), b, count, 5));
}

const gp_op FORM_FACTORS = {
    .name = "form_factors",
    .help = "The scattering of neutral atoms as five Gaussians, f(s) = sum of ff_a exp(-ff_b s^2 / 4), from the "
            "International Tables, volume C. For X-rays the fifth is a constant (its ff_b is 0); add f' to it.",
    .examples = {"form_factors(element=[1, 6, 26], radiation='electron')"},
    .parameters =
        (const gp_parameter[]){[ELEMENT] = {"element", "[N]: atomic numbers", .accepts = GP_INDICES, .constant = true},
                               [RADIATION] = {"radiation", "what is scattered", GP_CHOICE, .preset = "xray",
                                              .choices = (const char *const[]){"xray", "electron", NULL}},
                               {0}},
    .outputs = (const gp_output[]){{"ff_a", "[N, 5]"}, {"ff_b", "[N, 5], in square angstroms"}, {0}},
    .build = build,
};
