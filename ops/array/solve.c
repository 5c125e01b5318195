/* Linear systems with a matrix. As in NumPy, they are solved in float64 whatever their precision. */
#include "array/array.h"
#include "array/lu.h"
#include "common/ports.h"

enum { A, B };
enum { FACTORS, ORDER, RIGHT_SIDES };
enum { LARGEST_SIDE = 8192 };

/* Factoring is an op of its own, so that a constant matrix is factored once. */
static void build_factor(gp_call *call) {
    const gp_type *matrices = port_type(call, A);
    gp_set_type(call, FACTORS, matrices);
    gp_set_type(call, ORDER, &(gp_type){GP_INT64, 2, {matrices->shape[0], matrices->shape[1]}});
}

static int64_t factor_workspace(gp_call *call) {
    return port_type(call, A)->shape[0] * (int64_t)sizeof(int64_t);
}

static void factor_forward(gp_call *call) {
    const LuArgs args = {.batch = port_type(call, A)->shape[0],
                         .side = port_type(call, A)->shape[1],
                         .given = gp_port_data(call, A, 0),
                         .factors = gp_output_data(call, FACTORS),
                         .order = gp_output_data(call, ORDER),
                         .pivots = gp_workspace(call)};
    lu_factor(gp_stream_of(call), &args);
}

static const gp_op FACTOR = {"solve",
                             PARAMETERS({"a", ""}),
                             .outputs = (const gp_output[]){{"factors", ""}, {"order", ""}, {0}},
                             .build = build_factor,
                             .workspace = factor_workspace,
                             .forward = factor_forward,
                             .fault = "matrix {} of 'a' is singular; add a multiple of eye(n) to regularise it"};

static void build_substitute(gp_call *call) {
    gp_set_type(call, 0, port_type(call, RIGHT_SIDES));
}

static void substitute_forward(gp_call *call) {
    const int64_t *shape = port_type(call, RIGHT_SIDES)->shape;
    const LuArgs args = {.batch = shape[0],
                         .side = shape[1],
                         .columns = shape[2],
                         .given = gp_port_data(call, RIGHT_SIDES, 0),
                         .factors = gp_port_data(call, FACTORS, 0),
                         .order = gp_port_data(call, ORDER, 0),
                         .solution = gp_output_data(call, 0)};
    lu_solve(gp_stream_of(call), &args);
}

static const gp_op SUBSTITUTE = {"solve", PARAMETERS({"factors", ""}, {"order", ""}, {"b", ""}),
                                 .build = build_substitute, .forward = substitute_forward};

/* Of [batch, N, N] and [batch, N, K], in float64. */
static const gp_op SOLVE_REAL;

static void build_real(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *factors = GP_APPLY(graph, &FACTOR, gp_port(call, A));
    gp_set_result(call, 0, GP_APPLY(graph, &SUBSTITUTE, factors, gp_other_output(factors, ORDER), gp_port(call, B)));
}

/* b's is the solution u of a' u = cotangent, and a's is -u x'. */
static void gradient(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *u = GP_APPLY(graph, &SOLVE_REAL, array_swap_last_axes(gp_port(call, A)), gp_cotangent(call, 0));
    if (gp_wanted(call, B))
        gp_set_gradient(call, B, 0, u);
    if (gp_wanted(call, A))
        gp_set_gradient(call, A, 0,
                        GP_APPLY(graph, &MATMUL, gp_unary(GP_NEGATIVE, u), array_swap_last_axes(gp_result(call, 0))));
}

static const gp_op SOLVE_REAL = {"solve", PARAMETERS(TENSOR("a", ""), TENSOR("b", "")), .build = build_real,
                                 .gradient = gradient};

static gp_value *joined(gp_value *first, gp_value *second, int axis) {
    return array_concatenate((gp_value *[]){first, second}, 2, axis);
}

/* A complex system is the real one [[Re a, -Im a], [Im a, Re a]] [Re x; Im x] = [Re b; Im b]. With a real matrix, the
 * two parts of b are only more columns. */
static gp_value *solve_batch(gp_value *a, gp_value *b) {
    gp_graph *graph = gp_owner(a);
    if (!gp_is_complex(gp_type_of(b)->dtype))
        return GP_APPLY(graph, &SOLVE_REAL, a, b);
    const bool is_complex = gp_is_complex(gp_type_of(a)->dtype);
    if (is_complex)
        a = joined(joined(gp_real(a), gp_unary(GP_NEGATIVE, gp_imag(a)), 2), joined(gp_imag(a), gp_real(a), 2), 1);
    const int axis = is_complex ? 1 : 2;
    const int64_t half = gp_type_of(b)->shape[axis];
    gp_value *parts = GP_APPLY(graph, &SOLVE_REAL, a, joined(gp_real(b), gp_imag(b), axis));
    return gp_complex(gp_slice(parts, axis, 0, 1, half), gp_slice(parts, axis, half, 1, half));
}

