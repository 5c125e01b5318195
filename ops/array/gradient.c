/* Taking gradients, and stopping them. */
#include "array/array.h"

static void build_detach(gp_call *call) {
    gp_set_result(call, 0, gp_detach(gp_port(call, 0)));
}

static void build_grad(gp_call *call) {
    gp_set_result(call, 0, gp_gradient(gp_port(call, 0), gp_port(call, 1)));
}

const gp_op *const GRADIENT_OPS[] = {
    &(const gp_op){"detach",
                   "x, but treated as a constant when gradients are taken.",
                   {"detach(x=normal(size=[3]))"},
                   PARAMETERS({"x", "a tensor"}),
                   .build = build_detach},
    &(const gp_op){"grad",
                   "The gradient of a real scalar. For complex x it is dy/dRe(x) + 1j dy/dIm(x), so x - lr * grad "
                   "descends. It cannot be differentiated again.",
                   {NULL},
                   PARAMETERS({"y", "a real scalar"}, {"x", "a variable, input or node"}),
                   .build = build_grad},
    NULL};
