#include "tomo/scan.h"

enum { RAW, FLATS, DARKS, FLOOR };

/* The mean frame [Z, U], or NULL if there are none. */
static gp_value *mean_frame(const gp_call *call, int port) {
    gp_value *frames = gp_port(call, port), *raw = gp_port(call, RAW);
    if (!frames)
        return NULL;
    const gp_type *type = gp_type_of(frames);
    if (type->rank != 3 || type->shape[1] != gp_type_of(raw)->shape[1] || type->shape[2] != gp_type_of(raw)->shape[2])
        gp_fail(gp_graph_of(call), "'%s' has shape %s, but its frames must match those of 'raw', of shape %s",
                gp_op_of(call)->parameters[port].name, gp_shape_text(frames), gp_shape_text(raw));
    return type->shape[0] ? gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, frames, 1, false), type->shape[0]) : NULL;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    stack_shape(call, RAW, "[A, Z, U]");
    gp_value *flat = mean_frame(call, FLATS), *dark = mean_frame(call, DARKS), *zero = gp_integer(graph, 0);
    if (!flat)
        gp_warn(graph, "there are no flats, so the data are taken to be transmissions, with 1 for air");
    else if (!dark)
        gp_warn(graph, "there are no darks, so the dark signal is taken to be 0");
    gp_value *beam = gp_subtract(flat ? flat : gp_integer(graph, 1), dark ? dark : zero),
             *lit = gp_binary(GP_LESS, zero, beam);
    gp_value *transmission = gp_divide(gp_subtract(gp_port(call, RAW), dark ? dark : zero), beam);
    gp_value *floor = gp_number(graph, gp_real_setting(call, FLOOR));
    gp_value *attenuation =
        gp_where(lit, gp_unary(GP_NEGATIVE, gp_unary(GP_LOG, gp_binary(GP_MAXIMUM, transmission, floor))), zero);

    gp_value *broken = count_true(gp_unary(GP_NOT, gp_unary(GP_ISFINITE, attenuation)));
    gp_value *starved = count_true(gp_binary(GP_AND, lit, gp_binary(GP_LESS, transmission, floor)));
    attenuation = gp_notice(attenuation, count_true(gp_unary(GP_NOT, lit)), GP_WARNING,
                            "{} detector pixel(s) have a flat no brighter than their dark; they are set to 0");
    attenuation =
        gp_notice(attenuation, starved, GP_WARNING, "{} reading(s) are darker than 'floor', and are raised to it");
    gp_set_result(call, 0,
                  gp_notice(attenuation, broken, GP_ERROR,
                            "{} reading(s) are NaN or infinite; replace them with where(isfinite(...), ...)"));
}

const gp_op FLAT_FIELD = {
    .name = "flat_field",
    .help = "Attenuation from detector counts: -log(maximum((raw - dark) / (flat - dark), floor)), with flat and dark "
            "the means "
            "of their frames. Pixels whose flat is no brighter than their dark give 0, and are counted in a warning.",
    .examples = {"flat_field(raw=uniform(20, 90, [4, 2, 5]), flats=uniform(95, 105, [3, 2, 5]), darks=uniform(0, 5, "
                 "[2, 2, 5]))"},
    .parameters =
        (const gp_parameter[]){
            [RAW] = {"raw", "[A, Z, U] counts", .accepts = GP_FLOATS},
            [FLATS] = {"flats", "[F, Z, U], with the beam on and no sample; 1 if there are none", .optional = true,
                       .accepts = GP_FLOATS},
            [DARKS] = {"darks", "[K, Z, U], with the beam off; 0 if there are none", .optional = true,
                       .accepts = GP_FLOATS},
            [FLOOR] = {"floor", "the least transmission", GP_REAL, .preset = "1e-3", .min = 1e-30, .max = 1},
            {0}},
    .outputs = (const gp_output[]){{"projections", "[A, Z, U]"}, {0}},
    .build = build,
};
