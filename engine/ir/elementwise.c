#include "ir/elementwise.h"

#include "core/type.h"
#include "ir/complex.h"
#include "ir/counts.h"
#include "ir/leaves.h"
#include "ir/scalar.h"

#include <math.h>

typedef enum { BOOLEAN, INTEGER, FLOATING, COMPLEX } Category;

static Category category(gp_dtype dtype) {
    return dtype == GP_BOOL ? BOOLEAN : !gp_is_inexact(dtype) ? INTEGER : gp_is_complex(dtype) ? COMPLEX : FLOATING;
}

static const void *known_scalar(const gp_value *value) {
    return gp_size(&value->type) == 1 ? literal_data(value) : NULL;
}

/* The value of an elementwise node as a literal, or NULL. */
static gp_value *fold(NodeKey key, const Result *result) {
    const void *operands[3] = {0};
    for (int i = 0; i < key.input_count; i++)
        if (!(operands[i] = known_scalar(key.inputs[i])))
            return NULL;
    gp_dtype from = key.inputs[0]->type.dtype;
    gp_dtype to = result->type.dtype;
    Scalar folded = {0};
    if (key.kind == NODE_FUNCTION)
        scalar_apply((gp_function)key.code, from, operands[0], operands[key.input_count - 1], &folded);
    else if (key.kind == NODE_CAST)
        scalar_cast(from, to, operands[0], &folded);
    else if (key.kind == NODE_PART)
        memcpy(&folded, (const char *)operands[0] + key.code * gp_dtype_size(to), (size_t)gp_dtype_size(to));
    else
        return NULL;
    return graph_literal(gp_owner(key.inputs[0]), &result->type, &folded, result->weak);
}

/* The inputs already have one shape. The result is weak if they all are. */
static gp_value *elementwise(NodeKind kind, int64_t code, gp_dtype dtype, gp_value **inputs, int count) {
    NodeKey key = {kind, code, .inputs = inputs, .input_count = count};
    Result result = {inputs[0]->type, true};
    result.type.dtype = dtype;
    for (int i = 0; i < count; i++)
        result.weak &= inputs[i]->weak;
    result.same_as = fold(key, &result);
    return graph_primitive(gp_owner(inputs[0]), key, &result);
}

gp_value *graph_cast(gp_value *x, gp_dtype dtype, bool weak) {
    Graph *graph = gp_owner(x);
    if (x->type.dtype == dtype && x->weak == weak)
        return x;
    Result result = {x->type, weak};
    result.type.dtype = dtype;
    NodeKey key = {NODE_CAST, .inputs = &x, .input_count = 1};
    if (x->type.dtype == dtype)
        result.same_as = x;
    else if (gp_is_complex(dtype))
        return gp_complex(graph_cast(gp_real(x), gp_real_dtype(dtype), weak),
                          graph_cast(gp_imag(x), gp_real_dtype(dtype), weak));
    else if (gp_is_complex(x->type.dtype))
        return graph_cast(dtype == GP_BOOL ? gp_with_integer(GP_NOT_EQUAL, x, 0) : gp_real(x), dtype, weak);
    else
        result.same_as = fold(key, &result);
    return graph_primitive(graph, key, &result);
}

gp_value *gp_cast(gp_value *x, gp_dtype dtype) {
    return graph_cast(x, dtype, false);
}

gp_value *gp_settle(gp_value *x) {
    gp_dtype dtype = x->type.dtype;
    gp_dtype precision = gp_owner(x)->precision;
    if (x->weak && gp_is_inexact(dtype))
        dtype = gp_is_complex(dtype) ? gp_complex_dtype(precision) : precision;
    return gp_cast(x, dtype);
}

gp_value *gp_inexact(gp_value *x) {
    if (gp_is_inexact(x->type.dtype))
        return x;
    return graph_cast(x, x->weak ? GP_FLOAT64 : gp_owner(x)->precision, x->weak);
}

static bool overflows_int32(const gp_value *x) {
    const int64_t *known = x->type.dtype == GP_INT64 ? known_scalar(x) : NULL;
    return known && *known != (int32_t)*known;
}

