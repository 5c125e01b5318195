/* The energy of each geometric restraint, and its slope at each of its atoms. Restraints of all kinds are numbered
 * through, as are their slots: one for each atom of each restraint. */
#ifndef KERNELS_GEOMETRY_H
#define KERNELS_GEOMETRY_H

#include "common/kernel.h"

typedef enum { BOND, ANGLE, TORSION, CHIRAL, PLANE, CONTACT, RESTRAINT_KINDS } RestraintKind;

GP_SHARED int restraint_parameters(int kind) {
    return kind == PLANE ? 1 : kind == TORSION || kind == CHIRAL ? 3 : 2;
}

typedef struct {
    int64_t first[RESTRAINT_KINDS + 1];      /* restraint of each kind */
    const int64_t *slot_starts;              /* [restraints + 1] */
    const void *parameters[RESTRAINT_KINDS]; /* [count, restraint_parameters] */
    const void *contact_xform;               /* [count, 3, 4], or NULL */
    const void *positions;                   /* [slots, 3] */
    void *energies, *slopes;                 /* [restraints], [slots, 3] */
    const void *direction;                   /* [slots, 3] */
} GeometryArgs;

DECLARE_KERNEL(geometry, GeometryArgs)
DECLARE_KERNEL(geometry_curvature,
               GeometryArgs) /* gives only the slopes' derivatives along the direction, as `slopes` */

#endif
