/* The functions that are one primitive each, the operators among them. */
#include "array/array.h"

static void build_unary(gp_call *call) {
    gp_set_result(call, 0, gp_unary((gp_function)gp_op_of(call)->variant, gp_port(call, 0)));
}

static void build_binary(gp_call *call) {
    gp_set_result(call, 0, gp_binary((gp_function)gp_op_of(call)->variant, gp_port(call, 0), gp_port(call, 1)));
}

static void build_swapped(gp_call *call) {
    gp_set_result(call, 0, gp_binary((gp_function)gp_op_of(call)->variant, gp_port(call, 1), gp_port(call, 0)));
}

static const gp_parameter ONE[] = {X_PORT, {0}};
static const gp_parameter TWO[] = {TENSOR("a", "a tensor"), TENSOR("b", "a tensor that broadcasts with a"), {0}};

#define UNARY(name, function, help)                                                                                    \
    &(const gp_op) {                                                                                                   \
        name, help, {name "(x=uniform(0.1, 0.9, [3, 4]))"}, ONE, .variant = (function), .build = build_unary           \
    }
#define OF_TWO(name, function, help, how)                                                                              \
    &(const gp_op) {                                                                                                   \
        name, help, {name "(a=uniform(1, 3, [3, 4]), b=uniform(1, 3, [4]))"}, TWO, .variant = (function),              \
                                                                                   .build = (how)                      \
    }
#define BINARY(name, function, help) OF_TWO(name, function, help, build_binary)

const gp_op *const ARITHMETIC_OPS[] = {
    BINARY("add", GP_ADD, "a + b."),
    BINARY("subtract", GP_SUBTRACT, "a - b."),
    BINARY("multiply", GP_MULTIPLY, "a * b."),
    BINARY("divide", GP_DIVIDE, "a / b. Integers give floats."),
    BINARY("floor_divide", GP_FLOOR_DIVIDE, "a // b: the quotient, rounded down."),
    BINARY("mod", GP_MOD, "a % b: the remainder, with the sign of b."),
    BINARY("power", GP_POWER, "a ^ b."),
    UNARY("negative", GP_NEGATIVE, "-x."),
    BINARY("less", GP_LESS, "a < b."),
    BINARY("less_equal", GP_LESS_EQUAL, "a <= b."),
    OF_TWO("greater", GP_LESS, "a > b.", build_swapped),
    OF_TWO("greater_equal", GP_LESS_EQUAL, "a >= b.", build_swapped),
    BINARY("equal", GP_EQUAL, "a == b."),
    BINARY("not_equal", GP_NOT_EQUAL, "a != b."),
    BINARY("logical_and", GP_AND, "a and b, elementwise."),
    BINARY("logical_or", GP_OR, "a or b, elementwise."),
    UNARY("logical_not", GP_NOT, "not x, elementwise."),
    BINARY("minimum", GP_MINIMUM, "The lesser of a and b; NaN if either is. Equal values share the gradient."),
    BINARY("maximum", GP_MAXIMUM, "The greater of a and b; NaN if either is. Equal values share the gradient."),
    BINARY("arctan2", GP_ARCTAN2, "The angle of the point (b, a), in radians."),
    UNARY("abs", GP_ABS, "The absolute value, or modulus. Its gradient at 0 is 0."),
    UNARY("sign", GP_SIGN, "x / abs(x), and 0 at 0."),
    UNARY("sqrt", GP_SQRT, "The square root."),
    UNARY("exp", GP_EXP, "The exponential."),
    UNARY("expm1", GP_EXPM1, "exp(x) - 1, accurate near 0."),
    UNARY("log", GP_LOG, "The natural logarithm."),
    UNARY("log1p", GP_LOG1P, "log(1 + x), accurate near 0."),
    UNARY("sin", GP_SIN, "The sine, of radians."),
    UNARY("cos", GP_COS, "The cosine, of radians."),
    UNARY("tan", GP_TAN, "The tangent, of radians."),
    UNARY("tanh", GP_TANH, "The hyperbolic tangent."),
    UNARY("arccos", GP_ARCCOS, "The inverse cosine, in radians."),
    UNARY("erf", GP_ERF, "The error function, of real x."),
    UNARY("floor", GP_FLOOR, "The greatest whole number not above x."),
    UNARY("ceil", GP_CEIL, "The least whole number not below x."),
    UNARY("isfinite", GP_ISFINITE, "Whether x is neither infinite nor NaN."),
    NULL};
