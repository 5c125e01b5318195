/* Taking gradients, and stopping them. */
#include "array/array.h"

static void build_detach(gp_call *call) {
    gp_set_result(call, 0, gp_detach(gp_port(call, 0)));
}

static void build_grad(gp_call *call) {
    gp_set_result(call, 0, gp_gradient(gp_port(call, 0), gp_port(call, 1)));
}

static void build_vjp(gp_call *call) {
    gp_set_result(call, 0, gp_vjp(gp_port(call, 0), gp_port(call, 1), gp_port(call, 2)));
}

static void build_jvp(gp_call *call) {
    gp_set_result(call, 0, gp_jvp(gp_port(call, 0), gp_port(call, 1), gp_port(call, 2)));
}

#define INDEPENDENT_PORT TENSOR("x", "a variable, input, node or block's argument")

const gp_op *const GRADIENT_OPS[] = {
    &(const gp_op){"detach",
                   "x, but treated as a constant when gradients are taken.",
                   {"detach(x=normal(size=[3]))"},
                   PARAMETERS({"x", "a tensor"}),
                   .build = build_detach},
    &(const gp_op){"grad",
                   "The gradient of a real scalar. For complex x it is dy/dRe(x) + 1j dy/dIm(x), so x - lr * grad "
                   "descends.",
                   {NULL},
                   PARAMETERS(TENSOR("y", "a real scalar"), INDEPENDENT_PORT),
                   .build = build_grad},
    &(const gp_op){"vjp",
                   "The transpose of dy/dx, or for complex values its adjoint, applied to v. It has the shape of x.",
                   {NULL},
                   PARAMETERS(TENSOR("y", "a tensor"), INDEPENDENT_PORT, TENSOR("v", "it broadcasts to y")),
                   .build = build_vjp},
    &(const gp_op){"jvp",
                   "dy/dx applied to v: the derivative of y as x moves along v. It has the shape of y. "
                   "jvp(grad(loss, x), x, v) is a Hessian-vector product.",
                   {NULL},
                   PARAMETERS(TENSOR("y", "a tensor"), INDEPENDENT_PORT, TENSOR("v", "it broadcasts to x")),
                   .build = build_jvp},
    NULL};
