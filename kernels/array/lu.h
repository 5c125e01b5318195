/* Gaussian elimination with partial pivoting, of real matrices in float64. */
#ifndef KERNELS_LU_H
#define KERNELS_LU_H

#include "common/kernel.h"

typedef struct {
    int64_t batch, side, columns;
    const double *given; /* lu_factor's matrices, or lu_solve's right-hand sides */
    double *factors;     /* [batch, side, side]: U, and below it L without its diagonal of ones */
    int64_t *order;      /* [batch, side]: the row of the matrix that each row of L U is */
    int64_t *pivots;     /* [batch]: lu_factor's workspace */
    double *solution;    /* [batch, side, columns] */
} LuArgs;

/* Reports each matrix that is singular, by its place in the batch. */
DECLARE_UNTYPED_KERNEL(lu_factor, LuArgs)
DECLARE_UNTYPED_KERNEL(lu_solve, LuArgs)

#endif
