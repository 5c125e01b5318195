/* A model's restraints while they are being listed. */
#ifndef OPS_XTAL_RESTRAINT_TABLES_H
#define OPS_XTAL_RESTRAINT_TABLES_H

#include "formats/crystal_file.h"
#include "xtal/geometry.h"
#include "xtal/neighbours.h"

typedef struct {
    TableBuilder atoms[CONTACT], parameters[CONTACT]; /* by RestraintKind: int32_t, and double */
    TableBuilder plane_offsets;
} Tables;

void visit_model(gp_graph *graph, const AtomicModel *model, double radius,
                 void (*visit)(void *context, const Neighbours *), void *context);
/* Bonds the atoms that have no bond yet to those close by, and holds the geometry about these bonds as it is.
 * Unless `takes_all`, only hydrogens. */
void restrain_to_start(gp_graph *graph, const AtomicModel *model, bool takes_all, Tables *tables);

#endif
