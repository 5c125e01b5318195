/* Names a node by what it computes, so that another process can recognise it: ids depend on the order of building. */
#ifndef IR_SIGNATURE_H
#define IR_SIGNATURE_H

#include "ir/graph.h"

/* It takes a slot by its place, not by what that holds. */
uint64_t node_signature(Arena *arena, const Node *node);

#endif
