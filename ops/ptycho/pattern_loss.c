#include "ptycho/ptycho.h"

#include <string.h>

enum { MODEL, MEASURED, MASK, KIND, POWER };
enum { RMS, POISSON };

/* x^power, with the gradient at 0 taken as 0 where it would be infinite. */
static gp_value *raised(gp_value *x, double power) {
    if (power == 1)
        return x;
    gp_graph *graph = gp_owner(x);
    gp_value *zero = gp_with_integer(GP_EQUAL, x, 0), *base = gp_where(zero, gp_integer(graph, 1), x);
    return gp_where(zero, gp_integer(graph, 0),
                    power == 0.5 ? gp_unary(GP_SQRT, base) : gp_with_number(GP_POWER, base, power));
}

/* The mask, and how many pixels of the batch it leaves. Without one, `bad` is NULL. */
typedef struct {
    gp_value *bad, *count;
} Pixels;

static Pixels pixels_of(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type *batch = port_type(call, MODEL);
    gp_value *mask = gp_port(call, MASK), *all = gp_integer(graph, gp_size(batch));
    if (!mask)
        return (Pixels){NULL, all};
    const gp_type *type = gp_type_of(mask);
    if (type->rank < 2 || type->rank > 3 ||
        (type->rank == 3 && type->shape[0] != 1 && type->shape[0] != batch->shape[0]) ||
        memcmp(type->shape + type->rank - 2, batch->shape + 1, 2 * sizeof(int64_t)) != 0)
        gp_fail(graph, "'mask' must have shape [H, W] or [B, H, W] to match %s, not %s",
                gp_shape_text(gp_port(call, MODEL)), gp_shape_text(mask));
    gp_value *bad = gp_with_integer(GP_NOT_EQUAL, mask, 0);
    gp_value *count = gp_subtract(all, gp_with_integer(GP_MULTIPLY, count_true(bad), gp_size(batch) / gp_size(type)));
    count = gp_notice(count, gp_with_integer(GP_EQUAL, count, 0), GP_ERROR, "the mask leaves no pixel");
    return (Pixels){bad, gp_cast(count, batch->dtype)};
}

/* Whatever a bad pixel holds, even NaN, it then adds nothing to either misfit, and has no gradient. */
static gp_value *cleared(gp_value *x, const Pixels *pixels) {
    return pixels->bad ? gp_where(pixels->bad, gp_integer(gp_owner(x), 0), x) : x;
}

static gp_value *mean(gp_value *x, const Pixels *pixels) {
    return gp_divide(sum_of(x), pixels->count);
}

static gp_value *poisson_terms(gp_value *a, gp_value *b) {
    return gp_subtract(a, gp_multiply(b, gp_unary(GP_LOG, gp_with_number(GP_ADD, a, 1e-6))));
}

static void build(gp_call *call) {
    gp_value *model = gp_port(call, MODEL), *measured = gp_port(call, MEASURED);
    if (memcmp(port_shape(call, MODEL, 3, "[B, H, W]"), port_shape(call, MEASURED, 3, "[B, H, W]"),
               3 * sizeof(int64_t)) != 0)
        gp_fail(gp_graph_of(call), "'model' has shape %s, but 'measured' has shape %s", gp_shape_text(model),
                gp_shape_text(measured));
    const Pixels pixels = pixels_of(call);
    const double power = gp_real_setting(call, POWER);
    gp_value *a = raised(cleared(model, &pixels), power), *b = raised(cleared(measured, &pixels), power);
    gp_value *misfit = gp_integer_setting(call, KIND) == RMS ? raised(mean(square_of(gp_subtract(a, b)), &pixels), 0.5)
                                                             : mean(poisson_terms(a, b), &pixels);
    gp_set_result(call, 0, gp_divide(misfit, mean(b, &pixels)));
}

const gp_op PATTERN_LOSS = {
    .name = "pattern_loss",
    .help = "The misfit of diffraction patterns. With a = model^power and b = measured^power, 'rms' is "
            "sqrt(mean((a - b)^2)) / mean(b), and 'poisson' is mean(a - b log(a + 1e-6)) / mean(b). The means run over "
            "the good pixels of the whole batch, so the losses of batches do not add.",
    .examples =
        {"pattern_loss(model=uniform(1, 2, [2, 3, 4]), measured=uniform(0, 2, [2, 3, 4]))",
         "pattern_loss(model=uniform(1, 2, [2, 3, 4]), measured=uniform(0, 2, [2, 3, 4]), kind='poisson', power=1)",
         "pattern_loss(model=uniform(1, 2, [2, 2, 3]), measured=uniform(0, 2, [2, 2, 3]), mask=[[0, 1, 0], [0, 0, "
         "4]])"},
    .parameters =
        (const gp_parameter[]){
            [MODEL] = {"model", "[B, H, W] intensities", DIFFERENTIABLE_FLOATS},
            [MEASURED] = {"measured", "[B, H, W], none negative: use maximum(counts, 0)", .accepts = GP_FLOATS},
            [MASK] = {"mask", "[H, W] or [B, H, W]: not 0 for bad pixels, whose values do not matter",
                      .optional = true},
            [KIND] = {"kind", "the misfit", GP_CHOICE, .preset = "rms",
                      .choices = (const char *const[]){"rms", "poisson", NULL}},
            [POWER] = {"power", "0.5 compares amplitudes; use 1 with 'poisson'", GP_REAL, .preset = "0.5", .min = 1e-3,
                       .max = 1e3},
            {0}},
    .outputs = (const gp_output[]){{"loss", "a scalar"}, {0}},
    .build = build,
};
