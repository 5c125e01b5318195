#include "array/array.h"
#include "tomo/scan.h"

enum { PROJECTIONS, WINDOW, PADDING };
enum { NO_WINDOW, SHEPP_LOGAN, HANN };
enum { UNSCALED_INVERSE = 2 }; /* the norm 'forward'; the filter has the scale, which spares a pass */

/* In float64, as the sum nearly cancels at low frequencies. The ramp is sampled in space (Kak and Slaney,
 * Principles of Computerized Tomographic Imaging, chapter 3), which gets the mean grey level right. */
static gp_value *response(gp_graph *graph, int64_t padded, int64_t kind) {
    double *ramp = gp_allocate(graph, (size_t)padded * sizeof *ramp);
    ramp[0] = 0.25;
    for (int64_t n = 1; n < padded / 2; n += 2)
        ramp[n] = ramp[padded - n] = -1 / (M_PI * M_PI * (double)n * (double)n);
    gp_value *spectrum = gp_real(
        GP_APPLY(graph, gp_find_op(graph, "rfft"), gp_literal(graph, &(gp_type){GP_FLOAT64, 1, {padded}}, ramp)));
    if (kind == NO_WINDOW)
        return spectrum;
    double *window = gp_allocate(graph, (size_t)(padded / 2 + 1) * sizeof *window);
    for (int64_t k = 0; k <= padded / 2; k++) {
        double phase = M_PI * (double)k / (double)padded;
        window[k] = kind == HANN ? cos(phase) * cos(phase) : k ? sin(phase) / phase : 1;
    }
    return gp_multiply(spectrum, gp_literal(graph, gp_type_of(spectrum), window));
}

/* Long enough that no column's ramp wraps round onto the detector. Padding would often double a power of two. */
static int64_t transform_length(int64_t columns, int64_t padding) {
    const int64_t least = 2 * (columns + padding);
    int64_t length = 64;
    while (length < least)
        length *= 2;
    for (int64_t eighths = 5; padding > 0 && eighths <= 6; eighths++)
        if (length / 8 * eighths >= least)
            return length / 8 * eighths;
    return length;
}

/* The transform is periodic, so the left edge's repeats go last. */
static gp_value *padded(gp_value *projections, int64_t padding, int64_t length) {
    gp_graph *graph = gp_owner(projections);
    gp_type type = *gp_type_of(projections);
    const int64_t columns = type.shape[2];
    type.shape[2] = padding;
    gp_value *left = gp_broadcast(gp_slice(projections, 2, 0, 1, 1), 3, type.shape);
    gp_value *right = gp_broadcast(gp_slice(projections, 2, columns - 1, 1, 1), 3, type.shape);
    type.shape[2] = length - columns - 2 * padding;
    return array_concatenate((gp_value *[]){projections, right, gp_full(graph, &type, 0), left}, 4, 2);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *projections = gp_port(call, PROJECTIONS);
    const int64_t *shape = stack_shape(call, PROJECTIONS, "[A, Z, U]");
    const int64_t padding = gp_integer_setting(call, PADDING), length = transform_length(shape[2], padding);
    gp_value *filter = response(graph, length, gp_integer_setting(call, WINDOW));
    filter = gp_cast(gp_with_number(GP_MULTIPLY, filter, M_PI / (double)shape[0] / (double)length),
                     gp_type_of(projections)->dtype);
    gp_value *spectra =
        GP_APPLY(graph, gp_find_op(graph, "rfft"), padded(projections, padding, length), gp_integer(graph, length));
    gp_value *filtered = GP_APPLY(graph, gp_find_op(graph, "irfft"), gp_multiply(spectra, filter),
                                  gp_integer(graph, length), NULL, gp_integer(graph, UNSCALED_INVERSE));
    gp_set_result(call, 0, gp_slice(filtered, 2, 0, 1, shape[2]));
}

const gp_op RAMP_FILTER = {
    .name = "ramp_filter",
    .help = "The filter of filtered back-projection, scaled by pi / A so that backproject then gives attenuation per "
            "voxel. "
            "Unless the views cover 180 or 360 degrees evenly, multiply them by view_weights.",
    .examples = {"ramp_filter(projections=normal(size=[3, 2, 9]), window='shepp_logan')",
                 "ramp_filter(projections=normal(size=[3, 2, 9]), window='hann', padding=2)"},
    .parameters =
        (const gp_parameter[]){
            [PROJECTIONS] = {"projections", "[A, Z, U]", .accepts = GP_FLOATS, .differentiable = true},
            [WINDOW] = {"window", "damps the highest frequencies", GP_CHOICE, .preset = "none",
                        .choices = (const char *const[]){"none", "shepp_logan", "hann", NULL}},
            [PADDING] = {"padding", "how often each edge column is repeated, for a sample that is wider than the view",
                         GP_INTEGER, .preset = "0", .max = 1 << 20},
            {0}},
    .outputs = (const gp_output[]){{"filtered", "[A, Z, U]"}, {0}},
    .build = build,
};
