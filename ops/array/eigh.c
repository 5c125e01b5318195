#include "array/eigh.h"
#include "array/array.h"

#include <float.h>

enum { VALUES, VECTORS };
enum { LARGEST_SIDE = 512 };

static const gp_output OUTPUTS[] = {
    {"eigenvalues", "[..., N], ascending"},
    {"eigenvectors", "[..., N, N], in columns; the largest component of each is real and positive"},
    {0}};

static EighArgs arguments(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, 0));
    return (EighArgs){array_outer(type, type->rank - 2), type->shape[type->rank - 1],
                      gp_is_complex(type->dtype) ? 2 : 1};
}

static void build_hermitian(gp_call *call) {
    gp_type type = *gp_type_of(gp_port(call, 0));
    gp_set_type(call, VECTORS, &type);
    type.dtype = gp_real_dtype(type.dtype);
    type.rank--;
    gp_set_type(call, VALUES, &type);
}

static int64_t workspace(gp_call *call) {
    return 2 * gp_size(gp_type_of(gp_port(call, 0))) * (int64_t)sizeof(EighNumber);
}

static void forward(gp_call *call) {
    EighArgs args = arguments(call);
    args.matrices = gp_port_data(call, 0, 0);
    args.workspace = gp_workspace(call);
    args.values = gp_output_data(call, VALUES);
    args.vectors = gp_output_data(call, VECTORS);
    eigh(gp_stream_of(call), gp_type_of(gp_port(call, 0))->dtype, &args);
}

static gp_value *adjoint(gp_value *x) {
    return gp_conj(array_swap_last_axes(x));
}

/* Each element's row, or its column. */
static gp_value *places(gp_value *matrices, int from_end) {
    gp_type type = array_index_type(gp_type_of(matrices));
    return gp_positions(gp_owner(matrices), &type, type.rank - from_end);
}

static gp_value *as_rows(gp_value *vector, const gp_type *matrices) {
    gp_type row = *matrices;
    row.shape[row.rank - 2] = 1;
    return gp_broadcast(gp_reshape(vector, row.rank, row.shape), matrices->rank, matrices->shape);
}

/* 0 elsewhere. No derivative of it meets a division by 0 either. */
static gp_value *divide_where(gp_value *condition, gp_value *a, gp_value *b) {
    gp_graph *graph = gp_owner(a);
    return gp_where(condition, gp_divide(a, gp_where(condition, b, gp_integer(graph, 1))), gp_integer(graph, 0));
}

enum { APART_VECTORS, APART_VALUES };

static void build_apart(gp_call *call) {
    gp_set_result(call, 0, gp_port(call, APART_VECTORS));
}

