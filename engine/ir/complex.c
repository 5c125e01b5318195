#include "ir/complex.h"

#include "ir/graph.h"
#include "ir/scalar.h"

gp_value *gp_conj(gp_value *z) {
    return gp_is_complex(z->type.dtype) ? gp_complex(gp_real(z), gp_unary(GP_NEGATIVE, gp_imag(z))) : z;
}

static gp_value *product_of(gp_function f, gp_value *a, gp_function g, gp_value *b) {
    return gp_multiply(gp_unary(f, a), gp_unary(g, b));
}

static gp_value *polar(gp_value *radius, gp_value *angle) {
    return gp_complex(gp_multiply(radius, gp_unary(GP_COS, angle)), gp_multiply(radius, gp_unary(GP_SIN, angle)));
}

static gp_value *one_minus(gp_value *x) {
    return gp_subtract(gp_integer(gp_owner(x), 1), x);
}

static gp_value *multiply(gp_value *z, gp_value *w) {
    if (!gp_is_complex(z->type.dtype))
        return multiply(w, z);
    gp_value *a = gp_real(z);
    gp_value *b = gp_imag(z);
    if (!gp_is_complex(w->type.dtype))
        return gp_complex(gp_multiply(a, w), gp_multiply(b, w));
    gp_value *c = gp_real(w);
    gp_value *d = gp_imag(w);
    return gp_complex(gp_subtract(gp_multiply(a, c), gp_multiply(b, d)), gp_add(gp_multiply(a, d), gp_multiply(b, c)));
}

static gp_value *divide(gp_value *z, gp_value *w) {
    if (!gp_is_complex(w->type.dtype))
        return gp_complex(gp_divide(gp_real(z), w), gp_divide(gp_imag(z), w));
    /* Scaled, so that |w|^2 neither overflows nor underflows. */
    gp_value *scale = gp_detach(gp_binary(GP_MAXIMUM, gp_unary(GP_ABS, gp_real(w)), gp_unary(GP_ABS, gp_imag(w))));
    gp_value *unit = gp_conj(divide(w, scale));
    return divide(multiply(z, unit), gp_real(multiply(w, unit)));
}

/* z + w or z - w. */
static gp_value *combine(gp_function function, gp_value *z, gp_value *w) {
    gp_value *imag = !gp_is_complex(w->type.dtype) ? gp_imag(z) : gp_binary(function, gp_imag(z), gp_imag(w));
    return gp_complex(gp_binary(function, gp_real(z), gp_real(w)), imag);
}

/* tanh(x + iy), in a form that stays finite for large x. Sets its two parts. */
static void hyperbolic_tangent(gp_value *x, gp_value *y, gp_value **real, gp_value **imag) {
    gp_value *t = gp_unary(GP_TANH, x);
    gp_value *s = gp_unary(GP_TAN, y);
    gp_value *ts = gp_multiply(t, s);
    gp_value *denominator = gp_with_integer(GP_ADD, gp_multiply(ts, ts), 1);
    *real = gp_divide(gp_add(t, gp_multiply(ts, s)), denominator);
    *imag = gp_divide(gp_subtract(s, gp_multiply(ts, t)), denominator);
}

/* W. Kahan's form (Branch cuts for complex elementary functions, 1987). */
static gp_value *arccos(gp_value *z) {
    gp_value *x = gp_real(z);
    gp_value *y = gp_imag(z); /* -y, unlike 0 - y, picks the right side of a cut */
    gp_value *below = gp_unary(GP_SQRT, gp_complex(one_minus(x), gp_unary(GP_NEGATIVE, y)));
    gp_value *above = gp_unary(GP_SQRT, gp_with_integer(GP_ADD, z, 1));
    return gp_complex(gp_with_integer(GP_MULTIPLY, gp_binary(GP_ARCTAN2, gp_real(below), gp_real(above)), 2),
                      gp_unary(GP_ARCSINH, gp_imag(multiply(gp_conj(above), below))));
}

static gp_value *exp_minus_one(gp_value *x, gp_value *y) {
    gp_value *half_sine = gp_unary(GP_SIN, gp_with_number(GP_MULTIPLY, y, 0.5));
    gp_value *versine = gp_with_integer(GP_MULTIPLY, gp_multiply(half_sine, half_sine), 2);
    return gp_complex(gp_subtract(product_of(GP_EXPM1, x, GP_COS, y), versine), product_of(GP_EXP, x, GP_SIN, y));
}

static gp_value *negated_where(gp_value *condition, gp_value *x) {
    return gp_where(condition, gp_unary(GP_NEGATIVE, x), x);
}

