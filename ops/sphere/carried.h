/* A field carries its grid from the op that made it to those that take it, through whatever keeps its rows. A grid
 * that was only assumed is UNKNOWN_GRID, and is not carried. */
#ifndef OPS_SPHERE_CARRIED_H
#define OPS_SPHERE_CARRIED_H

#include "sphere/grid.h"

/* These equal their values. */
gp_value *field_on_grid(gp_value *field, GridKind kind);
gp_value *coefficients_from_grid(gp_value *coefficients, GridKind kind);

GridKind named_grid(const gp_call *call, int setting);

/* The grid that the setting names, or else the one that the field carries; they must agree. `other` is NULL, or a
 * second field on the same grid. Here and below, a caller's array whose grid is unknown is refused. */
GridKind grid_of_field(const gp_call *call, int setting, gp_value *field, gp_value *other);

/* The grid that the setting names, or else the one that the coefficients came from. */
GridKind grid_of_coefficients(const gp_call *call, int setting, gp_value *coefficients);

typedef struct {
    GridKind in, out;
} LayerGrids;

/* `setting` is the place of grid_in, which grid_out follows. Any of the fields may be NULL. */
LayerGrids grids_of_layer(const gp_call *call, int setting, gp_value *input, gp_value *other_input,
                          gp_value *like_result);

#endif
