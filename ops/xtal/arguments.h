/* Checks of the ports and settings that the crystallographic ops have in common. They fail with a message. */
#ifndef OPS_XTAL_ARGUMENTS_H
#define OPS_XTAL_ARGUMENTS_H

#include "common/ports.h"
#include "xtal/atoms.h"
#include "xtal/symmetry.h"

enum { LONGEST_GRID = 1 << 14 };

#define CELL_HELP "a, b, c in angstroms, and alpha, beta, gamma in degrees"
#define CELL_SETTING                                                                                                   \
    { "cell", CELL_HELP, GP_REALS }
#define GRID_SETTING                                                                                                   \
    { "grid", "voxels along a, b and c", GP_INTEGERS, .min = 1, .max = LONGEST_GRID }
#define SEARCH_RADIUS_SETTING                                                                                          \
    { "radius", "in angstroms", GP_REAL, .preset = "4", .min = 1e-3, .max = 100 }
#define DENSITY_PORT                                                                                                   \
    { "density", "[nx, ny, nz] or [M, nx, ny, nz]", DIFFERENTIABLE_FLOATS }
#define SYMOPS_PORT                                                                                                    \
    {                                                                                                                  \
        "symops", "[S, 3, 4]: every operator, centring included, as R beside 24 t", .accepts = GP_INDICES,             \
                                                                                    .constant = true                   \
    }
#define HKL_PORT                                                                                                       \
    { "hkl", "[H, 3]: Miller indices", .accepts = GP_INDICES, .constant = true }
#define OFFSETS_PORT                                                                                                   \
    {                                                                                                                  \
        "offsets", "[M + 1]: member m has the atoms from offsets[m] up to offsets[m + 1]",                             \
            .optional = true, .accepts = GP_INDICES, .constant = true                                                  \
    }

/* For examples: the group P 21, and a cell for it. */
#define EXAMPLE_SYMOPS "symops=[[[1,0,0,0], [0,1,0,0], [0,0,1,0]], [[-1,0,0,0], [0,1,0,12], [0,0,-1,0]]]"
#define EXAMPLE_CELL "cell=[7, 8, 6, 90, 100, 90]"
#define EXAMPLE_HKL "hkl=[[1, 0, 2], [0, 2, 0], [-2, 1, -1], [1, -1, 0]]"

/* These return the number of operators, of reflections, and of members (1 if the port was omitted). */
int64_t expect_symops(const gp_call *call, int port);
int64_t expect_hkl(const gp_call *call, int port);
int64_t expect_offsets(const gp_call *call, int port, int64_t total);

void check_cell(gp_graph *graph, const double parameters[6]);
Cell expect_cell(const gp_call *call, int setting);
const int64_t *expect_grid(const gp_call *call, int setting);
const int64_t *expect_density(const gp_call *call, int port); /* returns its grid */

#endif
