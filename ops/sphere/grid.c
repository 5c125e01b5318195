#include "sphere/grid.h"

const char *const GRID_NAMES[] = {
    "equiangular", "legendre_gauss", "lobatto", "equiangular_trapezoidal", "equiangular_centred", NULL};

enum { NEWTON_STEPS = 6 }; /* from the guesses below, four reach float64 precision */

/* Fejer's first rule. */
static void place_centred(const Grid *grid, int64_t row) {
    const double angle = M_PI * ((double)row + 0.5) / (double)grid->rows;
    double sum = 0;
    for (int64_t j = 1; 2 * j <= grid->rows; j++)
        sum += 2 * cos(2 * (double)j * angle) / (double)(4 * j * j - 1);
    grid->colatitudes[row] = angle;
    grid->weights[row] = 2 * (1 - sum) / (double)grid->rows;
}

/* The Clenshaw-Curtis rule. */
static void place_equiangular(const Grid *grid, int64_t row) {
    const int64_t n = grid->rows - 1;
    const double angle = M_PI * (double)row / (double)n;
    double sum = 0;
    for (int64_t j = 1; 2 * j <= n; j++)
        sum += (2 * j == n ? 1 : 2) * cos(2 * (double)j * angle) / (double)(4 * j * j - 1);
    grid->colatitudes[row] = angle;
    grid->weights[row] = (row == 0 || row == n ? 1 : 2) * (1 - sum) / (double)n;
}

typedef struct {
    double value, slope; /* by the angle */
} Legendre;

/* P_n(cos angle), away from the poles. */
static Legendre legendre(int64_t n, double angle) {
    const double x = cos(angle);
    double lower = 1, value = x;
    for (int64_t k = 2; k <= n; k++) {
        const double next = ((double)(2 * k - 1) * x * value - (double)(k - 1) * lower) / (double)k;
        lower = value;
        value = next;
    }
    return (Legendre){value, (double)n * (x * value - lower) / sin(angle)};
}

/* The zeros of P_rows. */
static void place_gauss(const Grid *grid, int64_t row) {
    double angle = M_PI * ((double)row + 0.75) / ((double)grid->rows + 0.5);
    Legendre p;
    for (int step = 0; step < NEWTON_STEPS; step++) {
        p = legendre(grid->rows, angle);
        angle -= p.value / p.slope;
    }
    grid->colatitudes[row] = angle;
    grid->weights[row] = 2 / (p.slope * p.slope);
}

/* The poles, and the extremes of P_(rows - 1) between them. */
static void place_lobatto(const Grid *grid, int64_t row) {
    const int64_t n = grid->rows - 1;
    const double eigenvalue = (double)(n * (n + 1));
    double angle = M_PI * ((double)row + 0.25) / ((double)n + 0.5);
    Legendre p = {1};
    for (int step = 0; step < NEWTON_STEPS && row > 0 && row < n; step++) {
        p = legendre(n, angle);
        angle += p.slope / (p.slope / tan(angle) + eigenvalue * p.value);
    }
    grid->colatitudes[row] = angle;
    grid->weights[row] = 2 / (eigenvalue * p.value * p.value);
}

static void place_trapezoidal(const Grid *grid, int64_t row) {
    const int64_t n = grid->rows - 1;
    grid->colatitudes[row] = acos(1 - 2 * (double)row / (double)n);
    grid->weights[row] = (row == 0 || row == n ? 1 : 2) / (double)n;
}

Grid grid_make(gp_graph *graph, GridKind kind, int64_t rows, int64_t columns) {
    static void (*const place[])(const Grid *, int64_t) = {place_equiangular, place_gauss, place_lobatto,
                                                           place_trapezoidal, place_centred};
    if (rows < 2 || rows > MOST_ROWS || columns < 1 || columns > MOST_COLUMNS)
        gp_fail(graph, "a grid needs 2 to %d rows and 1 to %d columns, not %" PRId64 " and %" PRId64, MOST_ROWS,
                MOST_COLUMNS, rows, columns);
    const size_t bytes = (size_t)rows * sizeof(double);
    const Grid grid = {rows, columns, gp_allocate(graph, bytes), gp_allocate(graph, bytes)};
    for (int64_t row = 0; row < rows; row++)
        place[kind](&grid, row);
    if (kind != LEGENDRE_GAUSS && kind != EQUIANGULAR_CENTRED) {
        grid.colatitudes[0] = 0;
        grid.colatitudes[rows - 1] = M_PI;
    }
    return grid;
}

