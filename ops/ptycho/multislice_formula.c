/* The kernel of `multislice`, written out in other ops. */
#include "common/formulas.h"
#include "ptycho/multislice_ports.h"

/* [views, S, H, W] */
static gp_value *windows_of(const gp_call *call, int port, const MultisliceArgs *m) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *patches = gp_port(call, port);
    if (gp_given(call, CORNERS))
        patches = GP_APPLY(graph, &PATCHES, patches, gp_port(call, CORNERS), gp_integer(graph, m->height),
                           gp_integer(graph, m->width));
    return RESHAPED(patches, view_count(m), m->slices, m->height, m->width);
}

void multislice_decompose(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const MultisliceArgs m = multislice_sizes(call);
    gp_value *phase = windows_of(call, PHASE, &m);
    gp_value *turn = gp_complex(gp_unary(GP_COS, phase), gp_unary(GP_SIN, phase));
    gp_value *transmission = gp_multiply(windows_of(call, AMPLITUDE, &m), turn);
    gp_value *waves = gp_port(call, PROBES); /* [views, M, H, W] */
    if (m.shifted)
        waves = shifted_probes(waves, gp_port(call, SHIFTS));
    gp_value *spectra = NULL;
    for (int64_t slice = 0; slice < m.slices; slice++) {
        if (slice > 0)
            waves = probe_of_spectrum(gp_multiply(spectra, gp_port(call, PROPAGATOR)));
        spectra = probe_spectrum(gp_multiply(waves, slice_at(transmission, 1, slice)));
    }

    gp_value *power = gp_add(square_of(gp_real(spectra)), square_of(gp_imag(spectra)));
    power = RESHAPED(power, m.batch, m.object_modes, m.modes, m.height, m.width);
    gp_value *weights = gp_with_integer(GP_MULTIPLY, gp_port(call, OCCUPANCY), m.height * m.width);
    power = gp_reduce(GP_SUM, gp_multiply(power, RESHAPED(weights, m.object_modes, 1, 1, 1)), 1U << 1 | 1U << 2, false);
    gp_value *centred = CALL_OP("fftshift", power, gp_integers(graph, (int64_t[]){1, 2}, 2));
    gp_set_result(call, INTENSITY, gp_with_number(GP_ADD, centred, m.eps));
}
