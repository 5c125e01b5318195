/* A file's latitudes and longitudes, in degrees: whether they are those of a global field. */
#ifndef OPS_SPHERE_COORDINATES_H
#define OPS_SPHERE_COORDINATES_H

#include "sphere/grid.h"

/* The first three of an op that takes a field as a file stores it. */
#define STORED_FIELD_PARAMETERS                                                                                        \
    {"x", "[..., latitudes, longitudes]; NaN is missing", DIFFERENTIABLE_FLOATS},                                      \
        {"lat", "in degrees north, in either order", .constant = true}, {                                              \
        "lon", "in degrees east, from any first one", .constant = true                                                 \
    }

/* How far rounding may have moved a coordinate of this spacing. */
double coordinate_tolerance(double spacing);

/* They must rise or fall throughout, and reach both poles. */
void expect_global_latitudes(gp_graph *graph, const double *degrees, int64_t rows);

typedef struct {
    int64_t columns; /* without a last one that repeats the first */
    bool westwards;
    double *turns; /* [columns + 1]: how far each lies from the first, in that direction; the last is 360 */
} Longitudes;

/* They must go once round the sphere, in one direction. They may jump by 360 anywhere. */
Longitudes expect_global_longitudes(gp_graph *graph, const double *degrees, int64_t stored);

#endif