/* The highest category wins. Its width comes from the operands that are not weak, else from the run. */
static gp_dtype common_dtype(gp_value *const *values, int count, bool *weak) {
    Category highest = BOOLEAN;
    gp_dtype floats = GP_BOOL;
    gp_dtype integers = GP_BOOL;
    *weak = true;
    for (int i = 0; i < count; i++) {
        gp_dtype dtype = gp_real_dtype(values[i]->type.dtype);
        gp_dtype *widest = gp_is_inexact(dtype) ? &floats : &integers;
        if (category(values[i]->type.dtype) > highest)
            highest = category(values[i]->type.dtype);
        if ((!values[i]->weak || overflows_int32(values[i])) && dtype > *widest)
            *widest = dtype;
        *weak &= values[i]->weak;
    }
    if (highest <= INTEGER)
        return highest == BOOLEAN ? GP_BOOL : integers == GP_BOOL ? GP_INT64 : integers;
    if (floats == GP_BOOL)
        floats = *weak ? GP_FLOAT64 : gp_owner(values[0])->precision;
    return highest == COMPLEX ? gp_complex_dtype(floats) : floats;
}

void gp_promote(gp_value **values, int count) {
    bool weak;
    gp_dtype dtype = common_dtype(values, count, &weak);
    for (int i = 0; i < count; i++)
        values[i] = graph_cast(values[i], dtype, weak);
}

static gp_value *part(gp_value *z, int which) {
    return elementwise(NODE_PART, which, gp_real_dtype(z->type.dtype), &z, 1);
}

gp_value *gp_real(gp_value *z) {
    return gp_is_complex(z->type.dtype) ? part(z, 0) : z;
}

gp_value *gp_imag(gp_value *z) {
    if (gp_is_complex(z->type.dtype))
        return part(z, 1);
    return gp_broadcast(graph_cast(gp_integer(gp_owner(z), 0), z->type.dtype, z->weak), z->type.rank, z->type.shape);
}

gp_value *gp_complex(gp_value *real, gp_value *imag) {
    gp_value *parts[] = {real, imag};
    gp_promote(parts, 2);
    if (gp_is_complex(parts[0]->type.dtype))
        gp_fail(gp_owner(real), "the parts of a complex number must be real");
    parts[0] = gp_inexact(parts[0]);
    parts[1] = gp_inexact(parts[1]);
    gp_broadcast_together(parts, 2);
    return elementwise(NODE_COMPLEX, 0, gp_complex_dtype(parts[0]->type.dtype), parts, 2);
}

gp_value *gp_where(gp_value *condition, gp_value *a, gp_value *b) {
    gp_value *inputs[] = {graph_cast(condition, GP_BOOL, condition->weak), a, b};
    gp_promote(inputs + 1, 2);
    if (!condition->weak) {
        inputs[1] = gp_settle(inputs[1]);
        inputs[2] = gp_settle(inputs[2]);
    }
    if (gp_is_complex(inputs[1]->type.dtype))
        return gp_complex(gp_where(inputs[0], gp_real(inputs[1]), gp_real(inputs[2])),
                          gp_where(inputs[0], gp_imag(inputs[1]), gp_imag(inputs[2])));
    gp_broadcast_together(inputs, 3);
    return elementwise(NODE_SELECT, 0, inputs[1]->type.dtype, inputs, 3);
}

gp_value *gp_checked_index(gp_value *index, int64_t length) {
    index = gp_cast(index, GP_INT64);
    return elementwise(NODE_CHECK_INDEX, length, GP_INT64, &index, 1);
}

/* Small whole powers as products and the square root as itself: both are faster and closer than pow. */
static gp_value *simple_power(gp_value *base, gp_value *exponent) {
    const void *known = known_scalar(exponent);
    if (!known || exponent->type.rank > 0 || !exponent->weak || gp_is_complex(exponent->type.dtype))
        return NULL;
    double power = element_as_real(exponent->type.dtype, known, 0);
    if (power < 0 || gp_is_inexact(exponent->type.dtype))
        base = gp_inexact(base);
    else if (base->type.dtype == GP_BOOL)
        base = graph_cast(base, GP_INT64, base->weak);
    if (power == 0.5)
        return gp_unary(GP_SQRT, base);
    if (power == 0 || fabs(power) > 4 || power != floor(power))
        return power < 0 && !gp_is_inexact(exponent->type.dtype) ? gp_with_number(GP_POWER, base, power) : NULL;
    gp_value *product = base;
    for (int factors = 1; factors < fabs(power); factors++)
        product = gp_multiply(product, base);
    return power > 0 ? product : gp_divide(gp_integer(gp_owner(base), 1), product);
}

