/* Shapes, and the functions that only rearrange elements. */
#include "array/array.h"

enum { X, SETTING_1, SETTING_2 };

static void build_shape(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    gp_set_result(call, 0, gp_integers(gp_graph_of(call), type->shape, type->rank));
}

static void build_size(gp_call *call) {
    gp_set_result(call, 0, gp_integer(gp_graph_of(call), gp_size(gp_type_of(gp_port(call, X)))));
}

static void build_reshape(gp_call *call) {
    gp_value *x = gp_port(call, X);
    gp_type type = array_shape_setting(call, SETTING_1, GP_BOOL);
    int64_t *unknown = NULL, rest = gp_size(gp_type_of(x));
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t length = type.shape[axis];
        if (length == -1 && !unknown)
            unknown = &type.shape[axis];
        else
            rest = length > 0 && rest >= 0 && rest % length == 0 ? rest / length : -1;
    }
    if (unknown)
        *unknown = rest;
    gp_set_result(call, 0, gp_reshape(x, type.rank, type.shape));
}

static void build_transpose(gp_call *call) {
    int rank = gp_type_of(gp_port(call, X))->rank, order[GP_MAX_RANK];
    if (array_axes(call, SETTING_1, rank, order) != rank)
        gp_fail(gp_graph_of(call), "'axes' must list all %d axes of shape %s", rank, gp_shape_text(gp_port(call, X)));
    for (int axis = 0; axis < rank && !gp_given(call, SETTING_1); axis++)
        order[axis] = rank - 1 - axis;
    gp_set_result(call, 0, gp_transpose(gp_port(call, X), order));
}

static void build_flip(gp_call *call) {
    gp_value *x = gp_port(call, X);
    int axes[GP_MAX_RANK], count = array_axes(call, SETTING_1, gp_type_of(x)->rank, axes);
    for (int i = 0; i < count; i++)
        x = array_flip(x, axes[i]);
    gp_set_result(call, 0, x);
}

/* shifts[axis] is from 0 to that axis's length. */
static gp_value *rolled(gp_value *x, const int64_t *shifts) {
    gp_type places = array_index_type(gp_type_of(x));
    gp_value *index = NULL;
    bool moves = false;
    for (int axis = 0; axis < places.rank; axis++) {
        gp_value *place = gp_positions(gp_owner(x), &places, axis);
        int64_t length = places.shape[axis];
        if (shifts[axis] > 0 && shifts[axis] < length) {
            place = gp_with_integer(GP_MOD, gp_with_integer(GP_ADD, place, length - shifts[axis]), length);
            moves = true;
        }
        index = index ? gp_add(gp_with_integer(GP_MULTIPLY, index, length), place) : place;
    }
    return moves ? gp_take(x, index) : x;
}

static gp_value *rotate(gp_value *x, const int64_t *shifts);

static void build_rotation(gp_call *call) {
    gp_set_result(call, 0, rolled(gp_port(call, X), gp_integers_setting(call, SETTING_1)));
}

static void rotation_gradient(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    int64_t back[GP_MAX_RANK] = {0};
    for (int axis = 0; axis < type->rank; axis++)
        back[axis] = type->shape[axis] - gp_integers_setting(call, SETTING_1)[axis];
    gp_set_gradient(call, X, 0, rotate(gp_cotangent(call, 0), back));
}

static const gp_op ROTATION = {"roll", PARAMETERS(X_PORT, {"shifts", "", GP_INTEGERS}), .build = build_rotation,
                               .gradient = rotation_gradient};

static gp_value *rotate(gp_value *x, const int64_t *shifts) {
    return GP_APPLY(gp_owner(x), &ROTATION, x, gp_integers(gp_owner(x), shifts, gp_type_of(x)->rank));
}

