/* From a field as a file stores it to one as the sphere's ops take it. */
#include "sphere/carried.h"
#include "sphere/coordinates.h"

enum { X, LAT, LON };
enum { FIELD, VALID, GRID, NORTH_FIRST, EASTWARDS };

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
    if (least <= coordinate_tolerance(180 / (double)rows))
        return best;
    expect_global_latitudes(graph, degrees, rows);
    gp_fail(graph,
            "the %" PRId64 " latitudes from %g to %g degrees fit no grid: the nearest, %s, is %.3g degrees off. "
            "regrid(x, lat, lon, shape=[rows, columns]) puts the field on one",
            rows, degrees[0], degrees[rows - 1], GRID_NAMES[best], least);
}

static Longitudes match_longitudes(gp_graph *graph, const double *degrees, int64_t stored) {
    const Longitudes round = expect_global_longitudes(graph, degrees, stored);
    const double step = 360 / (double)round.columns;
    for (int64_t j = 1; j < round.columns; j++)
        if (fabs(round.turns[j] - (double)j * step) > coordinate_tolerance(step))
            gp_fail(graph,
                    "the %" PRId64 " longitudes from %g to %g degrees do not go round the sphere in even steps: "
                    "number %" PRId64 " is %g, not %g. regrid(x, lat, lon, shape=[rows, columns]) evens them",
                    stored, degrees[0], degrees[stored - 1], j, degrees[j],
                    degrees[0] + (double)j * (round.westwards ? -step : step));
    return round;
}

static gp_value *ordered(gp_value *x, int from_end, int64_t count, bool reversed) {
    return gp_slice(x, gp_type_of(x)->rank - from_end, reversed ? count - 1 : 0, reversed ? -1 : 1, count);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Extent stored = expect_planes(call, X, "..., latitudes, longitudes");
    const int64_t rows = expect_rows(call, LAT, stored.rows, 0);
    expect_rows(call, LON, stored.columns, 0);
    const double *latitudes = expect_finite(call, LAT);
    const bool northwards = latitudes[0] < latitudes[rows - 1];
    const GridKind kind = match_latitudes(graph, latitudes, rows, northwards);
    const Longitudes round = match_longitudes(graph, expect_finite(call, LON), stored.columns);

    gp_value *x = ordered(ordered(gp_port(call, X), 2, rows, northwards), 1, round.columns, round.westwards);
    gp_value *valid = gp_unary(GP_ISFINITE, x);
    gp_set_result(call, FIELD, field_on_grid(gp_where(valid, x, gp_integer(graph, 0)), kind));
    gp_set_result(call, VALID, field_on_grid(valid, kind));
    gp_set_result(call, GRID, gp_integer(graph, kind));
    gp_set_result(call, NORTH_FIRST, ordered(gp_port(call, LAT), 1, rows, northwards));
    gp_set_result(call, EASTWARDS, ordered(gp_port(call, LON), 1, round.columns, round.westwards));
}

const gp_op SPHERE_FIELD = {
    .name = "sphere_field",
    .help = "A global field from a file, made ready for the sphere's ops: rows from north to south, columns eastwards "
            "without a repeated last one, and 0 for missing values, which would spread round their rings. Coordinates "
            "that fit no grid are an error; see regrid. The field carries its grid to the layers and to sht.",
    .examples = {"sphere_field(x=normal(size=[2, 3, 5]), lat=[-90, 0, 90], lon=[0, 90, 180, 270, 360])"},
    .parameters = (const gp_parameter[]){STORED_FIELD_PARAMETERS, {0}},
    .outputs = (const gp_output[]){[FIELD] = {"field", "[..., H, W]"},
                                   [VALID] = {"valid", "[..., H, W]; false where a value was missing"},
                                   [GRID] = {"grid", "for any setting of a grid: 0 equiangular, 1 legendre_gauss, 2 "
                                                     "lobatto, 3 equiangular_trapezoidal, 4 equiangular_centred"},
                                   [NORTH_FIRST] = {"lat", "[H], of the field's rows"},
                                   [EASTWARDS] = {"lon", "[W], of its columns"},
                                   {0}},
    .build = build,
};