/* A recipe's whole numbers do not wrap round: past 63 bits they become floats. */
static bool outgrows_integers(gp_function function, gp_value *const *operands, int count) {
    double values[2], result;
    for (int i = 0; i < count; i++) {
        if (!operands[i]->weak || operands[i]->type.dtype != GP_INT64 || !known_scalar(operands[i]))
            return false;
        values[i] = element_as_real(GP_INT64, known_scalar(operands[i]), 0);
    }
    if (function != GP_ADD && function != GP_SUBTRACT && function != GP_MULTIPLY && function != GP_POWER)
        return false;
    scalar_apply(function, GP_FLOAT64, &values[0], &values[1], &result);
    return fabs(result) >= 0x1p63;
}

/* NumPy adds booleans with `or` and multiplies them with `and`; other arithmetic counts them as integers. */
static gp_function on_booleans(gp_function function) {
    return function == GP_ADD || function == GP_MAXIMUM        ? GP_OR
           : function == GP_MULTIPLY || function == GP_MINIMUM ? GP_AND
                                                               : function;
}

static gp_value *apply(gp_function function, gp_value **operands, int count) {
    bool weak;
    gp_dtype dtype = common_dtype(operands, count, &weak);
    if (dtype == GP_BOOL && (function == GP_ABS || function == GP_FLOOR || function == GP_CEIL))
        return operands[0];
    if (dtype == GP_BOOL)
        function = on_booleans(function);
    ScalarClass class = SCALAR_FUNCTION[function].kind;
    if (class == ON_BOOLEANS)
        dtype = GP_BOOL;
    else if ((class == ON_FLOATS && !gp_is_inexact(dtype)) || outgrows_integers(function, operands, count))
        dtype = weak ? GP_FLOAT64 : gp_owner(operands[0])->precision;
    else if (class == ON_NUMBERS && dtype == GP_BOOL)
        dtype = GP_INT64;
    dtype = counts_dtype(function, operands, count, dtype);

    /* A real operand beside a complex one stays real, which spares products with zero. */
    for (int i = 0; i < count; i++)
        operands[i] =
            graph_cast(operands[i], gp_is_complex(operands[i]->type.dtype) ? dtype : gp_real_dtype(dtype), weak);
    if (gp_is_complex(dtype))
        return complex_function(function, operands[0], count > 1 ? operands[1] : NULL);
    gp_broadcast_together(operands, count);
    return elementwise(NODE_FUNCTION, function, scalar_result_dtype(function, dtype), operands, count);
}

gp_value *gp_unary(gp_function function, gp_value *x) {
    return apply(function, &x, 1);
}

/* A simple power that keeps its gradient by the exponent. */
static gp_value *with_exponent(gp_value *power, gp_value *base, gp_value *exponent) {
    const gp_dtype dtype = power->type.dtype;
    gp_value *inputs[] = {graph_cast(base, dtype, power->weak), graph_cast(exponent, dtype, power->weak)};
    gp_broadcast_together(inputs, 2);
    const NodeKey key = {NODE_FUNCTION, GP_POWER, graph_intern_text(gp_owner(base), "simple"), NULL, inputs, 2};
    return graph_primitive(gp_owner(base), key, &(Result){power->type, power->weak, power});
}

gp_value *gp_binary(gp_function function, gp_value *a, gp_value *b) {
    gp_value *operands[] = {a, b};
    const bool has_gradient = b->named && gp_is_inexact(b->type.dtype);
    const bool may_simplify = function == GP_POWER && !(has_gradient && gp_is_complex(a->type.dtype));
    gp_value *power = may_simplify ? simple_power(a, b) : NULL;
    return !power ? apply(function, operands, 2) : has_gradient ? with_exponent(power, a, b) : power;
}
