#include "ptycho/ptycho.h"

#include <string.h>

enum { MODEL, MEASURED, KIND, POWER };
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

static gp_value *mean(gp_value *x) {
    return gp_with_integer(GP_DIVIDE, gp_reduce(GP_SUM, x, GP_ALL_AXES, false), gp_size(gp_type_of(x)));
}

static gp_value *root_mean_square(gp_value *x) {
    return raised(mean(gp_multiply(x, x)), 0.5);
}

static gp_value *poisson_misfit(gp_value *a, gp_value *b) {
    return mean(gp_subtract(a, gp_multiply(b, gp_unary(GP_LOG, gp_with_number(GP_ADD, a, 1e-6)))));
}

static void build(gp_call *call) {
    gp_value *model = gp_port(call, MODEL), *measured = gp_port(call, MEASURED);
    if (memcmp(port_shape(call, MODEL, 3, "[B, H, W]"), port_shape(call, MEASURED, 3, "[B, H, W]"),
               3 * sizeof(int64_t)) != 0)
        gp_fail(gp_graph_of(call), "'model' has shape %s, but 'measured' has shape %s", gp_shape_text(model),
                gp_shape_text(measured));
    double power = gp_real_setting(call, POWER);
    gp_value *a = raised(model, power), *b = raised(measured, power);
    gp_value *misfit =
        gp_integer_setting(call, KIND) == RMS ? root_mean_square(gp_subtract(a, b)) : poisson_misfit(a, b);
    gp_set_result(call, 0, gp_divide(misfit, mean(b)));
}

const gp_op PATTERN_LOSS = {
    .name = "pattern_loss",
    .help = "The misfit of diffraction patterns. With a = model^power and b = measured^power, 'rms' is "
            "sqrt(mean((a - b)^2)) / mean(b), and 'poisson' is mean(a - b log(a + 1e-6)) / mean(b). The means run over "
            "the whole batch, so the losses of batches do not add.",
    .examples =
        {"pattern_loss(model=uniform(1, 2, [2, 3, 4]), measured=uniform(0, 2, [2, 3, 4]))",
         "pattern_loss(model=uniform(1, 2, [2, 3, 4]), measured=uniform(0, 2, [2, 3, 4]), kind='poisson', power=1)"},
    .parameters = (const gp_parameter[]){[MODEL] = {"model", "[B, H, W] intensities", DIFFERENTIABLE_FLOATS},
                                         [MEASURED] = {"measured", "[B, H, W], none negative: use maximum(counts, 0)",
                                                       .accepts = GP_FLOATS},
                                         [KIND] = {"kind", "the misfit", GP_CHOICE, .preset = "rms",
                                                   .choices = (const char *const[]){"rms", "poisson", NULL}},
                                         [POWER] = {"power", "0.5 compares amplitudes; use 1 with 'poisson'", GP_REAL,
                                                    .preset = "0.5", .min = 1e-3, .max = 1e3},
                                         {0}},
    .outputs = (const gp_output[]){{"loss", "a scalar"}, {0}},
    .build = build,
};
