#include "sphere/coordinates.h"

/* A step that is this many times those on both sides of it is a hole, not a change of resolution. */
static const double HOLE = 4;

double coordinate_tolerance(double spacing) {
    const double two_decimals = 0.0051;
    return fmax(0.02 * spacing, fmin(two_decimals, 0.1 * spacing));
}

static const char *described(gp_graph *graph, const char *what, const double *degrees, int64_t count) {
    return gp_printf(graph, "the %" PRId64 " %s from %g to %g degrees", count, what, degrees[0], degrees[count - 1]);
}

/* The step, of at least three, that is a hole; or -1. */
static int64_t find_hole(const double *places, int64_t steps) {
    for (int64_t i = 0; steps >= 3 && i < steps; i++) {
        const double before = i > 0 ? fabs(places[i] - places[i - 1]) : 0;
        const double after = i + 1 < steps ? fabs(places[i + 2] - places[i + 1]) : 0;
        if (fabs(places[i + 1] - places[i]) > HOLE * fmax(before, after))
            return i;
    }
    return -1;
}

/* The three latitudes nearest to a pole, signed as if it were the northern one. A grid may lack the row at the pole.
 * One whose rows spread out polewards, as for equal areas, may leave a cap as large as its last band. */
static bool reaches_pole(double outer, double second, double third) {
    const double gap = 90 - outer;
    const double step = outer - second;
    if (outer > 0 && gap <= fmax(1.05 * step, 1))
        return true;
    const double height = sin(outer * M_PI / 180);
    return step > 1.05 * (second - third) && 1 - height <= 1.1 * (height - sin(second * M_PI / 180));
}

static void expect_poles(gp_graph *graph, const char *found, const double *degrees, int64_t rows) {
    const double rising = degrees[1] > degrees[0] ? 1 : -1;
    for (int end = 0; end < 2; end++) {
        const double *outer = end ? degrees + rows - 1 : degrees;
        const int64_t inwards = end ? -1 : 1;
        const double sign = end ? rising : -rising;
        const double third = rows > 2 ? sign * outer[2 * inwards] : -INFINITY;
        if (reaches_pole(sign * outer[0], sign * outer[inwards], third))
            continue;
        const bool are_radians =
            fmax(fabs(degrees[0]), fabs(degrees[rows - 1])) < 1.571 && degrees[0] * degrees[rows - 1] < -1;
        gp_fail(graph,
                "%s are not global: they end %g degrees from the %s pole. The field must cover the whole sphere; %s",
                found, 90 - sign * outer[0], sign > 0 ? "north" : "south",
                are_radians ? "if they are radians, multiply them by 180 / pi" : "pad it with rows of missing values");
    }
}

void expect_global_latitudes(gp_graph *graph, const double *degrees, int64_t rows) {
    const char *found = described(graph, "latitudes", degrees, rows);
    if (rows < 2)
        gp_fail(graph, "one latitude, %g degrees, is not global. The field must cover the whole sphere", degrees[0]);
    const double direction = degrees[rows - 1] != degrees[0] ? degrees[rows - 1] - degrees[0] : degrees[1] - degrees[0];
    for (int64_t row = 1; row < rows; row++)
        if ((degrees[row] - degrees[row - 1]) * direction <= 0)
            gp_fail(graph,
                    "%s are not monotonic: number %" PRId64
                    " is %g, after %g. Sort the rows, and drop any repeated one",
                    found, row, degrees[row], degrees[row - 1]);
    if (fmax(fabs(degrees[0]), fabs(degrees[rows - 1])) > 90 + coordinate_tolerance(180 / (double)rows))
        gp_fail(graph, "%s pass a pole. They must lie from -90 to 90; are they colatitudes, or longitudes?", found);
    expect_poles(graph, found, degrees, rows);
    const int64_t hole = find_hole(degrees, rows - 1);
    if (hole >= 0)
        gp_fail(graph, "%s are not global: none lies between %g and %g. Fill that with rows of missing values", found,
                degrees[hole], degrees[hole + 1]);
}

static void expect_whole_turn(gp_graph *graph, const char *found, const double *degrees, const Longitudes *l) {
    const int64_t last = l->columns - 1;
    double widest = 0;
    for (int64_t j = 0; j < last; j++)
        widest = fmax(widest, l->turns[j + 1] - l->turns[j]);
    const bool is_open = last > 0 && 360 - l->turns[last] > 1.5 * widest;
    const int64_t hole = is_open ? last : find_hole(l->turns, l->columns);
    if (hole < 0)
        return;
    const bool are_radians = is_open && l->turns[last] > 5 && l->turns[last] < 6.284;
    gp_fail(graph, "%s do not go round the sphere, so are not global: none lies in the %g degrees after %g. %s", found,
            l->turns[hole + 1] - l->turns[hole], degrees[hole],
            are_radians ? "If they are radians, multiply them by 180 / pi"
                        : "Fill that with columns of missing values");
}

Longitudes expect_global_longitudes(gp_graph *graph, const double *degrees, int64_t stored) {
    const char *found = described(graph, "longitudes", degrees, stored);
    const double tolerance = coordinate_tolerance(360 / (double)stored);
    const bool repeats = stored > 1 && fabs(remainder(degrees[stored - 1] - degrees[0], 360)) < tolerance;
    Longitudes l = {stored - repeats, false, gp_allocate(graph, (size_t)(stored + 1) * sizeof(double))};
    int64_t falling = 0;
    for (int64_t j = 1; j < l.columns; j++)
        falling += remainder(degrees[j] - degrees[j - 1], 360) < 0;
    l.westwards = l.columns > 2 && 2 * falling >= l.columns;
    for (int64_t j = 1; j < l.columns; j++) {
        const double change = remainder(degrees[j] - degrees[j - 1], 360);
        const double step = l.columns == 2 && change < 0 ? change + 360 : l.westwards ? -change : change;
        if (step <= 0)
            gp_fail(graph,
                    "%s are not monotonic: number %" PRId64
                    " is %g, after %g. Sort the columns, and drop any repeated one",
                    found, j, degrees[j], degrees[j - 1]);
        l.turns[j] = l.turns[j - 1] + step;
        if (l.turns[j] > 360 - fmin(tolerance, step / 2))
            gp_fail(graph, "%s go round the sphere more than once; keep the first %" PRId64 " columns", found, j);
    }
    l.turns[l.columns] = 360;
    expect_whole_turn(graph, found, degrees, &l);
    return l;
}
