/* Schedules an op's own `backward` kernel. */
#ifndef AUTODIFF_BACKWARD_H
#define AUTODIFF_BACKWARD_H

#include "ir/graph.h"

/* Puts zeros for those that are missing, of the outputs that have gradients and are not hidden. Returns the list. */
gp_value **backward_fill_cotangents(const Node *call, gp_value **cotangents);
/* Fills `gradients` where they are `wanted`, by input. Each is added to its entry of `sums`, which may be NULL. */
void backward_schedule(const Node *call, gp_value *const *cotangents, const bool *wanted, gp_value *const *sums,
                       gp_value **gradients);

#endif
