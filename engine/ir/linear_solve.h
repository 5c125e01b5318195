/* The solution of A(x) = b for a linear, symmetric and positive A, by conjugate gradients (Hestenes and Stiefel, 1952).
 * The steps are unrolled, so they run within one plan. A NODE_SOLUTION stands for their result, and gives it the
 * gradients of the exact solution; see autodiff/solution.h. */
#ifndef IR_LINEAR_SOLVE_H
#define IR_LINEAR_SOLVE_H

#include "ir/lambda.h"

/* The detail of that node. It has no padding, as it is interned. */
typedef struct {
    gp_value *placeholder, *result; /* of A */
    int64_t steps;
    int64_t is_adjoint;     /* it finds a derivative of another solution */
    double tolerance;       /* of the residual's norm, as a share of b's */
    int64_t may_fall_short; /* the recipe chose both the steps and the tolerance, so a miss is only a warning */
} LinearSystem;

/* The node's inputs. What A captures follows them. */
enum { SOLUTION_RIGHT_SIDE, SOLUTION_START, SOLUTION_CAPTURED };

/* b and `start` have the placeholder's type. `start` may be NULL, for 0. */
gp_value *graph_linear_solve(const LinearSystem *system, gp_value *b, gp_value *start);

#endif
