/* `multislice` checks its ports and calls a private kernel, which can also do the work of `patches` and
 * `fourier_shift`: then neither the patches nor the shifted probes are ever stored. */
#include "ptycho/multislice_memory.h"
#include "ptycho/multislice_ports.h"

#include <string.h>

/* ---- The kernel ---- */

static gp_dtype precision_of(const gp_call *call) {
    return port_type(call, PHASE)->dtype;
}

MultisliceArgs multislice_sizes(const gp_call *call) {
    const gp_type *object = port_type(call, PHASE), *probes = port_type(call, PROBES);
    const int64_t *planes = object->shape + object->rank - 4, *window = probes->shape + probes->rank - 3;
    int64_t batch = port_type(call, gp_given(call, CORNERS) ? CORNERS : PHASE)->shape[0];
    return (MultisliceArgs){batch,
                            planes[0],
                            planes[1],
                            window[0],
                            window[1],
                            window[2],
                            gp_real_setting(call, EPS),
                            gp_given(call, SHIFTS),
                            {batch, planes[0] * planes[1], planes[2], planes[3], window[1], window[2]}};
}

static void build_kernel(gp_call *call) {
    MultisliceArgs m = multislice_sizes(call);
    gp_set_type(call, INTENSITY, &(gp_type){precision_of(call), 3, {m.batch, m.height, m.width}});
    gp_set_type(call, WAVES,
                &(gp_type){port_type(call, PROBES)->dtype,
                           5,
                           {m.slices + m.shifted, view_count(&m), m.modes, m.height, m.width}});
    gp_set_decomposition(call, multislice_decompose);
}

/* A whole object's gradient is first written as patches, at the start of the workspace. */
static int64_t patch_gradient_bytes(const gp_call *call, int port) {
    MultisliceArgs m = multislice_sizes(call);
    int64_t bytes = view_count(&m) * m.slices * m.height * m.width * gp_dtype_size(precision_of(call));
    return gp_given(call, CORNERS) && gp_wanted(call, port) ? round_up(bytes, 256) : 0;
}

static int64_t workspace(gp_call *call) {
    MultisliceArgs m = multislice_sizes(call);
    return patch_gradient_bytes(call, AMPLITUDE) + patch_gradient_bytes(call, PHASE) +
           multislice_prepare(gp_stream_of(call), precision_of(call), &m, gp_is_backward(call));
}

static MultisliceArgs arguments(const gp_call *call) {
    MultisliceArgs m = multislice_sizes(call);
    m.windows.corners = gp_port_data(call, CORNERS, 0);
    m.windows.reporter = gp_stream_of(call)->reporter;
    m.amplitude = gp_port_data(call, AMPLITUDE, 0);
    m.phase = gp_port_data(call, PHASE, 0);
    m.probes = gp_port_data(call, PROBES, 0);
    m.shifts = gp_port_data(call, SHIFTS, 0);
    m.propagator = gp_port_data(call, PROPAGATOR, 0);
    m.occupancy = gp_port_data(call, OCCUPANCY, 0);
    m.waves = gp_output_data(call, WAVES);
    m.workspace = gp_workspace(call);
    return m;
}

static void forward(gp_call *call) {
    MultisliceArgs m = arguments(call);
    m.intensity = gp_output_data(call, INTENSITY);
    multislice(gp_stream_of(call), precision_of(call), &m);
}

/* Where the kernel writes the gradient of a port's patches. */
static void *take_patch_gradient(const gp_call *call, int port, MultisliceArgs *m) {
    int64_t bytes = patch_gradient_bytes(call, port);
    void *patches = bytes ? m->workspace : gp_gradient_data(call, port, 0);
    m->workspace = (char *)m->workspace + bytes;
    return patches;
}

static void add_patch_gradient(const gp_call *call, int port, const MultisliceArgs *m, void *patches) {
    PatchesArgs args = {m->windows, gp_gradient_data(call, port, 0), patches};
    if (patches && gp_given(call, CORNERS))
        add_patches(gp_stream_of(call), precision_of(call), &args);
}

