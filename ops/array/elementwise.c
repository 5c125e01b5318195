/* Elementwise functions that are a few primitives each. */
#include "array/array.h"

static gp_value *relu(gp_value *x) {
    return gp_where(gp_with_integer(GP_LESS_EQUAL, x, 0), gp_integer(gp_owner(x), 0), x);
}

static gp_value *gelu(gp_value *x) {
    gp_value *erf = gp_unary(GP_ERF, gp_with_number(GP_MULTIPLY, x, M_SQRT1_2));
    return gp_multiply(gp_with_number(GP_MULTIPLY, x, 0.5), gp_with_integer(GP_ADD, erf, 1));
}

static gp_value *softplus(gp_value *x) {
    gp_value *small = gp_unary(GP_EXP, gp_unary(GP_NEGATIVE, gp_unary(GP_ABS, x)));
    return gp_add(gp_with_integer(GP_MAXIMUM, x, 0), gp_unary(GP_LOG1P, small));
}

static gp_value *sigmoid(gp_value *x) {
    return gp_divide(gp_integer(gp_owner(x), 1),
                     gp_with_integer(GP_ADD, gp_unary(GP_EXP, gp_unary(GP_NEGATIVE, x)), 1));
}

/* The chain rule would multiply 0 by an exponential that has overflowed. */
static void sigmoid_gradient(gp_call *call) {
    gp_value *mirrored = GP_APPLY(gp_graph_of(call), gp_op_of(call), gp_unary(GP_NEGATIVE, gp_port(call, 0)));
    gp_value *slope = gp_multiply(gp_result(call, 0), mirrored);
    gp_set_gradient(call, 0, 0, gp_multiply(gp_cotangent(call, 0), gp_conj(slope)));
}

/* The two kinks of its formula cancel at 0, where the chain rule would find no curvature. */
static void softplus_gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *slope = GP_APPLY(graph, gp_find_op(graph, "sigmoid"), gp_port(call, 0));
    gp_set_gradient(call, 0, 0, gp_multiply(gp_cotangent(call, 0), slope));
}

static gp_value *angle(gp_value *z) {
    return gp_binary(GP_ARCTAN2, gp_imag(z), gp_real(z));
}

static gp_value *expi(gp_value *x) {
    if (gp_is_complex(gp_type_of(x)->dtype))
        return gp_unary(GP_EXP, gp_complex(gp_unary(GP_NEGATIVE, gp_imag(x)), gp_real(x)));
    return gp_complex(gp_unary(GP_COS, x), gp_unary(GP_SIN, x));
}

enum { RELU, GELU, SOFTPLUS, SIGMOID, ABS2, REAL, IMAG, CONJ, ANGLE, EXPI };

static void build_of_one(gp_call *call) {
    static gp_value *(*const functions[])(gp_value *) = {
        [RELU] = relu,    [GELU] = gelu,    [SOFTPLUS] = softplus, [SIGMOID] = sigmoid, [ABS2] = array_abs2,
        [REAL] = gp_real, [IMAG] = gp_imag, [CONJ] = gp_conj,      [ANGLE] = angle,     [EXPI] = expi};
    gp_set_result(call, 0, functions[gp_op_of(call)->variant](gp_port(call, 0)));
}

static void build_complex(gp_call *call) {
    gp_set_result(call, 0, gp_complex(gp_port(call, 0), gp_port(call, 1)));
}

static void build_where(gp_call *call) {
    gp_set_result(call, 0, gp_where(gp_port(call, 0), gp_port(call, 1), gp_port(call, 2)));
}

/* As in NumPy, a limit that is NaN gives NaN. */
static gp_value *limited(gp_value *x, gp_value *beyond, gp_value *limit) {
    return gp_where(gp_binary(GP_OR, beyond, gp_binary(GP_NOT_EQUAL, limit, limit)), limit, x);
}

static void build_clip(gp_call *call) {
    gp_value *x = gp_port(call, 0), *low = gp_port(call, 1), *high = gp_port(call, 2);
    if (low)
        x = limited(x, gp_binary(GP_LESS, x, low), low);
    gp_set_result(call, 0, high ? limited(x, gp_binary(GP_LESS, high, x), high) : x);
}

