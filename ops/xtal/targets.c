/* What compares a model's amplitudes with the observed ones. A reflection whose f_obs is NaN is left out. */
#include "xtal/family.h"

enum { F_MODEL, F_OBS, WEIGHT, SIGMA, ALPHA, BETA, EPSILON, CENTRIC, FREE = WEIGHT };

static gp_value *is_observed(const gp_call *call) {
    const int64_t count = expect_rows(call, F_MODEL, ANY_LENGTH, 0);
    for (int port = F_OBS; gp_op_of(call)->parameters[port].name; port++)
        expect_rows(call, port, count, 0);
    return gp_binary(GP_EQUAL, gp_port(call, F_OBS), gp_port(call, F_OBS));
}

/* Replacing an input, rather than a result, keeps NaN out of the gradients too. */
static gp_value *where_observed(const gp_call *call, int port, double otherwise) {
    return gp_where(is_observed(call), gp_port(call, port), gp_number(gp_graph_of(call), otherwise));
}

static gp_value *misfit(const gp_call *call) {
    return gp_subtract(where_observed(call, F_OBS, 0), gp_unary(GP_ABS, where_observed(call, F_MODEL, 0)));
}

static void build_least_squares(gp_call *call) {
    gp_value *terms = gp_multiply(where_observed(call, WEIGHT, 0), square_of(misfit(call)));
    gp_set_result(call, 0, gp_with_number(GP_DIVIDE, sum_of(terms), 2));
}

/* Where alpha f_model is 0, its modulus has no derivatives, but the likelihood does. This is the likelihood's term of
 * second order there, for an acentric reflection; it and its gradient are 0 everywhere. */
static gp_value *curvature_at_zero(const gp_call *call, gp_value *observed, gp_value *expected, gp_value *variance) {
    gp_value *f = gp_multiply(where_observed(call, ALPHA, 0), where_observed(call, F_MODEL, 0));
    f = gp_where(gp_with_integer(GP_EQUAL, expected, 0), f, gp_number(gp_graph_of(call), 0));
    gp_value *intensity = gp_divide(gp_add(square_of(gp_real(f)), square_of(gp_imag(f))), variance);
    return gp_subtract(intensity, gp_divide(gp_multiply(gp_multiply(intensity, observed), observed), variance));
}

/* With x = |Fo m| / v, the growth of I0(2x) and of cosh(x) is taken into the square, so nothing overflows. */
static void build_likelihood(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *observed = gp_unary(GP_ABS, where_observed(call, F_OBS, 0));
    gp_value *centric = gp_with_integer(GP_NOT_EQUAL, gp_port(call, CENTRIC), 0);
    gp_value *noise = square_of(where_observed(call, SIGMA, 1));
    gp_value *variance = gp_add(gp_multiply(gp_port(call, EPSILON), where_observed(call, BETA, 1)),
                                gp_where(centric, noise, gp_add(noise, noise)));
    gp_value *expected = gp_multiply(gp_unary(GP_ABS, where_observed(call, ALPHA, 0)),
                                     gp_unary(GP_ABS, where_observed(call, F_MODEL, 0)));
    gp_value *twice_x = gp_divide(gp_multiply(gp_add(observed, observed), expected), variance);
    gp_value *normal =
        gp_add(gp_unary(GP_LOG, variance), gp_divide(square_of(gp_subtract(observed, expected)), variance));
    normal = gp_add(normal, curvature_at_zero(call, observed, expected, variance));
    gp_value *log_scaled_cosh =
        gp_unary(GP_LOG1P, gp_with_number(GP_DIVIDE, gp_unary(GP_EXPM1, gp_unary(GP_NEGATIVE, twice_x)), 2));
    gp_value *terms = gp_where(centric, gp_subtract(gp_with_number(GP_DIVIDE, normal, 2), log_scaled_cosh),
                               gp_subtract(normal, GP_APPLY(graph, &LOG_SCALED_I0, twice_x)));
    gp_set_result(call, 0, sum_of(gp_multiply(where_observed(call, WEIGHT, 0), terms)));
}

