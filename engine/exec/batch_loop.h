/* The plans and memory of a collect node's loop. Ranks take its batches in turn, a round at a time. */
#ifndef EXEC_BATCH_LOOP_H
#define EXEC_BATCH_LOOP_H

#include "exec/partial_results.h"
#include "exec/session.h"

typedef struct BatchLoop BatchLoop;

/* With `partials` it is shared among the ranks, and can be checkpointed. NULL after reporting an error. */
BatchLoop *batch_loop_create(Arena *arena, Session *session, const Node *node, PartialResults *partials);
/* `arguments` point to the node's inputs, then its output. False if the run must end. */
bool batch_loop_run(BatchLoop *batch_loop, const Scalar *arguments);

/* The same in parts, for a concatenation that is never whole. */
void batch_loop_bind(BatchLoop *batch_loop, const Scalar *inputs);
/* A batch's result on the host, or NULL. Batches come in order from any first, and the device works ahead. It
 * lasts until the next call; with one rank, until the one after that. */
const void *batch_loop_fetch(BatchLoop *batch_loop, int64_t batch);
bool batch_loop_report_notices(const BatchLoop *batch_loop, gp_severity least); /* of the batches run so far */

#endif
