/* Latitude-longitude grids. Row 0 is northmost, and column j is at longitude 2 pi j / columns. */
#ifndef OPS_SPHERE_GRID_H
#define OPS_SPHERE_GRID_H

#include "common/ports.h"

/* Recipes see these numbers, as sphere_field's `grid`. */
typedef enum {
    EQUIANGULAR,
    LEGENDRE_GAUSS,
    LOBATTO,
    EQUIANGULAR_TRAPEZOIDAL,
    EQUIANGULAR_CENTRED,
    GRID_KINDS,
    UNKNOWN_GRID = GRID_KINDS
} GridKind;

static inline GridKind grid_or_default(GridKind kind) {
    return kind == UNKNOWN_GRID ? EQUIANGULAR : kind;
}

extern const char *const GRID_NAMES[];

enum { MOST_ROWS = 1 << 14, MOST_COLUMNS = 1 << 16 };

#define GRID_CHOICE(name, help, ...)                                                                                   \
    { name, help, GP_CHOICE, .choices = GRID_NAMES, .numbered = true, __VA_ARGS__ }
#define GRID_SETTING(name, help) GRID_CHOICE(name, help, .optional = true)
#define CUTOFF_SETTING                                                                                                 \
    {                                                                                                                  \
        "theta_cutoff",                                                                                                \
            "the radius of a neighbourhood, in radians; by default pi / (rows - 1) of the grid it is centred on",      \
            GP_REAL, .optional = true, .min = 1e-9, .max = 2 * M_PI                                                    \
    }

typedef struct {
    int64_t rows, columns;
    double *colatitudes; /* [rows], ascending */
    double *weights;     /* [rows]: of the quadrature in cos(colatitude), so they add up to 2 */
} Grid;

Grid grid_make(gp_graph *graph, GridKind kind, int64_t rows, int64_t columns);

typedef struct {
    int64_t rows, columns;
} Extent;

Extent extent_setting(const gp_call *call, int setting);

/* The last two axes of a port, which may have any before them. `axes` spells its shape. */
Extent expect_planes(const gp_call *call, int port, const char *axes);

/* A port that must be a field of this rank, whose last two axes are a grid. `axes` spells its shape. */
const int64_t *expect_field(const gp_call *call, int port, int rank, const char *axes);

#endif