static void build_r_factors(gp_call *call) {
    gp_value *error = gp_unary(GP_ABS, misfit(call)), *observed = where_observed(call, F_OBS, 0);
    for (int is_free = 0; is_free < 2; is_free++) {
        gp_value *chosen = gp_with_integer(is_free ? GP_NOT_EQUAL : GP_EQUAL, gp_port(call, FREE), 0);
        gp_set_result(call, is_free,
                      gp_divide(sum_of(gp_multiply(chosen, error)), sum_of(gp_multiply(chosen, observed))));
    }
}

#define AMPLITUDE_PORTS                                                                                                \
    [F_MODEL] = {"f_model", "[H]", .accepts = GP_COMPLEXES, .differentiable = true},                                   \
    [F_OBS] = {"f_obs", "[H]: observed amplitudes; NaN is skipped", .accepts = GP_FLOATS}
#define WEIGHT_PORT [WEIGHT] = {"weight", "[H]", .accepts = GP_FLOATS}
#define EXAMPLE_AMPLITUDES "f_model=9 * expi(uniform(0, 6, [4])), f_obs=uniform(1, 20, [4])"

static const gp_output LOSS[] = {{"loss", "a scalar"}, {0}};

const gp_op AMPLITUDE_LS = {
    .name = "amplitude_ls",
    .help = "Least squares on amplitudes: the sum of weight (f_obs - |f_model|)^2 / 2.",
    .examples = {"amplitude_ls(" EXAMPLE_AMPLITUDES ", weight=uniform(size=[4]))"},
    .parameters = (const gp_parameter[]){AMPLITUDE_PORTS, WEIGHT_PORT, {0}},
    .outputs = LOSS,
    .build = build_least_squares,
};

const gp_op AMPLITUDE_ML = {
    .name = "amplitude_ml",
    .help = "The negative log-likelihood of the amplitudes, less a constant: Rice's distribution, or Woolfson's for "
            "a centric reflection, about alpha |f_model| with the variance epsilon beta + (2 - centric) sigma^2.",
    .examples = {"amplitude_ml(" EXAMPLE_AMPLITUDES ", weight=ones([4]), sigma=ones([4]), alpha=uniform(0.5, 1, [4]), "
                 "beta=uniform(2, 20, [4]), epsilon=[1, 2, 1, 1], centric=[0, 1, 1, 0])"},
    .parameters =
        (const gp_parameter[]){AMPLITUDE_PORTS,
                               WEIGHT_PORT,
                               [SIGMA] = {"sigma", "[H]: the errors of f_obs", .accepts = GP_FLOATS},
                               [ALPHA] = {"alpha", "[H]: how much of f_model is right", DIFFERENTIABLE_FLOATS},
                               [BETA] = {"beta", "[H]: the variance of what is not", DIFFERENTIABLE_FLOATS},
                               [EPSILON] = {"epsilon", "[H], from reflection_info", .accepts = GP_FLOATS},
                               [CENTRIC] = {"centric", "[H], from reflection_info", .accepts = GP_INDICES},
                               {0}},
    .outputs = LOSS,
    .build = build_likelihood,
};

const gp_op R_FACTORS = {
    .name = "r_factors",
    .help = "The sum of |f_obs - |f_model|| over the sum of f_obs, with no rescaling.",
    .examples = {"r_factors(" EXAMPLE_AMPLITUDES ", free=[0, 1, 0, 0])"},
    .parameters =
        (const gp_parameter[]){
            AMPLITUDE_PORTS, [FREE] = {"free", "[H]: 0 for a work reflection", .accepts = GP_INDICES}, {0}},
    .outputs = (const gp_output[]){{"r_work", "a scalar"}, {"r_free", "a scalar; NaN if no reflection is free"}, {0}},
    .build = build_r_factors,
};
