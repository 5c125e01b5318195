#include "array/array.h"

const char *const DTYPE_CHOICES[] = {"bool", "int32", "int64", "float32", "float64", "complex64", "complex128", NULL};

int array_axis(const gp_call *call, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        gp_fail(gp_graph_of(call), "there is no axis %" PRId64 " in a tensor of rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int array_axes(const gp_call *call, int setting, int rank, int *axes) {
    bool given = gp_given(call, setting);
    int count = given ? gp_count(call, setting) : rank;
    uint32_t seen = 0;
    for (int i = 0; i < count; i++) {
        int axis = given ? array_axis(call, gp_integers_setting(call, setting)[i], rank) : i;
        if (seen >> axis & 1)
            gp_fail(gp_graph_of(call), "axis %d is listed twice", axis);
        seen |= 1U << axis;
        axes[i] = axis;
    }
    return count;
}

uint32_t array_axes_mask(const gp_call *call, int setting, int rank) {
    int axes[GP_MAX_RANK], count = array_axes(call, setting, rank, axes);
    uint32_t mask = 0;
    for (int i = 0; i < count; i++)
        mask |= 1U << axes[i];
    return mask;
}

int array_axis_or_flatten(const gp_call *call, int setting, gp_value **x) {
    if (gp_given(call, setting))
        return array_axis(call, gp_integer_setting(call, setting), gp_type_of(*x)->rank);
    *x = array_flatten(*x);
    return 0;
}

gp_type array_shape_setting(const gp_call *call, int setting, gp_dtype dtype) {
    gp_type type = {dtype, gp_count(call, setting)};
    if (type.rank > GP_MAX_RANK)
        gp_fail(gp_graph_of(call), "a tensor of rank %d is beyond the limit of %d", type.rank, GP_MAX_RANK);
    for (int axis = 0; axis < type.rank; axis++)
        type.shape[axis] = gp_integers_setting(call, setting)[axis];
    return type;
}

gp_dtype array_dtype_setting(const gp_call *call, int setting, gp_dtype otherwise) {
    return gp_given(call, setting) ? (gp_dtype)gp_integer_setting(call, setting) : otherwise;
}

int64_t array_outer(const gp_type *type, int axis) {
    int64_t product = 1;
    while (axis-- > 0)
        product *= type->shape[axis];
    return product;
}

int64_t array_inner(const gp_type *type, int axis) {
    int64_t product = 1;
    while (++axis < type->rank)
        product *= type->shape[axis];
    return product;
}

gp_type array_index_type(const gp_type *type) {
    gp_type index = *type;
    index.dtype = gp_size(type) <= INT32_MAX / 4 ? GP_INT32 : GP_INT64;
    return index;
}

gp_value *array_flatten(gp_value *x) {
    return gp_reshape(x, 1, &(int64_t){gp_size(gp_type_of(x))});
}

gp_value *array_move_axis(gp_value *x, int from, int to) {
    int order[GP_MAX_RANK];
    for (int axis = 0, source = 0; axis < gp_type_of(x)->rank; axis++) {
        source += axis != to && source == from;
        order[axis] = axis == to ? from : source++;
    }
    return gp_transpose(x, order);
}

gp_value *array_swap_last_axes(gp_value *x) {
    return array_move_axis(x, gp_type_of(x)->rank - 1, gp_type_of(x)->rank - 2);
}

gp_value *array_flip(gp_value *x, int axis) {
    int64_t length = gp_type_of(x)->shape[axis];
    return length > 1 ? gp_slice(x, axis, length - 1, -1, length) : x;
}

gp_value *array_abs2(gp_value *x) {
    gp_value *square = gp_multiply(gp_real(x), gp_real(x));
    return gp_is_complex(gp_type_of(x)->dtype) ? gp_add(square, gp_multiply(gp_imag(x), gp_imag(x))) : square;
}