const int64_t *expect_field(const gp_call *call, int port, int rank, const char *axes) {
    const gp_type *type = port_type(call, port);
    if (type->rank != rank || gp_size(type) == 0)
        gp_fail(gp_graph_of(call), "'%s' must have shape [%s], with no empty axis, not %s", port_name(call, port), axes,
                gp_shape_text(gp_port(call, port)));
    if (type->shape[rank - 2] > MOST_ROWS || type->shape[rank - 1] > MOST_COLUMNS)
        gp_fail(gp_graph_of(call), "'%s' has shape %s, but a grid may have at most %d rows and %d columns",
                port_name(call, port), gp_shape_text(gp_port(call, port)), MOST_ROWS, MOST_COLUMNS);
    return type->shape;
}

Extent expect_planes(const gp_call *call, int port, const char *axes) {
    const int rank = port_type(call, port)->rank < 2 ? 2 : port_type(call, port)->rank;
    const int64_t *shape = expect_field(call, port, rank, axes);
    return (Extent){shape[rank - 2], shape[rank - 1]};
}

Extent extent_setting(const gp_call *call, int setting) {
    if (gp_count(call, setting) != 2)
        gp_fail(gp_graph_of(call), "'%s' must be [rows, columns]", port_name(call, setting));
    const int64_t *shape = gp_integers_setting(call, setting);
    if (shape[0] > MOST_ROWS)
        gp_fail(gp_graph_of(call), "'%s' may have at most %d rows", port_name(call, setting), MOST_ROWS);
    return (Extent){shape[0], shape[1]};
}

enum { GRID, NLAT, NLON };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Grid grid = grid_make(graph, (GridKind)gp_integer_setting(call, GRID), gp_integer_setting(call, NLAT),
                                gp_integer_setting(call, NLON));
    double *longitudes = gp_allocate(graph, (size_t)grid.columns * sizeof *longitudes);
    for (int64_t j = 0; j < grid.columns; j++)
        longitudes[j] = 2 * M_PI * (double)j / (double)grid.columns;
    gp_set_result(call, 0, reals_literal(graph, gp_precision(graph), grid.colatitudes, grid.rows, 0));
    gp_set_result(call, 1, reals_literal(graph, gp_precision(graph), longitudes, grid.columns, 0));
    gp_set_result(call, 2, reals_literal(graph, gp_precision(graph), grid.weights, grid.rows, 0));
}

const gp_op SPHERE_GRID = {
    .name = "sphere_grid",
    .help = "The coordinates and quadrature weights of a grid on the sphere. equiangular has evenly spaced rows from "
            "pole to pole, and equiangular_centred the centres of equal steps; equiangular_trapezoidal has their "
            "cosines evenly spaced; legendre_gauss and lobatto have "
            "the nodes of those rules.",
    .examples = {"sphere_grid(grid='legendre_gauss', nlat=6, nlon=12)"},
    .parameters = (const gp_parameter[]){[GRID] = GRID_CHOICE("grid", "where the rows lie", .preset = "equiangular"),
                                         [NLAT] = {"nlat", "rows", GP_INTEGER},
                                         [NLON] = {"nlon", "columns", GP_INTEGER},
                                         {0}},
    .outputs = (const gp_output[]){{"colat", "[nlat], in radians from the north pole"},
                                   {"lon", "[nlon], in radians"},
                                   {"weight", "[nlat]; they add up to 2"},
                                   {0}},
    .build = build,
};