static void build_round(gp_call *call) {
    gp_value *x = gp_port(call, 0);
    int64_t decimals = gp_integer_setting(call, 1);
    gp_dtype dtype = gp_type_of(x)->dtype;
    if (decimals == 0 || (decimals > 0 && !gp_is_inexact(dtype))) {
        gp_set_result(call, 0, gp_unary(GP_ROUND, x));
        return;
    }
    /* 10 is exact where 0.1 is not. */
    double scale = pow(10, fabs((double)decimals));
    gp_value *scaled = gp_with_number(decimals > 0 ? GP_MULTIPLY : GP_DIVIDE,
                                      gp_is_inexact(dtype) ? x : gp_cast(x, GP_FLOAT64), scale);
    gp_value *rounded = gp_with_number(decimals > 0 ? GP_DIVIDE : GP_MULTIPLY, gp_unary(GP_ROUND, scaled), scale);
    gp_set_result(call, 0, gp_is_inexact(dtype) ? rounded : gp_cast(rounded, dtype));
}

static void build_astype(gp_call *call) {
    gp_set_result(call, 0, gp_cast(gp_port(call, 0), array_dtype_setting(call, 1, gp_precision(gp_graph_of(call)))));
}

static const gp_parameter ONE[] = {X_PORT, {0}};

#define OF_ONE(name, which, help, example, ...)                                                                        \
    &(const gp_op) {                                                                                                   \
        name, help, {name "(x=" example ")"}, ONE, .variant = (which), .build = build_of_one, __VA_ARGS__              \
    }
#define REAL_SAMPLE "normal(size=[3, 4])"
#define COMPLEX_SAMPLE "complex(normal(size=[5]), normal(size=[5]))"

const gp_op *const ELEMENTWISE_OPS[] = {
    OF_ONE("relu", RELU, "maximum(x, 0). Its gradient at 0 is 0.", REAL_SAMPLE, ),
    OF_ONE("gelu", GELU, "x (1 + erf(x / sqrt(2))) / 2.", REAL_SAMPLE, ),
    OF_ONE("softplus", SOFTPLUS, "log(1 + exp(x)), without overflow.", REAL_SAMPLE, .gradient = softplus_gradient),
    OF_ONE("sigmoid", SIGMOID, "1 / (1 + exp(-x)).", REAL_SAMPLE, .gradient = sigmoid_gradient),
    OF_ONE("abs2", ABS2, "abs(x)^2, without the root.", COMPLEX_SAMPLE, ),
    OF_ONE("real", REAL, "The real part.", COMPLEX_SAMPLE, ),
    OF_ONE("imag", IMAG, "The imaginary part.", COMPLEX_SAMPLE, ),
    OF_ONE("conj", CONJ, "The complex conjugate.", COMPLEX_SAMPLE, ),
    OF_ONE("angle", ANGLE, "The phase, in radians. Its gradient at 0 is 0.", COMPLEX_SAMPLE, ),
    OF_ONE("expi", EXPI, "exp(1j * x).", REAL_SAMPLE, ),
    &(const gp_op){"complex",
                   "real + 1j * imag.",
                   {"complex(real=normal(size=[3, 4]), imag=normal(size=[4]))"},
                   PARAMETERS(TENSOR("real", "the real part"), TENSOR("imag", "the imaginary part")),
                   .build = build_complex},
    &(const gp_op){"where",
                   "a where the condition holds, and b elsewhere. Both are computed.",
                   {"where(condition=arange(4) < 2, a=normal(size=[3, 4]), b=normal(size=[3, 1]))"},
                   PARAMETERS(TENSOR("condition", "true or false; any number but 0 is true"), TENSOR("a", "a tensor"),
                              TENSOR("b", "a tensor")),
                   .build = build_where},
    &(const gp_op){"clip",
                   "x, limited to a range. At a limit the gradient goes to x.",
                   {"clip(x=normal(size=[3, 4]), min=uniform(-1, 0, [4]), max=0.5)"},
                   PARAMETERS(X_PORT, {"min", "the least value", .optional = true, .differentiable = true},
                              {"max", "the greatest value", .optional = true, .differentiable = true}),
                   .build = build_clip},
    &(const gp_op){"round",
                   "The nearest number with so many decimals; halves go to the even one.",
                   {"round(x=normal(size=[5]))"},
                   PARAMETERS(X_PORT, SETTING(GP_INTEGER, "decimals", "places after the point", .preset = "0",
                                              .min = -30, .max = 30)),
                   .build = build_round},
    &(const gp_op){"astype",
                   "x in another dtype. Floats become integers by dropping the fraction, and complex numbers real by "
                   "dropping the imaginary part.",
                   {"astype(x=normal(size=[5]), dtype='complex128')"},
                   PARAMETERS(X_PORT, DTYPE_SETTING("the new dtype; by default the run's floats")),
                   .build = build_astype},
    NULL};
