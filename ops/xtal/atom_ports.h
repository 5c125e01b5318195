/* The ports that describe a batch of atomic models, which splat and direct_sum begin with. */
#ifndef OPS_XTAL_ATOM_PORTS_H
#define OPS_XTAL_ATOM_PORTS_H

#include "xtal/arguments.h"

enum { ATOM_XYZ, ATOM_B, ATOM_U, ATOM_OCC, ATOM_FF_A, ATOM_FF_B, ATOM_OFFSETS, ATOM_PORT_COUNT };

#define ATOM_PORTS                                                                                                     \
    {"xyz", "[N, 3], in angstroms. For a batch, it and b, u and occ may have a leading M", .accepts = GP_FLOATS,       \
     .differentiable = true},                                                                                          \
        {"b", "[N], in square angstroms", DIFFERENTIABLE_FLOATS},                                                      \
        {"u", "[N, 6]: Cartesian U11, U22, U33, U12, U13, U23, to which b adds", .optional = true,                     \
         DIFFERENTIABLE_FLOATS},                                                                                       \
        {"occ", "[N]", DIFFERENTIABLE_FLOATS}, {"ff_a", "[N, 5], as from form_factors", .accepts = GP_FLOATS},         \
        {"ff_b", "[N, 5]", .accepts = GP_FLOATS}, OFFSETS_PORT

/* Those of their tangents end with the directions. */
#define ATOM_DIRECTION_PORTS                                                                                           \
    OPTIONAL_FLOATS("d_xyz"), OPTIONAL_FLOATS("d_b"), OPTIONAL_FLOATS("d_u"), OPTIONAL_FLOATS("d_occ"),                \
        OPTIONAL_FLOATS("second_xyz"), OPTIONAL_FLOATS("second_b"), OPTIONAL_FLOATS("second_u"),                       \
        OPTIONAL_FLOATS("second_occ")
enum { ATOM_DIRECTIONS = 4 }; /* ports, of each order */

#define EXAMPLE_ATOMS                                                                                                  \
    "xyz=uniform(-9, 9, [3, 3]), b=uniform(30, 50, [3]), u=uniform(-0.05, 0.05, [3, 6]), occ=uniform(size=[3]), "      \
    "ff_a=form_factors([6, 7, 16]).ff_a, ff_b=form_factors([6, 7, 16]).ff_b"

/* Checks them, and returns the output's type: a leading M for a batch, then `shape`. */
gp_type atom_ports_check(const gp_call *call, int rank, const int64_t *shape);
Atoms atom_ports_sizes(const gp_call *call);
Atoms atom_ports_data(const gp_call *call);                         /* while running */
AtomParameters atom_ports_parameters(const gp_call *call, int xyz); /* likewise: that port and the next three */

#endif
