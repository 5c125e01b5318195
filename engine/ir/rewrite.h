/* Rewrite rules. A rule runs as the last call of its chain is built, so the choice depends on the chain alone:
 * logging or saving an intermediate computes that too, but changes no bit of the result. */
#ifndef IR_REWRITE_H
#define IR_REWRITE_H

#include "ir/graph.h"

Node *call_rewritten(Node *last); /* what its op's rule makes of it, or itself */
/* A rewritten call, or an expansion with no gradient of its own: it is differentiated through what it made. */
bool node_is_transparent(const Node *node);

#endif
