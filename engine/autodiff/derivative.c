#include "autodiff/derivative.h"

#include "core/type.h"
#include "ir/layout.h"
#include "ir/leaves.h"

#include <assert.h>
#include <math.h>

bool derivative_is_zero(const Node *primitive) {
    gp_function function = (gp_function)primitive->code;
    if (primitive->kind == NODE_IDENTITY)
        return primitive->code == IDENTITY_DETACHED;
    return primitive->kind == NODE_FUNCTION &&
           (function == GP_SIGN || function == GP_FLOOR || function == GP_CEIL || function == GP_ROUND ||
            function == GP_FLOOR_DIVIDE || function == GP_POISSON);
}

static gp_value *negative(gp_value *x) {
    return gp_unary(GP_NEGATIVE, x);
}

static gp_value *one_plus(gp_value *x) {
    return gp_with_integer(GP_ADD, x, 1);
}

static gp_value *zero_where(gp_value *condition, gp_value *x) {
    return gp_where(condition, gp_integer(gp_owner(x), 0), x);
}

/* What is not selected must be finite too, since the next derivative multiplies it by 0. */
static gp_value *one_where(gp_value *condition, gp_value *x) {
    return gp_where(condition, gp_integer(gp_owner(x), 1), x);
}

static gp_value *divide_or_zero(gp_value *a, gp_value *b) {
    gp_value *at_zero = gp_with_integer(GP_EQUAL, b, 0);
    return zero_where(at_zero, gp_divide(a, one_where(at_zero, b)));
}

static bool is_known_not_zero(const gp_value *x) {
    x = x->node->kind == NODE_VIEW ? x->node->inputs[0] : x;
    return gp_size(&x->type) == 1 && literal_data(x) && element_as_real(x->type.dtype, literal_data(x), 0) != 0;
}

/* The slope of r = a^b. It is 0 by the base where b is 0, and by the exponent where a is. */
static gp_value *power_slope(gp_value *a, gp_value *b, int input, gp_value *r) {
    if (input == 1) {
        gp_value *at_zero = gp_with_integer(GP_EQUAL, a, 0);
        return gp_multiply(zero_where(at_zero, r), gp_unary(GP_LOG, one_where(at_zero, a)));
    }
    if (!is_known_not_zero(b)) {
        gp_value *has_pole = gp_unary(GP_NOT, gp_unary(GP_ISFINITE, gp_divide(gp_integer(gp_owner(a), 1), a)));
        a = one_where(gp_binary(GP_AND, gp_with_integer(GP_EQUAL, b, 0), has_pole), a);
    }
    return gp_multiply(b, gp_binary(GP_POWER, a, gp_with_integer(GP_SUBTRACT, b, 1)));
}

/* g times the derivative of r = function(x). */
static gp_value *of_unary(gp_function function, gp_value *x, gp_value *r, gp_value *g) {
    switch (function) {
    case GP_NEGATIVE:
        return negative(g);
    case GP_ABS:
        return gp_multiply(g, gp_unary(GP_SIGN, x));
    case GP_SQRT:
        return gp_divide(g, gp_add(r, r));
    case GP_EXP:
        return gp_multiply(g, r);
    case GP_EXPM1:
        return gp_multiply(g, one_plus(r));
    case GP_LOG:
        return gp_divide(g, x);
    case GP_LOG1P:
        return gp_divide(g, one_plus(x));
    case GP_SIN:
        return gp_multiply(g, gp_unary(GP_COS, x));
    case GP_COS:
        return negative(gp_multiply(g, gp_unary(GP_SIN, x)));
    case GP_TAN:
        return gp_multiply(g, one_plus(gp_multiply(r, r)));
    case GP_SINH:
        return gp_multiply(g, gp_unary(GP_COSH, x));
    case GP_COSH:
        return gp_multiply(g, gp_unary(GP_SINH, x));
    case GP_TANH:
        return gp_multiply(g, one_plus(negative(gp_multiply(r, r))));
    case GP_ARCCOS:
        return negative(gp_divide(g, gp_unary(GP_SQRT, one_plus(negative(gp_multiply(x, x))))));
    case GP_ARCSINH:
        return gp_divide(g, gp_with_integer(GP_HYPOT, x, 1));
    case GP_ERF:
        return gp_multiply(g, gp_with_number(GP_MULTIPLY, gp_unary(GP_EXP, negative(gp_multiply(x, x))), M_2_SQRTPI));
    default:
        return NULL;
    }
}

/* The same for r = function(a, b), by input 0 or 1. */
static gp_value *of_binary(gp_function function, gp_value *const *inputs, int input, gp_value *r, gp_value *g) {
    gp_value *a = inputs[0];
    gp_value *b = inputs[1];
    gp_value *own = inputs[input];
    gp_value *other = inputs[1 - input];
    switch (function) {
    case GP_ADD:
        return g;
    case GP_SUBTRACT:
        return input == 0 ? g : negative(g);
    case GP_MULTIPLY:
        return gp_multiply(g, other);
    case GP_DIVIDE:
        return input == 0 ? gp_divide(g, b) : negative(gp_multiply(gp_divide(g, b), r));
    case GP_MOD:
        return input == 0 ? g : negative(gp_multiply(g, gp_binary(GP_FLOOR_DIVIDE, a, b)));
    case GP_POWER:
        return gp_multiply(g, power_slope(a, b, input, r));
    case GP_ARCTAN2:
        return gp_multiply(g,
                           divide_or_zero(input == 0 ? b : negative(a), gp_add(gp_multiply(a, a), gp_multiply(b, b))));
    case GP_HYPOT:
        return gp_multiply(g, divide_or_zero(own, r));
    case GP_MINIMUM:
    case GP_MAXIMUM:
        return gp_where(gp_binary(GP_EQUAL, a, b), gp_with_number(GP_MULTIPLY, g, 0.5),
                        zero_where(gp_binary(GP_EQUAL, other, r), g));
    default:
        return NULL;
    }
}