/* The larger part comes from a sum that cannot cancel, and the smaller from 2 re im = y. */
static gp_value *square_root(gp_value *x, gp_value *y) {
    gp_value *one = gp_integer(gp_owner(x), 1);
    gp_value *left = gp_with_integer(GP_LESS, x, 0);
    gp_value *below = gp_with_integer(GP_LESS, gp_add(y, gp_divide(one, y)), 0); /* true of -0 too */
    gp_value *sum = gp_add(negated_where(left, x), gp_binary(GP_HYPOT, x, y));
    gp_value *larger = gp_unary(GP_SQRT, gp_with_number(GP_MULTIPLY, sum, 0.5));
    gp_value *smaller = gp_divide(y, gp_where(gp_with_integer(GP_EQUAL, larger, 0), one, gp_add(larger, larger)));
    return gp_complex(gp_where(left, negated_where(below, smaller), larger),
                      gp_where(left, negated_where(below, larger), smaller));
}

/* Near 0, adding 1 first would lose the real part. */
static gp_value *log_of_one_plus(gp_value *x, gp_value *y) {
    gp_value *shifted = gp_with_integer(GP_ADD, x, 1);
    gp_value *growth = gp_add(gp_multiply(x, gp_with_integer(GP_ADD, x, 2)), gp_multiply(y, y));
    gp_value *near = gp_with_number(GP_LESS, gp_unary(GP_ABS, growth), 0.5);
    gp_value *twice = gp_unary(GP_LOG1P, gp_where(near, growth, gp_integer(gp_owner(x), 0)));
    gp_value *far = gp_unary(GP_LOG, gp_binary(GP_HYPOT, shifted, y));
    return gp_complex(gp_where(near, gp_with_number(GP_MULTIPLY, twice, 0.5), far), gp_binary(GP_ARCTAN2, y, shifted));
}

static gp_value *power(gp_value *z, gp_value *w) {
    gp_value *at_zero = gp_with_integer(GP_EQUAL, z, 0);
    gp_value *base = gp_where(at_zero, gp_integer(gp_owner(z), 1), gp_complex(gp_real(z), gp_imag(z)));
    return gp_where(at_zero, gp_with_integer(GP_EQUAL, w, 0), gp_unary(GP_EXP, gp_multiply(w, gp_unary(GP_LOG, base))));
}

static gp_value *unary(gp_function function, gp_value *z) {
    gp_value *x = gp_real(z);
    gp_value *y = gp_imag(z);
    gp_value *real;
    gp_value *imag;
    switch (function) {
    case GP_NEGATIVE:
    case GP_ROUND:
        return gp_complex(gp_unary(function, x), gp_unary(function, y));
    case GP_ABS:
        return gp_binary(GP_HYPOT, x, y);
    case GP_SIGN:
        real = unary(GP_ABS, z);
        return divide(z, gp_where(gp_with_integer(GP_EQUAL, real, 0), gp_integer(gp_owner(z), 1), real));
    case GP_SQRT:
        return square_root(x, y);
    case GP_EXP:
        return polar(gp_unary(GP_EXP, x), y);
    case GP_EXPM1:
        return exp_minus_one(x, y);
    case GP_LOG:
        return gp_complex(gp_unary(GP_LOG, unary(GP_ABS, z)), gp_binary(GP_ARCTAN2, y, x));
    case GP_LOG1P:
        return log_of_one_plus(x, y);
    case GP_SIN:
        return gp_complex(product_of(GP_SIN, x, GP_COSH, y), product_of(GP_COS, x, GP_SINH, y));
    case GP_COS:
        return gp_conj(gp_complex(product_of(GP_COS, x, GP_COSH, y), product_of(GP_SIN, x, GP_SINH, y)));
    case GP_TAN:
        hyperbolic_tangent(y, x, &imag, &real);
        return gp_complex(real, imag);
    case GP_TANH:
        hyperbolic_tangent(x, y, &real, &imag);
        return gp_complex(real, imag);
    case GP_ARCCOS:
        return arccos(z);
    case GP_ISFINITE:
        return gp_binary(GP_AND, gp_unary(function, x), gp_unary(function, y));
    default:
        return NULL;
    }
}

static gp_value *binary(gp_function function, gp_value *z, gp_value *w) {
    switch (function) {
    case GP_ADD:
    case GP_SUBTRACT:
        return combine(function, z, w);
    case GP_MULTIPLY:
        return multiply(z, w);
    case GP_DIVIDE:
        return divide(z, w);
    case GP_POWER:
        return power(z, w);
    case GP_EQUAL:
    case GP_NOT_EQUAL:
        return gp_binary(function == GP_EQUAL ? GP_AND : GP_OR, gp_binary(function, gp_real(z), gp_real(w)),
                         gp_binary(function, gp_imag(z), gp_imag(w)));
    default:
        return NULL;
    }
}

gp_value *complex_function(gp_function function, gp_value *a, gp_value *b) {
    gp_value *result = b ? binary(function, a, b) : unary(function, a);
    if (!result)
        gp_fail(gp_owner(a), "complex numbers have no '%s'; take abs(), real() or imag() first",
                SCALAR_FUNCTION[function].name);
    return result;
}
