/* The plans and memory of a collect node's loop. Ranks take its batches in turn, a round at a time. */
#ifndef EXEC_BATCH_LOOP_H
#define EXEC_BATCH_LOOP_H

#include "exec/partial_results.h"
#include "ir/collect.h"

typedef struct Collection Collection;

/* With a journal it is shared among the ranks, and can be checkpointed. NULL after reporting an error. */
Collection *collection_create(Arena *arena, Session *session, const Node *node, Journal *journal);
/* `arguments` point to the node's inputs, then its output. False if the run must end. */
bool collection_run(Collection *collection, const Scalar *arguments);

/* The same in parts, for a concatenation that is never whole. */
void collection_bind(Collection *collection, const Scalar *inputs);
/* A batch's result on the host, or NULL. Batches come in order from any first, and the device works ahead. */
const void *collection_fetch(Collection *collection, int64_t batch);
bool collection_report_notices(const Collection *collection, gp_severity least); /* of the batches run so far */

#endif