static gp_value *flatten_batch(gp_value *x) {
    const gp_type *type = gp_type_of(x);
    const int rows = type->rank - 2;
    return gp_reshape(x, 3, (int64_t[]){array_outer(type, rows), type->shape[rows], type->shape[rows + 1]});
}

/* b has the axes of the whole batch. */
static gp_value *solve_broadcast(gp_value *a, gp_value *b) {
    gp_type whole = *gp_type_of(b);
    const int64_t side = whole.shape[whole.rank - 2];
    b = flatten_batch(b);
    if (gp_size(gp_type_of(a)) > side * side) {
        whole.shape[whole.rank - 1] = side;
        return solve_batch(flatten_batch(gp_broadcast(a, whole.rank, whole.shape)), b);
    }
    /* One matrix serves all, so the batch is only more columns. */
    gp_value *columns = array_move_axis(b, 0, 1);
    gp_value *x = solve_batch(flatten_batch(a), gp_reshape(columns, 3, (int64_t[]){1, side, gp_size(&whole) / side}));
    return array_move_axis(gp_reshape(x, 3, gp_type_of(columns)->shape), 1, 0);
}

static void check_shapes(const gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_type *a = port_type(call, A);
    const gp_type *b = port_type(call, B);
    if (a->rank < 2 || a->shape[a->rank - 1] != a->shape[a->rank - 2])
        gp_fail(graph, "'a' must be square matrices, not of shape %s", gp_shape_text(gp_port(call, A)));
    const int64_t side = a->shape[a->rank - 1];
    if (side > (gp_is_complex(a->dtype) ? LARGEST_SIDE / 2 : LARGEST_SIDE))
        gp_fail(graph, "a matrix of side %" PRId64 " is beyond the limit of %d, or %d if it is complex; solve a block",
                side, LARGEST_SIDE, LARGEST_SIDE / 2);
    if (b->rank == 0 || b->shape[b->rank == 1 ? 0 : b->rank - 2] != side)
        gp_fail(graph,
                "'b' must have shape [%" PRId64 "] or [..., %" PRId64 ", k], not %s; for a batch of vectors, "
                "write b[..., None]",
                side, side, gp_shape_text(gp_port(call, B)));
    for (int left = a->rank - 3, right = b->rank - 3; left >= 0 && right >= 0; left--, right--)
        if (a->shape[left] != b->shape[right] && a->shape[left] != 1 && b->shape[right] != 1)
            gp_fail(graph, "the batches of shapes %s and %s cannot be broadcast together",
                    gp_shape_text(gp_port(call, A)), gp_shape_text(gp_port(call, B)));
}

static void build(gp_call *call) {
    check_shapes(call);
    gp_value *a = gp_port(call, A);
    gp_value *b = gp_port(call, B);
    const bool is_vector = gp_type_of(b)->rank == 1;
    if (is_vector)
        b = gp_reshape(b, 2, (int64_t[]){gp_type_of(b)->shape[0], 1});
    /* A column of a, so that b takes the whole batch's axes and the common dtype. */
    gp_value *both[] = {gp_reduce(GP_SUM, a, 1U << (gp_type_of(a)->rank - 1), true), b};
    gp_promote(both, 2);
    gp_broadcast_together(both, 2);
    const gp_type *result = gp_type_of(both[B]);
    gp_value *x = both[B];
    if (gp_size(result) > 0)
        x = solve_broadcast(gp_cast(a, gp_is_complex(gp_type_of(a)->dtype) ? GP_COMPLEX128 : GP_FLOAT64),
                            gp_cast(x, gp_is_complex(result->dtype) ? GP_COMPLEX128 : GP_FLOAT64));
    gp_set_result(call, 0, gp_reshape(gp_cast(x, result->dtype), result->rank - is_vector, result->shape));
}

const gp_op SOLVE = {"solve",
                     "The x for which a @ x is b, by elimination in float64. A singular matrix is an error.",
                     {"solve(a=normal(size=[2, 4, 4]) + 5 * eye(4), b=normal(size=[4]))",
                      "solve(a=expi(normal(size=[3, 3])) + 5 * eye(3), b=expi(normal(size=[2, 3, 2])))"},
                     PARAMETERS({"a", "[..., N, N], with N at most 8192, or 4096 if complex",
                                 .accepts = GP_FLOATS_OR_COMPLEX, .differentiable = true},
                                {"b", "[N] or [..., N, K]; the other axes broadcast", .accepts = GP_FLOATS_OR_COMPLEX,
                                 .differentiable = true}),
                     .build = build};
