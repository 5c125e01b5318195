/* Checks that the tomography ops share. */
#ifndef OPS_TOMO_SCAN_H
#define OPS_TOMO_SCAN_H

#include "common/ports.h"

/* The lengths of a port that must have three axes, none empty. `layout` names them. */
static inline const int64_t *stack_shape(const gp_call *call, int port, const char *layout) {
    gp_value *stack = gp_port(call, port);
    if (gp_type_of(stack)->rank != 3 || gp_size(gp_type_of(stack)) == 0)
        gp_fail(gp_graph_of(call), "'%s' must have shape %s with no empty axis, not %s",
                gp_op_of(call)->parameters[port].name, layout, gp_shape_text(stack));
    return gp_type_of(stack)->shape;
}

static inline void require_angle_for_each_view(const gp_call *call, int angles, int projections) {
    const gp_type *type = gp_type_of(gp_port(call, angles));
    if (type->rank != 1 || type->shape[0] != gp_type_of(gp_port(call, projections))->shape[0])
        gp_fail(gp_graph_of(call), "'angles' has shape %s, but projections of shape %s need one angle for each view",
                gp_shape_text(gp_port(call, angles)), gp_shape_text(gp_port(call, projections)));
}

#endif
