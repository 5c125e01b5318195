/* collect: a loop over batches as one node of the graph. Its body is the part of x that depends on `item`; the other
 * values that the body uses are the node's inputs, so they are computed once, outside the loop. */
#ifndef GRAPH_COLLECT_H
#define GRAPH_COLLECT_H

#include "graph/batches.h"
#include "graph/session.h"

typedef enum { COLLECT_SUM = GP_SUM, COLLECT_MIN = GP_MIN, COLLECT_MAX = GP_MAX, COLLECT_CONCATENATE } Joining;

/* `bodies` holds x as it is for each kind of batch that there is. */
gp_value *graph_collect(const Batches *batches, gp_value *const *bodies, Joining joining);
Values collect_body(Arena *arena, const Node *node); /* the values that a full batch computes */
int64_t collect_batch_count(const Node *node);

/* The plans and memory of a collect node's loop. */
typedef struct Collection Collection;

Collection *collection_create(Arena *arena, Session *session, const Node *node); /* NULL after reporting an error */
/* `arguments` point to the node's inputs, then its output. */
bool collection_run(Collection *collection, const Scalar *arguments);

/* The same in parts, for a concatenation that is never whole. Batches are run in order. */
void collection_bind(Collection *collection, const Scalar *inputs);
bool collection_run_batch(Collection *collection, int64_t batch);
const void *collection_result(const Collection *collection, int64_t batch, int64_t *bytes); /* of the last one run */
int64_t collection_batch_room(const Collection *collection);                                /* the most bytes */
bool collection_report_notices(const Collection *collection);

#endif
