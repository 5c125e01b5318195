#include "array/array.h"

enum { X, WIDTH, MODE, VALUE };
enum { CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP };

gp_value *array_embed(gp_value *x, const int64_t *shape, const int64_t *start) {
    int64_t steps[GP_MAX_RANK];
    for (int axis = 0; axis < GP_MAX_RANK; axis++)
        steps[axis] = 1;
    return gp_embed(x, shape, start, steps);
}

/* Which element of an axis of `length` lands at each place of the padded one. */
static gp_value *source_places(gp_graph *graph, int mode, int64_t before, int64_t length, int64_t padded) {
    gp_value *place = gp_with_integer(GP_SUBTRACT, gp_positions(graph, &(gp_type){GP_INT64, 1, {padded}}, 0), before);
    if (mode == EDGE || length == 1)
        return gp_with_integer(GP_MINIMUM, gp_with_integer(GP_MAXIMUM, place, 0), length - 1);
    int64_t period = mode == WRAP ? length : mode == SYMMETRIC ? 2 * length : 2 * length - 2;
    place = gp_with_integer(GP_MOD, place, period);
    return mode == WRAP
               ? place
               : gp_binary(GP_MINIMUM, place, gp_subtract(gp_integer(graph, period - (mode == SYMMETRIC)), place));
}

static gp_value *pad_with_constant(gp_value *x, const int64_t *shape, const int64_t *start, gp_value *value) {
    gp_graph *graph = gp_owner(x);
    gp_value *padded = array_embed(x, shape, start);
    if (!value)
        return padded;
    if (gp_type_of(value)->rank > 0)
        gp_fail(graph, "'constant_values' must be one number, not of shape %s", gp_shape_text(value));
    gp_type marks = *gp_type_of(x);
    marks.dtype = GP_BOOL;
    return gp_where(array_embed(gp_full(graph, &marks, 1), shape, start), padded, gp_cast(value, gp_type_of(x)->dtype));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *x = gp_settle(gp_port(call, X));
    const gp_type type = *gp_type_of(x);
    const int64_t *widths = gp_known(gp_broadcast(gp_port(call, WIDTH), 2, (int64_t[]){type.rank, 2}));
    int64_t shape[GP_MAX_RANK], start[GP_MAX_RANK];
    int mode = (int)gp_integer_setting(call, MODE);
    for (int axis = 0; axis < type.rank; axis++, widths += 2) {
        if (widths[0] < 0 || widths[1] < 0 || widths[0] > INT64_MAX / 4 || widths[1] > INT64_MAX / 4)
            gp_fail(graph, "axis %d cannot be padded by %" PRId64 " and %" PRId64, axis, widths[0], widths[1]);
        start[axis] = widths[0];
        shape[axis] = widths[0] + type.shape[axis] + widths[1];
        if (mode == CONSTANT || shape[axis] == type.shape[axis])
            continue;
        if (type.shape[axis] == 0)
            gp_fail(graph, "an empty axis can be padded only with a constant");
        x = GP_APPLY(graph, &TAKE, x, source_places(graph, mode, start[axis], type.shape[axis], shape[axis]),
                     gp_integer(graph, axis));
    }
    if (mode == CONSTANT)
        x = pad_with_constant(x, shape, start, gp_port(call, VALUE));
    gp_set_result(call, 0, x);
}

const gp_op *const PADDING_OPS[] = {
    &(const gp_op){
        "pad",
        "Adds a border.",
        {"pad(x=normal(size=[3, 4]), pad_width=[[0, 1], [2, 3]], constant_values=1.5)",
         "pad(x=normal(size=[3, 4]), pad_width=2, mode='reflect')"},
        PARAMETERS(X_PORT,
                   {"pad_width", "one width, [before, after], or such a pair for each axis", .accepts = GP_INDICES,
                    .constant = true},
                   SETTING(GP_CHOICE, "mode", "what fills the border", .preset = "constant",
                           .choices = (const char *const[]){"constant", "edge", "reflect", "symmetric", "wrap", NULL}),
                   {"constant_values", "the number that 'constant' fills with; 0 by default", .optional = true,
                    .differentiable = true}),
        .build = build},
    NULL};
