#include "common/formulas.h"
#include "ptycho/ptycho.h"
#include "ptycho/ramp.h"

enum { PROBE = SHIFT_PROBE, SHIFTS };

static RampArgs sizes(const gp_call *call) {
    const int64_t *shape = port_type(call, PROBE)->shape;
    return (RampArgs){port_type(call, SHIFTS)->shape[0], shape[0], shape[1], shape[2]};
}

/* Shift times frequency, in cycles, along axis 0 or 1 of the window: [B, length]. */
static gp_value *cycles_along(const gp_call *call, int axis, int64_t length) {
    gp_value *k = arange_of(gp_graph_of(call), GP_FLOAT64, length);
    k = gp_where(gp_with_number(GP_LESS, k, (double)length / 2), k, gp_with_integer(GP_SUBTRACT, k, length));
    return gp_multiply(slice_at(gp_port(call, SHIFTS), 1, axis), gp_with_integer(GP_DIVIDE, k, length));
}

static void decompose_ramps(gp_call *call) {
    const RampArgs r = sizes(call);
    gp_value *ramped = gp_port(call, PROBE);
    for (int axis = 0; axis < 2; axis++) {
        gp_value *angle = gp_with_number(GP_MULTIPLY, cycles_along(call, axis, axis ? r.width : r.height), -2 * M_PI);
        gp_value *factor = gp_complex(gp_unary(GP_COS, angle), gp_unary(GP_SIN, angle));
        factor = RESHAPED(factor, r.batch, 1, axis ? 1 : r.height, axis ? r.width : 1);
        ramped = gp_multiply(ramped, gp_cast(factor, port_type(call, PROBE)->dtype));
    }
    gp_set_result(call, 0, ramped);
}

static void build_ramps(gp_call *call) {
    RampArgs r = sizes(call);
    gp_set_type(call, 0, &(gp_type){port_type(call, PROBE)->dtype, 4, {r.batch, r.modes, r.height, r.width}});
    gp_set_decomposition(call, decompose_ramps);
}

static int64_t workspace(gp_call *call) {
    RampArgs r = sizes(call);
    return ramp_workspace(&r, gp_dtype_size(port_type(call, SHIFTS)->dtype));
}

/* Serves both passes. */
static void run(gp_call *call) {
    gp_dtype dtype = port_type(call, SHIFTS)->dtype;
    RampArgs r = sizes(call);
    r.spectrum = gp_port_data(call, PROBE, 0);
    r.shifts = gp_port_data(call, SHIFTS, 0);
    r.workspace = gp_workspace(call);
    r.spectrum_gradient = gp_gradient_data(call, PROBE, 0);
    r.shift_gradient = gp_gradient_data(call, SHIFTS, 0);
    r.ramped = gp_is_backward(call) ? (void *)gp_cotangent_data(call, 0) : gp_output_data(call, 0);
    tabulate_ramps(gp_stream_of(call), dtype, &r);
    (gp_is_backward(call) ? ramp_gradients : apply_ramps)(gp_stream_of(call), dtype, &r);
}

static const gp_parameter PARAMETERS[] = {
    [PROBE] = {"probe", "[M, H, W]", .accepts = GP_COMPLEXES, .differentiable = true},
    [SHIFTS] = {"shifts", "[B, 2], in pixels, as (rows, columns)", DIFFERENTIABLE_FLOATS},
    {0}};

/* Takes and gives spectra. */
static const gp_op RAMPS = {"phase_ramps",          .parameters = PARAMETERS, .build = build_ramps,
                            .workspace = workspace, .forward = run,           .backward = run};

/* Over the last two axes. Only the forward transform is scaled, as it is the smaller. */
static gp_value *transform(const char *name, gp_value *x) {
    enum { NORM_FORWARD = 2 };
    gp_graph *graph = gp_owner(x);
    return GP_APPLY(graph, gp_find_op(graph, name), x, NULL, gp_integers(graph, (int64_t[]){-2, -1}, 2),
                    gp_integer(graph, NORM_FORWARD));
}

gp_value *probe_spectrum(gp_value *probe) {
    return transform("fft", probe);
}

gp_value *probe_of_spectrum(gp_value *spectrum) {
    return transform("ifft", spectrum);
}

gp_value *shifted_probes(gp_value *spectrum, gp_value *shifts) {
    return probe_of_spectrum(GP_APPLY(gp_owner(spectrum), &RAMPS, spectrum, shifts));
}

static void build(gp_call *call) {
    port_shape(call, PROBE, 3, "[M, H, W]");
    pair_count(call, SHIFTS);
    gp_set_result(call, 0, shifted_probes(probe_spectrum(gp_port(call, PROBE)), gp_port(call, SHIFTS)));
}

const gp_op FOURIER_SHIFT = {
    .name = "fourier_shift",
    .help = "Copies of a probe, each moved cyclically by a phase ramp on its spectrum. A positive shift moves it to "
            "higher indices. The Nyquist frequency counts as -1/2.",
    .examples =
        {"fourier_shift(probe=complex(normal(size=[2, 4, 5]), normal(size=[2, 4, 5])), shifts=normal(size=[3, 2]))"},
    .parameters = PARAMETERS,
    .outputs = (const gp_output[]){{"probes", "[B, M, H, W]"}, {0}},
    .build = build,
};
