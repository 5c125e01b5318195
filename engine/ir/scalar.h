/* The elementwise functions on real numbers. Each is written once, as C, which the CPU interpreter compiles and
 * the CUDA generator prints. */
#ifndef IR_SCALAR_H
#define IR_SCALAR_H

#include "gradpipe_op.h"

/* What a function takes and gives. */
typedef enum {
    ON_FLOATS,   /* integers are converted first */
    ON_NUMBERS,  /* gives its operands' dtype */
    COMPARISON,  /* gives bool */
    ON_BOOLEANS, /* numbers are converted first */
} ScalarClass;

/* X(function, name, class, value for floats, value for integers), of operands a and b, of type T. */
/* clang-format off */
#define SCALAR_FUNCTIONS(X) \
    X(GP_NEGATIVE,     "negative",     ON_NUMBERS,  -a,                        -a) \
    X(GP_ABS,          "abs",          ON_NUMBERS,  fabs(a),                   a > 0 ? a : -a) \
    X(GP_SIGN,         "sign",         ON_NUMBERS,  a > 0 ? 1 : a < 0 ? -1 : a, a > 0 ? 1 : a == 0 ? 0 : -1) \
    X(GP_SQRT,         "sqrt",         ON_FLOATS,   sqrt(a),                   0) \
    X(GP_EXP,          "exp",          ON_FLOATS,   exp(a),                    0) \
    X(GP_EXPM1,        "expm1",        ON_FLOATS,   expm1(a),                  0) \
    X(GP_LOG,          "log",          ON_FLOATS,   log(a),                    0) \
    X(GP_LOG1P,        "log1p",        ON_FLOATS,   log1p(a),                  0) \
    X(GP_SIN,          "sin",          ON_FLOATS,   sin(a),                    0) \
    X(GP_COS,          "cos",          ON_FLOATS,   cos(a),                    0) \
    X(GP_TAN,          "tan",          ON_FLOATS,   tan(a),                    0) \
    X(GP_SINH,         "sinh",         ON_FLOATS,   sinh(a),                   0) \
    X(GP_COSH,         "cosh",         ON_FLOATS,   cosh(a),                   0) \
    X(GP_TANH,         "tanh",         ON_FLOATS,   tanh(a),                   0) \
    X(GP_ARCCOS,       "arccos",       ON_FLOATS,   acos(a),                   0) \
    X(GP_ARCSINH,      "arcsinh",      ON_FLOATS,   asinh(a),                  0) \
    X(GP_ERF,          "erf",          ON_FLOATS,   erf(a),                    0) \
    X(GP_FLOOR,        "floor",        ON_NUMBERS,  floor(a),                  a) \
    X(GP_CEIL,         "ceil",         ON_NUMBERS,  ceil(a),                   a) \
    X(GP_ROUND,        "round",        ON_NUMBERS,  rint(a),                   a) \
    X(GP_ISFINITE,     "isfinite",     COMPARISON,  a * 0 == 0,                1) \
    X(GP_NOT,          "not",          ON_BOOLEANS, 0,                         !a) \
    X(GP_ADD,          "add",          ON_NUMBERS,  a + b,                     a + b) \
    X(GP_SUBTRACT,     "subtract",     ON_NUMBERS,  a - b,                     a - b) \
    X(GP_MULTIPLY,     "multiply",     ON_NUMBERS,  a * b,                     a * b) \
    X(GP_DIVIDE,       "divide",       ON_FLOATS,   a / b,                     0) \
    X(GP_FLOOR_DIVIDE, "floor_divide", ON_NUMBERS,  real_floor_divide(a, b),   integer_floor_divide(a, b)) \
    X(GP_MOD,          "mod",          ON_NUMBERS,  real_mod(a, b),            integer_mod(a, b)) \
    X(GP_POWER,        "power",        ON_NUMBERS,  pow(a, b),                 integer_power(a, b)) \
    X(GP_ARCTAN2,      "arctan2",      ON_FLOATS,   atan2(a, b),               0) \
    X(GP_HYPOT,        "hypot",        ON_FLOATS,   hypot(a, b),               0) \
    X(GP_MINIMUM,      "minimum",      ON_NUMBERS,  ((a < b) | (a != a)) ? a : b, a < b ? a : b) \
    X(GP_MAXIMUM,      "maximum",      ON_NUMBERS,  ((a > b) | (a != a)) ? a : b, a > b ? a : b) \
    X(GP_LESS,         "less",         COMPARISON,  a < b,                     a < b) \
    X(GP_LESS_EQUAL,   "less_equal",   COMPARISON,  a <= b,                    a <= b) \
    X(GP_EQUAL,        "equal",        COMPARISON,  a == b,                    a == b) \
    X(GP_NOT_EQUAL,    "not_equal",    COMPARISON,  a != b,                    a != b) \
    X(GP_AND,          "and",          ON_BOOLEANS, 0,                         a & b) \
    X(GP_OR,           "or",           ON_BOOLEANS, 0,                         a | b) \
    X(GP_RANDOM_BITS,  "random_bits",  ON_NUMBERS,  0,                         random_bits(a, b)) \
    X(GP_POISSON,      "poisson",      ON_FLOATS,   random_poisson(a, (int64_t)b), 0)
/* clang-format on */

typedef struct {
    const char *name;
    ScalarClass kind;
    const char *for_floats, *for_integers;
} ScalarFunction;

extern const ScalarFunction SCALAR_FUNCTION[GP_FUNCTION_COUNT];

static inline gp_dtype scalar_result_dtype(gp_function function, gp_dtype operands) {
    return SCALAR_FUNCTION[function].kind == COMPARISON ? GP_BOOL : operands;
}

/* On one number of a real dtype. A unary function takes b = a. */
void scalar_apply(gp_function function, gp_dtype dtype, const void *a, const void *b, void *out);
void scalar_cast(gp_dtype from, gp_dtype to, const void *in, void *out);

/* X(From, dtype, C type, value): the number `a`, of the dtype `from` and the C type From, in each dtype. */
#define SCALAR_CASTS(X, from, From)                                                                                    \
    X(From, GP_BOOL, uint8_t, a != 0)                                                                                  \
    X(From, GP_INT32, int32_t, gp_is_inexact(from) ? real_to_integer((double)a, INT32_MAX) : (int64_t)a)               \
    X(From, GP_INT64, int64_t, gp_is_inexact(from) ? real_to_integer((double)a, INT64_MAX) : (int64_t)a)               \
    X(From, GP_FLOAT32, float, a)                                                                                      \
    X(From, GP_FLOAT64, double, a)

/* X(dtype, C type), for the dtypes of fused code. */
#define INTEGER_DTYPES(X) X(GP_BOOL, uint8_t) X(GP_INT32, int32_t) X(GP_INT64, int64_t)
#define FLOAT_DTYPES(X) X(GP_FLOAT32, float) X(GP_FLOAT64, double)
#define REAL_DTYPES(X) INTEGER_DTYPES(X) FLOAT_DTYPES(X)

#endif