static void backward(gp_call *call) {
    MultisliceArgs m = arguments(call);
    m.intensity = (void *)gp_cotangent_data(call, INTENSITY);
    m.amplitude_gradient = take_patch_gradient(call, AMPLITUDE, &m);
    m.phase_gradient = take_patch_gradient(call, PHASE, &m);
    m.probe_gradient = gp_gradient_data(call, PROBES, 0);
    m.shift_gradient = gp_gradient_data(call, SHIFTS, 0);
    const gp_stream *stream = gp_stream_of(call);
    multislice_backward(stream, precision_of(call), &m);
    const gp_stream aside = gp_fork(stream);
    const RampArgs ramps = multislice_ramps(&m, multislice_layout(stream, precision_of(call), &m, true));
    if (wants_ramp_gradients(&m))
        ramp_gradients(&aside, precision_of(call), &ramps);
    add_patch_gradient(call, AMPLITUDE, &m, m.amplitude_gradient);
    add_patch_gradient(call, PHASE, &m, m.phase_gradient);
    gp_join(stream);
}

/* Its ports are those of MultisliceArgs. */
static const gp_op KERNEL = {
    .name = "multislice",
    .parameters = (const gp_parameter[]){[AMPLITUDE] = {"amplitude", "", DIFFERENTIABLE_FLOATS},
                                         [PHASE] = {"phase", "", DIFFERENTIABLE_FLOATS},
                                         [PROBES] = {"probes", "", .accepts = GP_COMPLEXES, .differentiable = true},
                                         [PROPAGATOR] = {"propagator", "", .optional = true, .accepts = GP_COMPLEXES},
                                         [OCCUPANCY] = {"occupancy", "", .accepts = GP_FLOATS},
                                         [EPS] = {"eps", "", GP_REAL},
                                         [CORNERS] = {"corners", "", .optional = true},
                                         [SHIFTS] = {"shifts", "", .optional = true, DIFFERENTIABLE_FLOATS},
                                         {0}},
    .outputs =
        (const gp_output[]){
            [INTENSITY] = {"intensity", ""}, [WAVES] = {"waves", "", .hidden = true, .saved = true}, {0}},
    .build = build_kernel,
    .workspace = workspace,
    .forward = forward,
    .backward = backward,
    .fault = WINDOW_OUTSIDE,
};

/* ---- The op ---- */

/* [B, ...] as [B O, ...]. */
static gp_value *for_each_view(gp_value *x, int64_t object_modes) {
    gp_type type = *gp_type_of(x);
    int64_t shape[] = {type.shape[0], 1, gp_size(&type) / type.shape[0]};
    x = gp_broadcast(gp_reshape(x, 3, shape), 3, (int64_t[]){shape[0], object_modes, shape[2]});
    type.shape[0] *= object_modes;
    return gp_reshape(x, type.rank, type.shape);
}

typedef struct {
    gp_value *amplitude, *phase, *corners, *probes, *shifts;
} WaveInputs;

static WaveInputs given_sources(const gp_call *call) {
    return (WaveInputs){gp_port(call, AMPLITUDE), gp_port(call, PHASE), NULL, gp_port(call, PROBES), NULL};
}

static void call_kernel(gp_call *call, WaveInputs from) {
    gp_graph *graph = gp_graph_of(call);
    int64_t object_modes = port_type(call, PHASE)->shape[1], slices = port_type(call, PHASE)->shape[2];
    gp_value *occupancy = gp_port(call, OCCUPANCY), **of_position = from.shifts ? &from.shifts : &from.probes;
    if (!occupancy)
        occupancy = gp_full(graph, &(gp_type){precision_of(call), 1, {object_modes}}, 1 / (double)object_modes);
    if (object_modes > 1)
        *of_position = for_each_view(*of_position, object_modes);
    gp_set_result(call, INTENSITY,
                  GP_APPLY(graph, &KERNEL, from.amplitude, from.phase, from.probes,
                           slices > 1 ? gp_port(call, PROPAGATOR) : NULL, occupancy,
                           gp_number(graph, gp_real_setting(call, EPS)), from.corners, from.shifts));
}

