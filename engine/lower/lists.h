/* A list's items are values of their own, which do not lead back to the tensor that the list makes. A derivative by the
 * list would miss all that reads an item, so in a recipe that takes derivatives the items are cut from that tensor. */
#ifndef LOWER_LISTS_H
#define LOWER_LISTS_H

#include "lower/lowering.h"

bool list_may_be_differentiated(const Lowering *lowering, const Term *term); /* false for any other kind of term */
/* The same list, with `whole` as its tensor and the rows of that as its items. */
Term list_cut_from(Arena *arena, const Term *list, gp_value *whole);

#endif
