/* Values that are not computed from others, and values that only stand for another. */
#ifndef IR_LEAVES_H
#define IR_LEAVES_H

#include "ir/graph.h"

gp_value *graph_slot(Graph *graph, SlotKind kind, int index, const gp_type *type, bool weak);
gp_value *graph_slot_as(Graph *graph, Slot slot, const gp_type *type, bool weak);
gp_value *graph_read(Graph *graph, const Readable *source);
gp_value *graph_identity(gp_value *x, IdentityKind kind, const char *name);
/* An identity that no value up to the id `newest` depends on. `number` tells apart several that are made at once. */
gp_value *graph_distinct(gp_value *x, int newest, int number);
gp_value *graph_literal(Graph *graph, const gp_type *type, const void *data, bool weak);
const void *literal_data(const gp_value *value); /* NULL unless it is really a literal */

#endif
