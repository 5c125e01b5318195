/* Conservative regridding. Cells are bounded by parallels and meridians, so rows and columns are averaged in turn. */
#include "sphere/carried.h"
#include "sphere/coordinates.h"

enum { X, LAT, LON, SHAPE, GRID };
enum { FIELD, VALID, GRID_MADE, LAT_MADE, LON_MADE, COVER };

/* Cells along one axis, in a measure that is proportional to area. */
typedef struct {
    int64_t count;
    double *edges;   /* [count + 1], ascending */
    int64_t *places; /* [count]: of the source's, where each is stored */
} Cells;

static Cells cells_make(gp_graph *graph, int64_t count) {
    return (Cells){count, gp_allocate(graph, (size_t)(count + 1) * sizeof(double)),
                   gp_allocate(graph, (size_t)count * sizeof(int64_t))};
}

/* From 0 at the north pole to 2 at the south one. */
static Cells source_rows(gp_graph *graph, const double *degrees, int64_t rows) {
    const Cells cells = cells_make(graph, rows);
    for (int64_t i = 0; i < rows; i++)
        cells.places[i] = degrees[0] < degrees[rows - 1] ? rows - 1 - i : i;
    for (int64_t i = 1; i < rows; i++)
        cells.edges[i] = 1 - sin((degrees[cells.places[i - 1]] + degrees[cells.places[i]]) * M_PI / 360);
    cells.edges[rows] = 2;
    return cells;
}

/* Each row's area is its weight, so that the grid's own quadrature gives the source's integral. */
static Cells target_rows(gp_graph *graph, const Grid *grid) {
    const Cells cells = cells_make(graph, grid->rows);
    for (int64_t i = 1; i < grid->rows; i++)
        cells.edges[i] = cells.edges[i - 1] + grid->weights[i - 1];
    cells.edges[grid->rows] = 2;
    return cells;
}

/* Where the result's first column is stored. As in sphere_field, columns that run westwards are reversed. */
static int64_t first_column(const Longitudes *l) {
    return l->westwards ? l->columns - 1 : 0;
}

/* In degrees east of that column, of one that may count on round the sphere from it in either direction. */
static double east_of_first(const Longitudes *l, int64_t column) {
    const int64_t along = l->westwards ? first_column(l) - column : column;
    const double rounds = floor((double)along / (double)l->columns);
    const double turn = 360 * rounds + l->turns[along - (int64_t)rounds * l->columns];
    return l->westwards ? l->turns[first_column(l)] - turn : turn;
}

/* Three times round the sphere, so that the target's cells lie within them. */
static Cells source_columns(gp_graph *graph, const Longitudes *l) {
    const Cells cells = cells_make(graph, 3 * l->columns);
    for (int64_t j = 0; j <= cells.count; j++)
        cells.edges[j] = (east_of_first(l, j - l->columns - 1) + east_of_first(l, j - l->columns)) / 2;
    for (int64_t j = 0; j < cells.count; j++)
        cells.places[j] = (l->westwards ? cells.count - 1 - j : j) % l->columns;
    return cells;
}

static Cells target_columns(gp_graph *graph, int64_t columns) {
    const Cells cells = cells_make(graph, columns);
    for (int64_t j = 0; j <= columns; j++)
        cells.edges[j] = 360 * ((double)j - 0.5) / (double)columns;
    return cells;
}

/* Each target cell is a weighted mean of a few source cells. */
typedef struct {
    gp_value *places, *shares; /* [most that any needs, target cells] */
} Overlaps;

static Overlaps overlaps_of(gp_graph *graph, gp_dtype dtype, Cells source, Cells target) {
    int64_t *firsts = gp_allocate(graph, (size_t)target.count * sizeof *firsts);
    int64_t most = 1;
    for (int64_t t = 0, first = 0; t < target.count; t++) {
        while (first + 1 < source.count && source.edges[first + 1] <= target.edges[t])
            first++;
        firsts[t] = first;
        while (first + most < source.count && source.edges[first + most] < target.edges[t + 1])
            most++;
    }
    int32_t *places = gp_allocate(graph, (size_t)(most * target.count) * sizeof *places);
    double *shares = gp_allocate(graph, (size_t)(most * target.count) * sizeof *shares);
    for (int64_t k = 0; k < most; k++)
        for (int64_t t = 0; t < target.count; t++) {
            const int64_t s = firsts[t] + k;
            if (s >= source.count)
                continue;
            const double shared =
                fmin(source.edges[s + 1], target.edges[t + 1]) - fmax(source.edges[s], target.edges[t]);
            places[k * target.count + t] = (int32_t)source.places[s];
            shares[k * target.count + t] = fmax(shared, 0) / (target.edges[t + 1] - target.edges[t]);
        }
    return (Overlaps){integers_literal(graph, places, most, target.count),
                      reals_literal(graph, dtype, shares, most, target.count)};
}

/* x is [planes, rows, columns]. */
static gp_value *averaged_along(gp_value *x, int axis, Overlaps overlaps) {
    gp_graph *graph = gp_owner(x);
    const int64_t *shape = gp_type_of(overlaps.shares)->shape;
    gp_value *shares = gp_reshape(overlaps.shares, axis == 1 ? 3 : 2, (int64_t[]){shape[0], shape[1], 1});
    gp_value *taken = GP_APPLY(graph, gp_find_op(graph, "take"), x, overlaps.places, gp_integer(graph, axis));
    return gp_reduce(GP_SUM, gp_multiply(taken, shares), 1U << axis, false);
}