/* Sums over the axes that the view made up, puts the rest back in the input's order, and fills in zeros. */
static gp_value *of_view(const Node *node, gp_value *g) {
    const AxisMap *map = node->detail;
    const gp_type *source = &node->inputs[0]->type;
    uint32_t made_up = GP_ALL_AXES;
    AxisMap back[GP_MAX_RANK];
    int64_t counts[GP_MAX_RANK], starts[GP_MAX_RANK], steps[GP_MAX_RANK];
    for (int axis = 0; axis < g->type.rank; axis++)
        back[axis] = (AxisMap){-1, 0, 0};
    for (int axis = 0; axis < source->rank; axis++) {
        bool moves = map[axis].axis >= 0;
        bool flipped = map[axis].step < 0;
        counts[axis] = moves ? g->type.shape[map[axis].axis] : 1;
        starts[axis] = map[axis].start + (flipped ? (counts[axis] - 1) * map[axis].step : 0);
        steps[axis] = !moves ? 1 : flipped ? -map[axis].step : map[axis].step;
        if (moves) {
            made_up &= ~(1U << map[axis].axis);
            back[map[axis].axis] = (AxisMap){axis, flipped ? counts[axis] - 1 : 0, flipped ? -1 : 1};
        }
    }
    gp_value *summed = gp_reduce(GP_SUM, g, made_up, true);
    bool in_order = true; /* then a reshape will do, which a kernel can use without a copy */
    for (int axis = 0, last = -1; axis < source->rank; axis++) {
        in_order &= map[axis].axis < 0 || (map[axis].axis > last && map[axis].step > 0);
        last = map[axis].axis < 0 ? last : (int)map[axis].axis;
    }
    gp_value *ordered =
        in_order ? gp_reshape(summed, source->rank, counts) : graph_view(summed, source->rank, counts, back);
    return gp_embed(ordered, source->shape, starts, steps);
}

/* A reduction's result, repeated along the axes that it removed. */
static gp_value *spread(const Node *node, gp_value *reduced) {
    gp_type kept = node->inputs[0]->type;
    for (int axis = 0; axis < kept.rank; axis++)
        if ((Reduce){.code = node->code}.axes >> axis & 1)
            kept.shape[axis] = 1;
    return gp_broadcast(gp_reshape(reduced, kept.rank, kept.shape), kept.rank, node->inputs[0]->type.shape);
}

static gp_value *of_reduction(const Node *node, gp_value *g) {
    Reduce reduce = {.code = node->code};
    if (reduce.reduction == GP_SUM)
        return spread(node, g);
    gp_value *hit = gp_binary(GP_EQUAL, node->inputs[0], spread(node, node->outputs));
    gp_value *ties = gp_reduce(GP_SUM, hit, reduce.axes, true);
    return gp_where(hit, gp_divide(spread(node, g), ties), gp_integer(node->graph, 0));
}

gp_value *derivative(const Node *primitive, int input, gp_value *cotangent) {
    assert(!primitive->op && input < primitive->input_count);
    gp_value *const *inputs = primitive->inputs;
    gp_value *x = inputs[input];
    gp_value *zero = gp_integer(primitive->graph, 0);
    gp_function function = (gp_function)primitive->code;
    if (gp_size(&cotangent->type) == 0)
        return NULL;
    switch (primitive->kind) {
    case NODE_FUNCTION:
        return primitive->input_count == 1 ? of_unary(function, x, primitive->outputs, cotangent)
                                           : of_binary(function, inputs, input, primitive->outputs, cotangent);
    case NODE_SELECT:
        return input == 1 ? gp_where(inputs[0], cotangent, zero) : gp_where(inputs[0], zero, cotangent);
    case NODE_PART:
        return primitive->code == 0 ? gp_complex(cotangent, zero) : gp_complex(zero, cotangent);
    case NODE_COMPLEX:
        return input == 0 ? gp_real(cotangent) : gp_imag(cotangent);
    case NODE_VIEW:
        return of_view(primitive, cotangent);
    case NODE_RESHAPE:
        return gp_reshape(cotangent, x->type.rank, x->type.shape);
    case NODE_REDUCE:
        return of_reduction(primitive, cotangent);
    case NODE_EMBED:
        return graph_view(cotangent, x->type.rank, x->type.shape, primitive->detail);
    case NODE_NOTICE: /* one that a rule made must outlast the transpose by which a jvp is found */
        return primitive->backward ? gp_notice(cotangent, inputs[1], (gp_severity)primitive->code, primitive->detail)
                                   : cotangent;
    default:
        assert(primitive->kind == NODE_CAST || primitive->kind == NODE_IDENTITY);
        return cotangent;
    }
}
