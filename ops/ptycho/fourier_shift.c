#include "ptycho/ptycho.h"
#include "ptycho/ramp.h"

enum { PROBE = SHIFT_PROBE, SHIFTS };

static RampArgs sizes(const gp_call *call) {
    const int64_t *shape = port_type(call, PROBE)->shape;
    return (RampArgs){port_type(call, SHIFTS)->shape[0], shape[0], shape[1], shape[2]};
}

static void build_ramps(gp_call *call) {
    RampArgs r = sizes(call);
    gp_set_type(call, 0, &(gp_type){port_type(call, PROBE)->dtype, 4, {r.batch, r.modes, r.height, r.width}});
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

static void build(gp_call *call) {
    port_shape(call, PROBE, 3, "[M, H, W]");
    pair_count(call, SHIFTS);
    gp_value *spectrum = probe_spectrum(gp_port(call, PROBE));
    gp_set_result(call, 0, transform("ifft", GP_APPLY(gp_graph_of(call), &RAMPS, spectrum, gp_port(call, SHIFTS))));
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
