/* Lowering what has to do with batches: a stage's length and order, `item`, and collect.
 *
 * A definition that uses `item` is lowered afresh for each kind of batch; any other only once. */
#ifndef LOWER_BATCHING_H
#define LOWER_BATCHING_H

#include "ir/batches.h"
#include "lower/scope.h"

/* Inside graph_try. Gives `steps`, `epoch` and `item` their meanings for a stage, and returns its length. The items of
 * `batches` are NULL if the stage has none. */
int64_t batching_begin_stage(Lowering *lowering, const Stage *stage, Batches *batches);
void batching_choose(Lowering *lowering, const Batches *batches, BatchKind kind); /* for what is lowered next */
/* Checks that it is a constant vector of integers, and gives it as int64. `what` names it in messages. */
gp_value *batching_indices(Graph *graph, const Term *term, const char *what);
Term batching_item(Lowering *lowering);
Term evaluate_collect(Frame *frame, const Expr *call);

#endif
