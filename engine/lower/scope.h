/* Lowers each definition once, after those that it needs. The order comes from an explicit stack, so a chain of
 * any length is safe, and a definition that fails does not hide the mistakes in the others. */
#ifndef LOWER_SCOPE_H
#define LOWER_SCOPE_H

#include "lower/lowering.h"

/* The lowering of one named expression. */
typedef struct {
    Lowering *lowering;
    Scope *scope;
    const char *label;
    uint64_t random_key;
    uint64_t draws; /* each random op or block that it calls takes the next stream */
} Frame;

/* These are called inside graph_try. */
Frame frame_for(Lowering *lowering, Scope *scope, const char *name);
Term lower_in_frame(Frame *frame, const Expr *expr); /* after lowering what it needs, without deep recursion */
Term definition_term(Lowering *lowering, Scope *scope, const Definition *definition);
void frame_locate_errors(const Frame *frame, Location where); /* unless the frame is a shipped block's */

#endif
