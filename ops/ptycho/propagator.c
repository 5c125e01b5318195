#include "ptycho/ptycho.h"

enum { HEIGHT, WIDTH, PIXEL, DISTANCE, WAVELENGTH, OFFSET };

/* The squared spatial frequencies of one axis, as float64 [length]. Sets their greatest. */
static gp_value *squared_frequencies(const gp_call *call, int side, double *greatest) {
    int64_t length = gp_integer_setting(call, side);
    double *squares = gp_allocate(gp_graph_of(call), (size_t)length * sizeof *squares);
    *greatest = 0;
    for (int64_t k = 0; k < length; k++) {
        double cycles = (double)(2 * k < length ? k : k - length) + gp_real_setting(call, OFFSET);
        double frequency = cycles / (double)length / gp_real_setting(call, PIXEL);
        squares[k] = frequency * frequency;
        *greatest = fmax(*greatest, squares[k]);
    }
    gp_type type = side == HEIGHT ? (gp_type){GP_FLOAT64, 2, {length, 1}} : (gp_type){GP_FLOAT64, 1, {length}};
    return gp_literal(gp_graph_of(call), &type, squares);
}

/* In float64, as the phase reaches thousands of radians. */
static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    double pixel = gp_real_setting(call, PIXEL), wavelength = gp_real_setting(call, WAVELENGTH);
    if (!(pixel > 0 && wavelength > 0 && isfinite(pixel + wavelength)))
        gp_fail(graph, "'pixel' and 'wavelength' must be positive and finite, not %g and %g", pixel, wavelength);
    if (!isfinite(gp_real_setting(call, DISTANCE) + gp_real_setting(call, OFFSET)))
        gp_fail(graph, "'distance' and 'offset' must be finite");
    double limit = 1 / (wavelength * wavelength), down, across;
    gp_value *rows = squared_frequencies(call, HEIGHT, &down), *columns = squared_frequencies(call, WIDTH, &across);
    if (down + across > limit)
        gp_fail(
            graph,
            "a pixel of %g holds frequencies that do not propagate at a wavelength of %g; are both in the same unit?",
            pixel, wavelength);
    gp_value *axial = gp_unary(GP_SQRT, gp_subtract(gp_number(graph, limit), gp_add(rows, columns)));
    gp_value *phase = gp_with_number(GP_MULTIPLY, axial, 2 * M_PI * gp_real_setting(call, DISTANCE));
    gp_set_result(
        call, 0,
        gp_cast(gp_complex(gp_unary(GP_COS, phase), gp_unary(GP_SIN, phase)), gp_complex_dtype(gp_precision(graph))));
}

const gp_op PROPAGATOR = {
    .name = "propagator",
    .help = "The angular-spectrum propagator exp(2 pi i distance sqrt(1 / wavelength^2 - q^2)), where q is "
            "(fftfreq(n) + offset / n) / pixel on each axis. Lengths are in any one unit.",
    .examples = {"propagator(height=4, width=5, pixel=0.2, distance=10, wavelength=0.025)"},
    .parameters =
        (const gp_parameter[]){[HEIGHT] = WINDOW_SIDE("height", "H"),
                               [WIDTH] = WINDOW_SIDE("width", "W"),
                               [PIXEL] = {"pixel", "the size of an object pixel", GP_REAL},
                               [DISTANCE] = {"distance", "to the next slice; negative goes back", GP_REAL},
                               [WAVELENGTH] = {"wavelength", "of the beam", GP_REAL},
                               [OFFSET] = {"offset",
                                           "of the frequencies, in bins; 0.5 gives PtyRAD's grid for even sizes",
                                           GP_REAL, .preset = "0"},
                               {0}},
    .outputs = (const gp_output[]){{"propagator", "complex [H, W], with zero frequency at (0, 0)"}, {0}},
    .build = build,
};
