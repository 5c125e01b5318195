#include "ir/counts.h"

#include "core/type.h"
#include "ir/collect.h"
#include "ir/leaves.h"

#include <math.h>

static bool is_integer(gp_dtype dtype) {
    return dtype == GP_INT32 || dtype == GP_INT64;
}

static bool any_is_counts(gp_value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i] && values[i]->actual->count_bound > 0)
            return true;
    return false;
}

/* Integers that are neither counts nor known are taken to fit int32. */
static double bound_of(const gp_value *value) {
    value = value->actual;
    if (value->count_bound > 0)
        return value->count_bound;
    if (value->type.dtype == GP_BOOL)
        return 1;
    const NodeKind kind = value->node->kind;
    if (kind == NODE_VIEW || kind == NODE_RESHAPE || (kind == NODE_CAST && is_integer(value->type.dtype)))
        return bound_of(value->node->inputs[0]);
    if (kind == NODE_IOTA)
        return (double)gp_size(&value->type);
    if (literal_data(value) && gp_size(&value->type) == 1)
        return fabs(element_as_real(value->type.dtype, literal_data(value), 0));
    return 0x1p31;
}

static double function_bound(gp_function function, gp_value *const *operands, int count) {
    const double a = bound_of(operands[0]);
    const double b = bound_of(operands[count - 1]);
    switch (function) {
    case GP_ADD:
    case GP_SUBTRACT:
        return a + b;
    case GP_MULTIPLY:
        return a * b;
    case GP_POWER:
        return pow(a, b);
    case GP_FLOOR_DIVIDE:
        return a;
    case GP_MOD:
        return b;
    case GP_RANDOM_BITS:
        return 0x1p63;
    default:
        return fmax(a, b);
    }
}

/* The kernels that give integers join or pick their inputs' elements. */
static double largest_bound(gp_value *const *values, int count) {
    double largest = 0;
    for (int i = 0; i < count; i++)
        if (values[i] && is_integer(values[i]->type.dtype))
            largest = fmax(largest, bound_of(values[i]));
    return largest;
}

static double terms_in_each(const gp_value *sum, const gp_value *terms) {
    return fmax(1, (double)gp_size(&terms->type) / fmax(1, (double)gp_size(&sum->type)));
}

static double collected_bound(const Node *node) {
    const CollectLoop *loop = node->detail;
    const double each = loop->bodies[FULL_BATCH]->actual->count_bound;
    return node->code == COLLECT_SUM ? each * (double)collect_batch_count(node) : each;
}

static double inherited_bound(const gp_value *value) {
    const Node *node = value->node;
    if (node->kind == NODE_READ || node->kind == NODE_FILE_GATHER) { /* a FileGather starts with its FileWindow */
        const int bits = ((const FileWindow *)node->detail)->source->count_bits;
        return bits ? ldexp(1, bits) : 0;
    }
    if (node->kind == NODE_COLLECT)
        return collected_bound(node);
    if (!any_is_counts(node->inputs, node->input_count))
        return 0;
    const double first = node->inputs[0] ? node->inputs[0]->actual->count_bound : 0;
    switch (node->kind) {
    case NODE_FUNCTION:
        return fmax(1, function_bound((gp_function)node->code, node->inputs, node->input_count));
    case NODE_SELECT:
        return fmax(bound_of(node->inputs[1]), bound_of(node->inputs[2]));
    case NODE_REDUCE:
        return (Reduce){.code = node->code}.reduction == GP_SUM ? first * terms_in_each(value, node->inputs[0]) : first;
    case NODE_CALL:
        return largest_bound(node->inputs, node->input_count);
    default:
        return first; /* the rest move their first input's elements about */
    }
}

float counts_bound(const gp_value *value) {
    if (!is_integer(value->type.dtype))
        return 0;
    return (float)fmin(inherited_bound(value), value->type.dtype == GP_INT32 ? 0x1p31 : 0x1p63);
}

static gp_dtype wide_enough(gp_dtype dtype, double bound) {
    return bound >= 0x1p63 ? GP_FLOAT64 : bound >= 0x1p31 ? GP_INT64 : dtype;
}

gp_dtype gp_sum_dtype(const gp_value *x, int64_t terms) {
    return terms > 1 ? wide_enough(x->type.dtype, x->actual->count_bound * (double)terms) : x->type.dtype;
}

gp_dtype counts_dtype(gp_function function, gp_value *const *operands, int count, gp_dtype dtype) {
    const bool grows = function == GP_ADD || function == GP_SUBTRACT || function == GP_MULTIPLY || function == GP_POWER;
    if (!grows || !is_integer(dtype) || !any_is_counts(operands, count))
        return dtype;
    return wide_enough(dtype, function_bound(function, operands, count));
}
