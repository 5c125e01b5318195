#include "array/array.h"

enum { A, B, TRANSPOSE_A, TRANSPOSE_B };

/* Of two [batch, rows, columns] tensors of one dtype, either of which may have a batch of 1. */
static const gp_op GEMM;

static gp_gemm describe(const gp_call *call) {
    const gp_type *a = gp_type_of(gp_port(call, A)), *b = gp_type_of(gp_port(call, B));
    bool transpose_a = gp_integer_setting(call, TRANSPOSE_A), transpose_b = gp_integer_setting(call, TRANSPOSE_B);
    return (gp_gemm){.dtype = a->dtype,
                     .batch = a->shape[0] == 1 ? b->shape[0] : a->shape[0],
                     .m = a->shape[1 + transpose_a],
                     .n = b->shape[2 - transpose_b],
                     .k = a->shape[2 - transpose_a],
                     .transpose_a = transpose_a,
                     .transpose_b = transpose_b,
                     .stride_a = a->shape[0] == 1 ? 0 : array_inner(a, 0),
                     .stride_b = b->shape[0] == 1 ? 0 : array_inner(b, 0)};
}

static void build_gemm(gp_call *call) {
    gp_gemm gemm = describe(call);
    gp_set_type(call, 0, &(gp_type){gemm.dtype, 3, {gemm.batch, gemm.m, gemm.n}});
}

static int64_t workspace(gp_call *call) {
    gp_gemm gemm = describe(call);
    return gp_gemm_workspace(gp_stream_of(call), &gemm);
}

static void forward(gp_call *call) {
    gp_gemm gemm = describe(call);
    gp_gemm_run(gp_stream_of(call), &gemm, gp_port_data(call, A, 0), gp_port_data(call, B, 0), gp_output_data(call, 0),
                gp_workspace(call));
}

static gp_value *product(gp_value *a, gp_value *b, bool transpose_a, bool transpose_b) {
    gp_graph *graph = gp_owner(a);
    return GP_APPLY(graph, &GEMM, a, b, gp_integer(graph, transpose_a), gp_integer(graph, transpose_b));
}

static void gradient(gp_call *call) {
    const bool transposed[] = {gp_integer_setting(call, TRANSPOSE_A), gp_integer_setting(call, TRANSPOSE_B)};
    for (int port = A; port <= B; port++) {
        if (!gp_wanted(call, port))
            continue;
        gp_value *g = gp_cotangent(call, 0);
        gp_value *other = gp_conj(gp_port(call, A + B - port));
        const bool flips_other = transposed[A + B - port] == transposed[port];
        g = (port == A) != transposed[port] ? product(g, other, transposed[port], flips_other)
                                            : product(other, g, flips_other, transposed[port]);
        gp_set_gradient(call, port, 0, gp_reduce(GP_SUM, g, gp_type_of(gp_port(call, port))->shape[0] == 1, true));
    }
}

static const gp_op GEMM = {
    "matmul",
    PARAMETERS(TENSOR("a", ""), TENSOR("b", ""), {"transpose_a", "", GP_FLAG}, {"transpose_b", "", GP_FLAG}),
    .build = build_gemm,
    .gradient = gradient,
    .workspace = workspace,
    .forward = forward};

/* x with an axis of length 1 at `from_end` places before its end. */
static gp_value *with_axis(gp_value *x, int from_end) {
    const gp_type *type = gp_type_of(x);
    int64_t shape[GP_MAX_RANK + 1];
    shape[type->rank - from_end] = 1;
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis + (axis >= type->rank - from_end)] = type->shape[axis];
    return gp_reshape(x, type->rank + 1, shape);
}

/* As [batch, rows, columns], where `result` has the whole batch's axes. */
static gp_value *as_batch(gp_value *x, const gp_type *result) {
    const gp_type *type = gp_type_of(x);
    gp_type full = *result;
    int64_t shape[] = {array_outer(type, type->rank - 2), type->shape[type->rank - 2], type->shape[type->rank - 1]};
    if (shape[0] == 1)
        return gp_reshape(x, 3, shape);
    full.shape[full.rank - 2] = shape[1];
    full.shape[full.rank - 1] = shape[2];
    shape[0] = array_outer(&full, full.rank - 2);
    return gp_reshape(gp_broadcast(x, full.rank, full.shape), 3, shape);
}

static gp_value *multiply_matrices(gp_value *a, gp_value *b) {
    const gp_type *left = gp_type_of(a), *right = gp_type_of(b);
    if (!gp_is_inexact(left->dtype) || gp_size(left) == 0 || gp_size(right) == 0) {
        gp_value *terms = gp_multiply(with_axis(a, 0), with_axis(b, 2));
        const gp_dtype dtype = gp_sum_dtype(terms, left->shape[left->rank - 1]);
        return gp_cast(gp_reduce(GP_SUM, terms, 1U << (gp_type_of(terms)->rank - 2), false), dtype);
    }
    gp_value *column_and_row[] = {gp_slice(a, left->rank - 1, 0, 1, 1), gp_slice(b, right->rank - 2, 0, 1, 1)};
    gp_broadcast_together(column_and_row, 2);
    const gp_type *result = gp_type_of(column_and_row[0]);
    a = as_batch(a, result);
    b = as_batch(b, result);
    if (gp_type_of(b)->shape[0] == 1) /* then a's batch is only more rows */
        a = gp_reshape(a, 3, (int64_t[]){1, array_outer(gp_type_of(a), 2), gp_type_of(a)->shape[2]});
    return gp_reshape(product(a, b, false, false), result->rank, result->shape);
}

static bool can_multiply(const gp_type *a, const gp_type *b) {
    for (int left = a->rank - 3, right = b->rank - 3; left >= 0 && right >= 0; left--, right--)
        if (a->shape[left] != b->shape[right] && a->shape[left] != 1 && b->shape[right] != 1)
            return false;
    return a->rank > 0 && b->rank > 0 && a->shape[a->rank - 1] == b->shape[b->rank > 1 ? b->rank - 2 : 0];
}

static void build(gp_call *call) {
    gp_value *both[] = {gp_port(call, A), gp_port(call, B)};
    const gp_type *a = gp_type_of(both[A]), *b = gp_type_of(both[B]);
    if (!can_multiply(a, b))
        gp_fail(gp_graph_of(call), "shapes %s and %s cannot be multiplied as matrices", gp_shape_text(both[A]),
                gp_shape_text(both[B]));
    gp_promote(both, 2);
    gp_value *result = multiply_matrices(gp_settle(a->rank == 1 ? with_axis(both[A], 1) : both[A]),
                                         gp_settle(b->rank == 1 ? with_axis(both[B], 0) : both[B]));
    gp_type type = *gp_type_of(result);
    if (a->rank == 1)
        type.shape[type.rank - 2] = type.shape[type.rank - 1];
    gp_set_result(call, 0, gp_reshape(result, type.rank - (a->rank == 1) - (b->rank == 1), type.shape));
}

const gp_op MATMUL = {"matmul",
                      "a @ b: the matrix product over the last two axes; the others broadcast.",
                      {"matmul(a=normal(size=[2, 3, 4]), b=normal(size=[4]))",
                       "matmul(a=expi(normal(size=[3, 4])), b=expi(normal(size=[2, 4, 5])))"},
                      PARAMETERS(TENSOR("a", "[..., M, K], or a vector"), TENSOR("b", "[..., K, N], or a vector")),
                      .build = build};

const gp_op *const MATRIX_OPS[] = {&MATMUL, &EIGH, NULL};