static void require_shape(const gp_call *call, int port, const char *layout, int rank, const int64_t *shape) {
    const gp_type *type = port_type(call, port);
    if (type->rank != rank || memcmp(type->shape, shape, (size_t)rank * sizeof *shape) != 0)
        gp_fail(
            gp_graph_of(call), "'%s' has shape %s, but must be %s to match 'amplitude', whose [B, O, S, H, W] are %s",
            port_name(call, port), gp_shape_text(gp_port(call, port)), layout, gp_shape_text(gp_port(call, AMPLITUDE)));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *shape = port_shape(call, AMPLITUDE, 5, "[B, O, S, H, W]");
    int64_t modes = port_shape(call, PROBES, 4, "[B, M, H, W]")[1];
    require_shape(call, PHASE, "[B, O, S, H, W]", 5, shape);
    require_shape(call, PROBES, "[B, M, H, W]", 4, (int64_t[]){shape[0], modes, shape[3], shape[4]});
    if (gp_given(call, OCCUPANCY))
        require_shape(call, OCCUPANCY, "[O]", 1, shape + 1);
    if (shape[2] > 1 && !gp_given(call, PROPAGATOR))
        gp_fail(graph, "%" PRId64 " slices need a 'propagator'", shape[2]);
    if (shape[2] > 1)
        require_shape(call, PROPAGATOR, "[H, W]", 2, shape + 3);
    if (shape[3] > LONGEST_WINDOW || shape[4] > LONGEST_WINDOW)
        gp_fail(graph, "a window may be at most %d pixels a side", LONGEST_WINDOW);
    call_kernel(call, given_sources(call));
}

/* Windows are read in place only if both objects have the same ones. */
static bool cut_alike(const gp_call *a, const gp_call *b) {
    return a && b && gp_port(a, PATCHES_CORNERS) == gp_port(b, PATCHES_CORNERS) &&
           memcmp(port_type(a, PATCHES_OBJECT)->shape, port_type(b, PATCHES_OBJECT)->shape, 4 * sizeof(int64_t)) == 0;
}

static void rewrite(gp_call *call) {
    WaveInputs from = given_sources(call);
    const gp_call *amplitude = gp_producer(call, from.amplitude, &PATCHES),
                  *phase = gp_producer(call, from.phase, &PATCHES);
    const gp_call *shift = gp_producer(call, from.probes, &FOURIER_SHIFT);
    if (cut_alike(amplitude, phase)) {
        from.amplitude = gp_port(amplitude, PATCHES_OBJECT);
        from.phase = gp_port(phase, PATCHES_OBJECT);
        from.corners = gp_port(phase, PATCHES_CORNERS);
    }
    if (shift) {
        from.probes = probe_spectrum(gp_port(shift, SHIFT_PROBE));
        from.shifts = gp_port(shift, SHIFT_SHIFTS);
    }
    if (from.corners || from.shifts)
        call_kernel(call, from);
}

const gp_op MULTISLICE = {
    .name = "multislice",
    .help =
        "Far-field diffraction patterns of a mixed-state probe and object. Each probe mode is multiplied by "
        "amplitude exp(i phase) of each slice in turn, and propagated after every slice but the last. The intensity is "
        "eps + the sum over probe and object modes of occupancy abs2(fft(wave)) / (H W). Ports that come straight from "
        "patches and fourier_shift are fused with it, and never stored.",
    .examples = {"multislice(amplitude=normal(size=[2, 2, 2, 3, 4]), phase=normal(size=[2, 2, 2, 3, 4]), "
                 "probes=expi(normal(size=[2, 2, 3, 4])), propagator=expi(normal(size=[3, 4])), occupancy=[0.7, 0.3])"},
    .parameters =
        (const gp_parameter[]){
            [AMPLITUDE] = {"amplitude", "[B, O, S, H, W]: positions, object modes, slices and the window",
                           DIFFERENTIABLE_FLOATS},
            [PHASE] = {"phase", "[B, O, S, H, W], in radians", DIFFERENTIABLE_FLOATS},
            [PROBES] = {"probes", "[B, M, H, W]: M probe modes", .accepts = GP_COMPLEXES, .differentiable = true},
            [PROPAGATOR] = {"propagator",
                            "[H, W], which multiplies the spectrum between slices; not needed for one slice",
                            .optional = true, .accepts = GP_COMPLEXES},
            [OCCUPANCY] = {"occupancy", "[O]: the weights of the object modes; 1 / O each by default", .optional = true,
                           .accepts = GP_FLOATS},
            [EPS] = {"eps", "keeps the intensity above 0", GP_REAL, .preset = "1e-10", .max = INFINITY},
            {0}},
    .outputs = (const gp_output[]){{"intensity", "[B, H, W], with zero frequency at (H // 2, W // 2)"}, {0}},
    .build = build,
    .rewrite = rewrite,
};
