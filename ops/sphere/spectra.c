#include "sphere/spectra.h"

#include "common/line_fft.h"

enum { X, COLUMNS };

static int64_t columns_of(const gp_call *call) {
    return gp_integer_setting(call, COLUMNS);
}

static bool is_inverse(const gp_call *call) {
    return gp_op_of(call)->variant == GP_FFT_TO_REAL;
}

static void build(gp_call *call) {
    gp_type type = *port_type(call, X);
    type.shape[type.rank - 1] = is_inverse(call) ? columns_of(call) : columns_of(call) / 2 * 2 + 2;
    gp_set_type(call, 0, &type);
}

static void gradient(gp_call *call) {
    gp_value *g = gp_cotangent(call, 0);
    gp_set_gradient(call, X, 0, is_inverse(call) ? rings_to_spectra(g) : spectra_to_rings(g, columns_of(call)));
}

static gp_fft describe(const gp_call *call) {
    const gp_type *type = port_type(call, X);
    return (gp_fft){(gp_fft_kind)gp_op_of(call)->variant,
                    type->dtype,
                    1,
                    gp_size(type) / type->shape[type->rank - 1],
                    {columns_of(call)}};
}

static bool is_generated(const gp_call *call, const gp_fft *fft, LineFft *lines) {
    *lines = (LineFft){fft->batch, fft->shape[0], fft->shape[0] / 2};
    return lines->count * lines->length >= LEAST_GENERATED_POINTS &&
           line_fft_suits(gp_stream_of(call), fft->precision, lines);
}

static int64_t workspace(gp_call *call) {
    const gp_fft fft = describe(call);
    LineFft lines;
    if (!is_generated(call, &fft, &lines))
        return gp_fft_workspace(gp_stream_of(call), &fft);
    line_fft_prepare(gp_stream_of(call), &lines);
    return 0;
}

static void forward(gp_call *call) {
    const gp_fft fft = describe(call);
    void *in = gp_port_data(call, X, 0), *out = gp_output_data(call, 0);
    LineFft lines;
    if (is_generated(call, &fft, &lines))
        line_fft_run(gp_stream_of(call), &lines, is_inverse(call), in, out);
    else
        gp_fft_run(gp_stream_of(call), &fft, in, out, gp_workspace(call));
}

#define TRANSFORM(op_name, kind)                                                                                       \
    {                                                                                                                  \
        .name = (op_name),                                                                                             \
        .parameters = (const gp_parameter[]){{"x", "", .differentiable = true, .clobbered = (kind) == GP_FFT_TO_REAL}, \
                                             {"columns", "", GP_INTEGER},                                              \
                                             {0}},                                                                     \
        .variant = (kind), .build = build, .gradient = gradient, .workspace = workspace, .forward = forward            \
    }

static const gp_op TO_SPECTRA = TRANSFORM("ring_fft", GP_FFT_FROM_REAL);
static const gp_op TO_RINGS = TRANSFORM("ring_ifft", GP_FFT_TO_REAL);

gp_value *rings_to_spectra(gp_value *x) {
    const gp_type *type = gp_type_of(x);
    return GP_APPLY(gp_owner(x), &TO_SPECTRA, x, gp_integer(gp_owner(x), type->shape[type->rank - 1]));
}

gp_value *spectra_to_rings(gp_value *spectra, int64_t columns) {
    return GP_APPLY(gp_owner(spectra), &TO_RINGS, spectra, gp_integer(gp_owner(spectra), columns));
}