static gp_value *averaged(gp_value *x, Overlaps rows, Overlaps columns) {
    gp_type type = *gp_type_of(x);
    int64_t *extent = type.shape + type.rank - 2;
    x = gp_reshape(x, 3, (int64_t[]){gp_size(&type) / (extent[0] * extent[1]), extent[0], extent[1]});
    x = averaged_along(averaged_along(x, 1, rows), 2, columns);
    extent[0] = gp_type_of(x)->shape[1];
    extent[1] = gp_type_of(x)->shape[2];
    return gp_reshape(x, type.rank, type.shape);
}

static void set_coordinates(gp_call *call, const Grid *grid, double first_longitude) {
    gp_graph *graph = gp_graph_of(call);
    double *latitudes = gp_allocate(graph, (size_t)grid->rows * sizeof *latitudes);
    double *longitudes = gp_allocate(graph, (size_t)grid->columns * sizeof *longitudes);
    for (int64_t i = 0; i < grid->rows; i++)
        latitudes[i] = 90 - grid->colatitudes[i] * 180 / M_PI;
    for (int64_t j = 0; j < grid->columns; j++)
        longitudes[j] = first_longitude + 360 * (double)j / (double)grid->columns;
    gp_set_result(call, LAT_MADE, reals_literal(graph, gp_precision(graph), latitudes, grid->rows, 0));
    gp_set_result(call, LON_MADE, reals_literal(graph, gp_precision(graph), longitudes, grid->columns, 0));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Extent stored = expect_planes(call, X, "..., latitudes, longitudes");
    expect_rows(call, LAT, stored.rows, 0);
    expect_rows(call, LON, stored.columns, 0);
    const double *latitudes = expect_finite(call, LAT);
    const double *longitudes = expect_finite(call, LON);
    expect_global_latitudes(graph, latitudes, stored.rows);
    const Longitudes round = expect_global_longitudes(graph, longitudes, stored.columns);
    const Extent extent = extent_setting(call, SHAPE);
    const GridKind kind = (GridKind)gp_integer_setting(call, GRID);
    const Grid grid = grid_make(graph, kind, extent.rows, extent.columns);

    gp_value *x = gp_port(call, X);
    const gp_dtype dtype = gp_type_of(x)->dtype;
    const Overlaps rows =
        overlaps_of(graph, dtype, source_rows(graph, latitudes, stored.rows), target_rows(graph, &grid));
    const Overlaps columns =
        overlaps_of(graph, dtype, source_columns(graph, &round), target_columns(graph, grid.columns));
    gp_value *known = gp_unary(GP_ISFINITE, x);
    gp_value *zero = gp_integer(graph, 0);
    gp_value *sums = averaged(gp_where(known, x, zero), rows, columns);
    gp_value *cover = averaged(gp_cast(known, dtype), rows, columns);
    /* Rounded coordinates leave slivers of neighbouring cells, far smaller than a cell of either grid. */
    const double sliver = 1e-3 * fmin(1, (double)(grid.rows * grid.columns) / (double)(stored.rows * stored.columns));
    gp_value *valid = gp_binary(GP_LESS, gp_number(graph, sliver), cover);
    gp_value *means = gp_divide(gp_where(valid, sums, zero), gp_where(valid, cover, gp_integer(graph, 1)));
    gp_set_result(call, FIELD, field_on_grid(means, kind));
    gp_set_result(call, VALID, field_on_grid(valid, kind));
    gp_set_result(call, GRID_MADE, gp_integer(graph, kind));
    gp_set_result(call, COVER, field_on_grid(cover, kind));
    set_coordinates(call, &grid, longitudes[first_column(&round)]);
}

const gp_op REGRID = {
    .name = "regrid",
    .help = "A global field on any latitudes and longitudes, averaged by area onto a grid, which conserves its "
            "integral. Its cells reach halfway to their neighbours, and the outer ones to the poles; the area of a new "
            "cell is its quadrature weight. Missing values are left out of the means. The results are as "
            "sphere_field's.",
    .examples = {"regrid(x=normal(size=[2, 4, 5]), lat=[-80, -20, 10, 70], lon=[0, 80, 150, 220, 300], shape=[3, 4], "
                 "grid='legendre_gauss')"},
    .parameters = (const gp_parameter[]){STORED_FIELD_PARAMETERS,
                                         [SHAPE] = {"shape", "[rows, columns] of the result", GP_INTEGERS, .min = 1,
                                                    .max = MOST_COLUMNS},
                                         [GRID] = GRID_CHOICE("grid", "of the result", .preset = "equiangular"),
                                         {0}},
    .outputs =
        (const gp_output[]){[FIELD] = {"field", "[..., H, W], north first; 0 where it is not valid"},
                            [VALID] = {"valid", "[..., H, W]; false where all of a cell was missing"},
                            [GRID_MADE] = {"grid", "its number, as from sphere_field"},
                            [LAT_MADE] = {"lat", "[H], in degrees"},
                            [LON_MADE] = {"lon", "[W], eastwards from the meridian at which sphere_field starts"},
                            [COVER] = {"cover", "[..., H, W]: the share of each cell that was not missing"},
                            {0}},
    .build = build,
};
