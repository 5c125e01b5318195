/* collect: a loop over batches as one node of the graph. Its body is the part of x that depends on `item`; the other
 * values that the body uses are the node's inputs, so they are computed once, outside the loop. */
#ifndef IR_COLLECT_H
#define IR_COLLECT_H

#include "ir/batches.h"

typedef enum { COLLECT_SUM = GP_SUM, COLLECT_MIN = GP_MIN, COLLECT_MAX = GP_MAX, COLLECT_CONCATENATE } Joining;

/* The detail of a collect node. */
typedef struct {
    Batches batches;
    gp_value *bodies[BATCH_KINDS];
    gp_value *captured[]; /* what each input stands for in the bodies; they differ only under at_start */
} CollectLoop;

/* `bodies` holds x as it is for each kind of batch that there is. */
gp_value *graph_collect(const Batches *batches, gp_value *const *bodies, Joining joining);
Values collect_body(Arena *arena, const Node *node); /* the values that a full batch computes */
int64_t collect_batch_count(const Node *node);
int64_t collect_batch_bytes(const Node *node, int64_t batch); /* of what it adds to the result */

#endif
