/* A model's restraints while they are being listed. */
#ifndef OPS_XTAL_RESTRAINT_TABLES_H
#define OPS_XTAL_RESTRAINT_TABLES_H

#include "formats/crystal_file.h"
#include "xtal/geometry.h"

typedef struct {
    Growing atoms[CONTACT], parameters[CONTACT]; /* by RestraintKind: int32_t, and double */
    Growing plane_offsets;
} Tables;

/* Bonds the atoms that have no bond yet to those close by, and holds the geometry about these bonds as it is.
 * Returns how many atoms that took in, and sets `*example` to one of them. */
int64_t restrain_to_start(gp_graph *graph, const Model *model, bool within_residues, Tables *tables, int64_t *example);

#endif
