#include "sphere/carried.h"
#include "sphere/harmonics.h"

enum { X, GRID, LMAX, MMAX };
enum { COEFFICIENTS, SHAPE, GRID_OUT };

/* The products of harmonics below this degree are integrated exactly, on any grid but the trapezoidal one. */
static int64_t exact_degrees(GridKind kind, int64_t rows) {
    return kind == LEGENDRE_GAUSS ? rows : kind == LOBATTO ? rows - 1 : (rows + 1) / 2;
}

static void expect_orders(gp_graph *graph, int64_t orders, int64_t columns, const char *way_out) {
    if (orders > columns / 2 + 1)
        gp_fail(graph, "%" PRId64 " columns hold the orders below %" PRId64 ", not all those below %" PRId64 "; %s",
                columns, columns / 2 + 1, orders, way_out);
}

static void check_degrees(gp_graph *graph, GridKind kind, int64_t rows, int64_t lmax) {
    if (lmax > rows)
        gp_fail(graph, "%" PRId64 " rows cannot tell %" PRId64 " degrees apart; lower 'lmax'", rows, lmax);
    if (kind == EQUIANGULAR_TRAPEZOIDAL)
        gp_warn(graph, "the weights of %s are exact for no product of harmonics, so isht will not undo this",
                GRID_NAMES[kind]);
    else if (lmax > exact_degrees(kind, rows))
        gp_warn(graph,
                "%" PRId64 " rows of %s are exact up to lmax=%" PRId64 "; with %" PRId64 ", isht will not undo this",
                rows, GRID_NAMES[kind], exact_degrees(kind, rows), lmax);
}

static void build_analysis(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Extent extent = expect_planes(call, X, "..., H, W");
    const GridKind found = grid_of_field(call, GRID, gp_port(call, X), NULL);
    const GridKind kind = grid_or_default(found);
    const Grid grid = grid_make(graph, kind, extent.rows, extent.columns);
    const int64_t most_orders = gp_given(call, MMAX) ? gp_integer_setting(call, MMAX) : grid.columns / 2 + 1;
    int64_t lmax = exact_degrees(kind, grid.rows) < most_orders ? exact_degrees(kind, grid.rows) : most_orders;
    if (gp_given(call, LMAX))
        lmax = gp_integer_setting(call, LMAX);
    else if (kind == EQUIANGULAR_TRAPEZOIDAL)
        gp_fail(graph, "no 'lmax' is exact on %s; regrid the field, or give 'lmax' to accept the quadrature's error",
                GRID_NAMES[kind]);
    const int64_t orders = lmax < most_orders ? lmax : most_orders;
    check_degrees(graph, kind, grid.rows, lmax);
    expect_orders(graph, orders, grid.columns, "lower 'mmax'");
    gp_value *coefficients =
        harmonic_analysis(&grid, gp_port(call, X), lmax, gp_given(call, MMAX) ? most_orders : orders);
    gp_set_result(call, 0, coefficients_from_grid(coefficients, found));
}

static void build_synthesis(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Extent bounds = expect_planes(call, COEFFICIENTS, "..., lmax, mmax");
    const Extent extent = extent_setting(call, SHAPE);
    const GridKind found = grid_of_coefficients(call, GRID_OUT, gp_port(call, COEFFICIENTS));
    const Grid grid = grid_make(graph, grid_or_default(found), extent.rows, extent.columns);
    expect_orders(graph, bounds.rows < bounds.columns ? bounds.rows : bounds.columns, grid.columns,
                  "widen 'shape', or slice the last axis of 'coefficients'");
    gp_set_result(call, 0, field_on_grid(harmonic_synthesis(&grid, gp_port(call, COEFFICIENTS)), found));
}

const gp_op SHT = {
    .name = "sht",
    .help = "The spherical harmonic transform of a real field, as torch-harmonics' RealSHT: the integral of "
            "x conj(Y[l, m]) by the grid's quadrature. The harmonics are orthonormal, have Condon and Shortley's "
            "phase, and count longitude from column 0.",
    .examples = {"sht(x=normal(size=[2, 7, 8]))", "sht(x=normal(size=[4, 5]), grid='legendre_gauss', lmax=4, mmax=2)"},
    .parameters =
        (const gp_parameter[]){
            [X] = {"x", "[..., H, W]", DIFFERENTIABLE_FLOATS},
            [GRID] =
                GRID_SETTING("grid", "of x; by default the one that it carries, or else (in a recipe) equiangular"),
            [LMAX] = {"lmax",
                      "the degrees are below this; by default as many as are exact, up to the orders: H for "
                      "legendre_gauss, H - 1 for lobatto, and otherwise (H + 1) // 2. equiangular_trapezoidal has no "
                      "default",
                      GP_INTEGER, .optional = true, .min = 1, .max = MOST_ROWS},
            [MMAX] = {"mmax", "the orders are below this; by default the lesser of lmax and W // 2 + 1", GP_INTEGER,
                      .optional = true, .min = 1, .max = MOST_COLUMNS},
            {0}},
    .outputs = (const gp_output[]){{"coefficients", "[..., lmax, mmax], complex; 0 where m > l"}, {0}},
    .build = build_analysis,
};

const gp_op ISHT = {
    .name = "isht",
    .help = "The real field of spherical harmonic coefficients, as torch-harmonics' InverseRealSHT: the real part of "
            "the sum of coefficients[l, m] Y[l, m], in which each order but 0 and W / 2 counts twice.",
    .examples = {"isht(coefficients=complex(normal(size=[2, 4, 3]), normal(size=[2, 4, 3])), shape=[5, 4])",
                 "isht(coefficients=complex(normal(size=[3, 4]), normal(size=[3, 4])), shape=[6, 7], "
                 "grid='equiangular_centred')"},
    .parameters =
        (const gp_parameter[]){
            [COEFFICIENTS] = {"coefficients", "[..., lmax, mmax]; those with m > l are not read",
                              .accepts = GP_COMPLEXES, .differentiable = true},
            [SHAPE] = {"shape", "[rows, columns] of the result", GP_INTEGERS, .min = 1, .max = MOST_COLUMNS},
            [GRID_OUT] = GRID_SETTING("grid", "of the result; by default that of the sht that gave the coefficients, "
                                              "or else (in a recipe) equiangular"),
            {0}},
    .outputs = (const gp_output[]){{"x", "[..., H, W]"}, {0}},
    .build = build_synthesis,
};