/* Vectors of equal eigenvalues have no derivative, and leaving it out would lose a finite term of the curvature. */
static void apart_gradient(gp_call *call) {
    gp_value *values = gp_port(call, APART_VALUES);
    const int last = gp_type_of(values)->rank - 1;
    const int64_t gaps = gp_type_of(values)->shape[last] - 1;
    const double rounding = 8 * (gp_type_of(values)->dtype == GP_FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
    gp_value *size = gp_reduce(GP_MAX, gp_unary(GP_ABS, values), 1U << last, true);
    gp_value *gap = gp_subtract(gp_slice(values, last, gaps > 0, 1, gaps), gp_slice(values, last, 0, 1, gaps));
    gp_value *equal = gp_binary(GP_LESS_EQUAL, gap, gp_with_number(GP_MULTIPLY, size, rounding));
    gp_set_gradient(call, APART_VECTORS, 0,
                    gp_notice(gp_cotangent(call, 0), gp_reduce(GP_SUM, equal, GP_ALL_AXES, false), GP_ERROR,
                              "eigh has no second derivative where eigenvalues are equal, as {} pairs are"));
}

/* The vectors, as a gradient reads them. */
static const gp_op APART = {"eigh", PARAMETERS(TENSOR("vectors", ""), TENSOR("values", "")), .build = build_apart,
                            .gradient = apart_gradient};

/* Keeping a component real turns its vector as the matrix changes. This moves the part of the cotangent that
 * would only turn a vector onto that component. */
static gp_value *fix_phase(gp_value *g, gp_value *vectors) {
    gp_graph *graph = gp_owner(g);
    const gp_type *type = gp_type_of(vectors);
    uint32_t rows = 1U << (type->rank - 2);
    gp_value *turning = gp_reduce(GP_SUM, gp_imag(gp_multiply(gp_conj(vectors), g)), rows, true);
    gp_value *real_ones =
        gp_where(gp_with_integer(GP_EQUAL, gp_imag(vectors), 0), gp_real(vectors), gp_integer(graph, 0));
    gp_value *pivots =
        GP_APPLY(graph, gp_find_op(graph, "argmax"), real_ones, gp_integer(graph, -2), gp_integer(graph, 1));
    gp_value *correction = divide_where(gp_binary(GP_EQUAL, places(vectors, 2), pivots), turning, gp_real(vectors));
    return gp_complex(gp_real(g), gp_subtract(gp_imag(g), correction));
}

/* V (diag(g_w) + V^H g_V / E) V^H, with E[i, j] = w[j] - w[i]. Equal eigenvalues do not mix. */
static void gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *vectors = GP_APPLY(graph, &APART, gp_result(call, VECTORS), gp_result(call, VALUES));
    gp_value *g = gp_cotangent(call, VECTORS);
    const gp_type *type = gp_type_of(vectors);
    if (gp_size(type) == 0)
        return;
    gp_value *values = as_rows(gp_result(call, VALUES), type),
             *gaps = gp_subtract(values, array_swap_last_axes(values));
    gp_value *overlaps =
        GP_APPLY(graph, &MATMUL, adjoint(vectors), gp_is_complex(type->dtype) ? fix_phase(g, vectors) : g);
    gp_value *middle = divide_where(gp_with_integer(GP_NOT_EQUAL, gaps, 0), overlaps, gaps);
    middle = gp_where(gp_binary(GP_EQUAL, places(vectors, 2), places(vectors, 1)),
                      as_rows(gp_cotangent(call, VALUES), type), middle);
    gp_set_gradient(call, 0, 0, GP_APPLY(graph, &MATMUL, GP_APPLY(graph, &MATMUL, vectors, middle), adjoint(vectors)));
}

static const gp_op OF_HERMITIAN = {"eigh",
                                   PARAMETERS(X_PORT),
                                   .outputs = OUTPUTS,
                                   .build = build_hermitian,
                                   .gradient = gradient,
                                   .workspace = workspace,
                                   .forward = forward};

static void build(gp_call *call) {
    gp_value *x = gp_port(call, 0);
    const gp_type *type = gp_type_of(x);
    if (type->rank < 2 || type->shape[type->rank - 1] != type->shape[type->rank - 2] ||
        type->shape[type->rank - 1] > LARGEST_SIDE)
        gp_fail(gp_owner(x), "'x' must be square matrices of side at most %d, not of shape %s", LARGEST_SIDE,
                gp_shape_text(x));
    gp_value *row = places(x, 2), *column = places(x, 1);
    x = gp_where(gp_binary(GP_EQUAL, row, column), gp_real(x),
                 gp_where(gp_binary(GP_LESS, column, row), x, adjoint(x)));
    gp_value *values = GP_APPLY(gp_owner(x), &OF_HERMITIAN, x);
    gp_set_result(call, VALUES, values);
    gp_set_result(call, VECTORS, gp_other_output(values, VECTORS));
}

const gp_op EIGH = {"eigh",
                    "The eigenvalues and eigenvectors of small symmetric or Hermitian matrices.",
                    {"eigh(x=normal(size=[2, 4, 4]))", "eigh(x=complex(normal(size=[3, 3]), normal(size=[3, 3])))"},
                    PARAMETERS({"x", "[..., N, N]; only the lower triangle is read", .accepts = GP_FLOATS_OR_COMPLEX,
                                .differentiable = true}),
                    .outputs = OUTPUTS,
                    .build = build};
