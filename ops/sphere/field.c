/* From a field as a file stores it to one as the sphere's ops take it. */
#include "sphere/grid.h"

enum { X, LAT, LON };
enum { FIELD, VALID, GRID, NORTH_FIRST, EASTWARDS };

/* Of the mean spacing. Files round their coordinates, to two decimals at worst. */
static const double TOLERANCE = 0.02;

static double latitude_error(const Grid *grid, const double *degrees, bool flipped) {
    double worst = 0;
    for (int64_t row = 0; row < grid->rows; row++) {
        const double expected = 90 - grid->colatitudes[row] * 180 / M_PI;
        worst = fmax(worst, fabs(degrees[flipped ? grid->rows - 1 - row : row] - expected));
    }
    return worst;
}

static GridKind match_latitudes(gp_graph *graph, const double *degrees, int64_t rows, bool flipped) {
    GridKind best = EQUIANGULAR;
    double least = INFINITY;
    for (GridKind kind = 0; kind < GRID_KINDS; kind++) {
        const Grid grid = grid_make(graph, kind, rows, 1);
        const double error = latitude_error(&grid, degrees, flipped);
        if (error < least) {
            best = kind;
            least = error;
        }
    }
    if (least <= TOLERANCE * 180 / (double)rows)
        return best;
    const bool centred = fabs(fabs(degrees[0]) - (90 - 90 / (double)rows)) < TOLERANCE * 180 / (double)rows;
    gp_fail(graph,
            "the %" PRId64 " latitudes from %g to %g degrees fit none of the four grids: the nearest, %s, is %.3g "
            "degrees off. %s",
            rows, degrees[0], degrees[rows - 1], GRID_NAMES[best], least,
            centred ? "They are the centres of equal cells; regrid the field to rows that include the poles"
                    : "The field must cover the whole sphere");
}

/* The step in degrees from column 0 to column j, in (-180, 180]. */
static double turn(const double *degrees, int64_t j) {
    return remainder(degrees[j] - degrees[0], 360);
}

/* Returns the columns that are left without a last one that repeats the first. */
static int64_t match_longitudes(gp_graph *graph, const double *degrees, int64_t stored, bool *westwards) {
    const bool repeats = stored > 1 && fabs(turn(degrees, stored - 1)) < TOLERANCE * 360 / (double)stored;
    const int64_t columns = stored - repeats;
    *westwards = columns > 2 && turn(degrees, 1) < 0;
    const double step = (*westwards ? -360 : 360) / (double)columns;
    for (int64_t j = 1; j < columns; j++)
        if (fabs(remainder(turn(degrees, j) - (double)j * step, 360)) > TOLERANCE * fabs(step))
            gp_fail(graph,
                    "the %" PRId64 " longitudes from %g to %g degrees do not go round the sphere in even steps: "
                    "number %" PRId64 " is %g, not %g",
                    stored, degrees[0], degrees[stored - 1], j, degrees[j], degrees[0] + (double)j * step);
    return columns;
}

static gp_value *ordered(gp_value *x, int from_end, int64_t count, bool reversed) {
    return gp_slice(x, gp_type_of(x)->rank - from_end, reversed ? count - 1 : 0, reversed ? -1 : 1, count);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int rank = port_type(call, X)->rank < 2 ? 2 : port_type(call, X)->rank;
    const int64_t *shape = expect_field(call, X, rank, "..., latitudes, longitudes");
    const int64_t rows = expect_rows(call, LAT, shape[rank - 2], 0);
    const int64_t stored = expect_rows(call, LON, shape[rank - 1], 0);
    const double *latitudes = expect_finite(call, LAT);
    bool northwards = latitudes[0] < latitudes[rows - 1], westwards;
    const GridKind kind = match_latitudes(graph, latitudes, rows, northwards);
    const int64_t columns = match_longitudes(graph, expect_finite(call, LON), stored, &westwards);

    gp_value *x = ordered(ordered(gp_port(call, X), 2, rows, northwards), 1, columns, westwards);
    gp_value *valid = gp_unary(GP_ISFINITE, x);
    gp_set_result(call, FIELD, gp_where(valid, x, gp_integer(graph, 0)));
    gp_set_result(call, VALID, valid);
    gp_set_result(call, GRID, gp_integer(graph, kind));
    gp_set_result(call, NORTH_FIRST, ordered(gp_port(call, LAT), 1, rows, northwards));
    gp_set_result(call, EASTWARDS, ordered(gp_port(call, LON), 1, columns, westwards));
}

const gp_op SPHERE_FIELD = {
    .name = "sphere_field",
    .help = "A global field from a file, made ready for the sphere's ops: rows from north to south, columns eastwards "
            "without a repeated last one, and 0 for missing values, which would spread round their rings. Coordinates "
            "that fit no grid are an error.",
    .examples = {"sphere_field(x=normal(size=[2, 3, 5]), lat=[-90, 0, 90], lon=[0, 90, 180, 270, 360])"},
    .parameters =
        (const gp_parameter[]){[X] = {"x", "[..., latitudes, longitudes]; NaN is missing", DIFFERENTIABLE_FLOATS},
                               [LAT] = {"lat", "in degrees north, in either order", .constant = true},
                               [LON] = {"lon", "in degrees east, from any first one", .constant = true},
                               {0}},
    .outputs =
        (const gp_output[]){[FIELD] = {"field", "[..., H, W]"},
                            [VALID] = {"valid", "[..., H, W]; false where a value was missing"},
                            [GRID] = {"grid", "0 equiangular, 1 legendre_gauss, 2 lobatto, 3 equiangular_trapezoidal"},
                            [NORTH_FIRST] = {"lat", "[H], of the field's rows"},
                            [EASTWARDS] = {"lon", "[W], of its columns"},
                            {0}},
    .build = build,
};
