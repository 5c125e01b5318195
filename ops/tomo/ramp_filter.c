#include "tomo/scan.h"

enum { PROJECTIONS, WINDOW };
enum { NO_WINDOW, SHEPP_LOGAN };

/* In float64, as the sum nearly cancels at low frequencies. The ramp is sampled in space (Kak and Slaney,
 * Principles of Computerized Tomographic Imaging, chapter 3), which gets the mean grey level right. */
static gp_value *response(gp_graph *graph, int64_t padded, bool shepp_logan) {
    double *ramp = gp_allocate(graph, (size_t)padded * sizeof *ramp);
    ramp[0] = 0.25;
    for (int64_t n = 1; n < padded / 2; n += 2)
        ramp[n] = ramp[padded - n] = -1 / (M_PI * M_PI * (double)n * (double)n);
    gp_value *spectrum = gp_real(
        GP_APPLY(graph, gp_find_op(graph, "rfft"), gp_literal(graph, &(gp_type){GP_FLOAT64, 1, {padded}}, ramp)));
    if (!shepp_logan)
        return spectrum;
    double *window = gp_allocate(graph, (size_t)(padded / 2 + 1) * sizeof *window);
    for (int64_t k = 0; k <= padded / 2; k++) {
        double phase = M_PI * (double)k / (double)padded;
        window[k] = k ? sin(phase) / phase : 1;
    }
    return gp_multiply(spectrum, gp_literal(graph, gp_type_of(spectrum), window));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *projections = gp_port(call, PROJECTIONS);
    const int64_t *shape = stack_shape(call, PROJECTIONS, "[A, Z, U]");
    int64_t padded = 64;
    while (padded < 2 * shape[2])
        padded *= 2;
    gp_value *filter = response(graph, padded, gp_integer_setting(call, WINDOW) == SHEPP_LOGAN);
    filter = gp_cast(gp_with_number(GP_MULTIPLY, filter, M_PI / (double)shape[0]), gp_type_of(projections)->dtype);
    gp_value *spectra = GP_APPLY(graph, gp_find_op(graph, "rfft"), projections, gp_integer(graph, padded));
    gp_value *filtered =
        GP_APPLY(graph, gp_find_op(graph, "irfft"), gp_multiply(spectra, filter), gp_integer(graph, padded));
    gp_set_result(call, 0, gp_slice(filtered, 2, 0, 1, shape[2]));
}

const gp_op RAMP_FILTER = {
    .name = "ramp_filter",
    .help = "The filter of filtered back-projection, scaled by pi / A so that backproject then gives attenuation per "
            "voxel. "
            "The views must cover 180 or 360 degrees evenly.",
    .examples = {"ramp_filter(projections=normal(size=[3, 2, 9]), window='shepp_logan')"},
    .parameters =
        (const gp_parameter[]){
            [PROJECTIONS] = {"projections", "[A, Z, U]", .accepts = GP_FLOATS, .differentiable = true},
            [WINDOW] = {"window", "damps the highest frequencies", GP_CHOICE, .preset = "none",
                        .choices = (const char *const[]){"none", "shepp_logan", NULL}},
            {0}},
    .outputs = (const gp_output[]){{"filtered", "[A, Z, U]"}, {0}},
    .build = build,
};
