#include "plan/components.h"

#include "core/type.h"

enum { FEWEST_POINTS = 32 }; /* from here on, a reduction's own kernel adds in the same order */

gp_type components_points(const gp_type *field) {
    int first = 0;
    while (first < field->rank && field->shape[first] <= MOST_COMPONENTS)
        first++;
    return type_make(field->dtype, field->rank - first, field->shape + first);
}

/* 0 unless there are enough points, and only the first axis has components. */
static int64_t component_count(const gp_type *field) {
    const gp_type points = components_points(field);
    if (gp_size(&points) < FEWEST_POINTS)
        return 0;
    const int64_t count = gp_size(field) / gp_size(&points);
    return count == 1 || count == field->shape[0] ? count : 0;
}

bool components_are_reduced(const Node *node) {
    return node->kind == NODE_REDUCE && (Reduce){.code = node->code}.axes == 1 &&
           gp_is_inexact(node->outputs->type.dtype) && component_count(&node->inputs[0]->type) > 1;
}

bool components_are_repeated(const Node *node) {
    if (node->kind != NODE_VIEW && node->kind != NODE_RESHAPE)
        return false;
    const gp_type *from = &node->inputs[0]->type;
    const gp_type *to = &node->outputs->type;
    const gp_type from_points = components_points(from);
    const gp_type to_points = components_points(to);
    bool repeats = component_count(from) == 1 && component_count(to) > 0 && type_same_shape(&from_points, &to_points);
    const AxisMap *map = node->detail;
    for (int axis = 0; repeats && node->kind == NODE_VIEW && axis < from->rank; axis++)
        repeats = from->shape[axis] == 1 || (map[axis].axis == axis + to->rank - from->rank && map[axis].step == 1);
    return repeats;
}