static void build_roll(gp_call *call) {
    gp_value *x = gp_given(call, SETTING_2) ? gp_port(call, X) : array_flatten(gp_port(call, X));
    const gp_type *type = gp_type_of(x), *original = gp_type_of(gp_port(call, X));
    int given = gp_count(call, SETTING_1), axes = gp_given(call, SETTING_2) ? gp_count(call, SETTING_2) : 1;
    if (given != axes && !(given == 1 && axes > 1) && !(axes == 1 && given > 1))
        gp_fail(gp_graph_of(call), "%d shifts do not match %d axes", given, axes);
    int64_t shifts[GP_MAX_RANK] = {0};
    for (int i = 0; i < given || i < axes; i++) {
        int axis = gp_given(call, SETTING_2)
                       ? array_axis(call, gp_integers_setting(call, SETTING_2)[i % axes], type->rank)
                       : 0;
        int64_t length = type->shape[axis];
        if (length > 0)
            shifts[axis] = (shifts[axis] + gp_integers_setting(call, SETTING_1)[i % given] % length + length) % length;
    }
    gp_set_result(call, 0, gp_reshape(rotate(x, shifts), original->rank, original->shape));
}

/* The variant is 1 for the inverse. */
static void build_fftshift(gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    int axes[GP_MAX_RANK], count = array_axes(call, SETTING_1, type->rank, axes);
    int64_t shifts[GP_MAX_RANK] = {0};
    for (int i = 0; i < count; i++)
        shifts[axes[i]] = (type->shape[axes[i]] + gp_op_of(call)->variant) / 2;
    gp_set_result(call, 0, rotate(gp_port(call, X), shifts));
}

#define AXES(name) SETTING(GP_INTEGERS, name, "the axis or axes; all by default", .optional = true)

const gp_op *const LAYOUT_OPS[] = {
    &(const gp_op){"shape",
                   "The lengths of the axes: a constant.",
                   {"shape(x=zeros([3, 4]))"},
                   PARAMETERS(X_PORT),
                   .build = build_shape},
    &(const gp_op){"size",
                   "The number of elements: a constant.",
                   {"size(x=zeros([3, 4]))"},
                   PARAMETERS(X_PORT),
                   .build = build_size},
    &(const gp_op){"reshape",
                   "The same elements in another shape.",
                   {"reshape(x=normal(size=[3, 4]), shape=[2, -1])"},
                   PARAMETERS(X_PORT, SETTING(GP_INTEGERS, "shape", "one length may be -1, for whatever is left", )),
                   .build = build_reshape},
    &(const gp_op){
        "transpose",
        "The axes in another order.",
        {"transpose(x=normal(size=[2, 3, 4]), axes=[1, 2, 0])"},
        PARAMETERS(X_PORT, SETTING(GP_INTEGERS, "axes", "the new order; reversed by default", .optional = true)),
        .build = build_transpose},
    &(const gp_op){"flip",
                   "The elements in reverse order.",
                   {"flip(x=normal(size=[3, 4]), axis=1)"},
                   PARAMETERS(X_PORT, AXES("axis")),
                   .build = build_flip},
    &(const gp_op){
        "roll",
        "Moves elements to higher indices, cyclically.",
        {"roll(x=normal(size=[3, 4]), shift=[1, -1], axis=[0, 1])"},
        PARAMETERS(X_PORT, SETTING(GP_INTEGERS, "shift", "places to move, for each axis", ),
                   SETTING(GP_INTEGERS, "axis", "the axis or axes; by default x rolls as if flat", .optional = true)),
        .build = build_roll},
    &(const gp_op){"fftshift",
                   "Moves zero frequency to the middle.",
                   {"fftshift(x=normal(size=[3, 4]))"},
                   PARAMETERS(X_PORT, AXES("axes")),
                   .build = build_fftshift},
    &(const gp_op){"ifftshift",
                   "Undoes fftshift.",
                   {"ifftshift(x=normal(size=[3, 4]))"},
                   PARAMETERS(X_PORT, AXES("axes")),
                   .variant = 1,
                   .build = build_fftshift},
    NULL};
