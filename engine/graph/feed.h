/* Gives the plans of a loop their batches. The device works out `item` from a counter of steps, so a step takes no
 * launch more than one without batches, and the host never waits for it. */
#ifndef GRAPH_FEED_H
#define GRAPH_FEED_H

#include "graph/batches.h"
#include "graph/session.h"

typedef struct Feed Feed;

/* Inside graph_try. `counter` is a live int64 slot that the caller keeps equal to the step. What plans must compute
 * in place of `item` is added to `stand_ins`, and so is what `roots` read from files; see prefetch_create. */
Feed *feed_create(Arena *arena, Session *session, Batches *batches, gp_value *counter, int64_t steps,
                  const Values *roots, Table *stand_ins);
bool feed_advance(Feed *feed, int64_t step); /* before the step's plans run */

/* Makes `item` a fixed value, that of this step, until the session is next told otherwise. Inside graph_try. */
void feed_hold(Arena *arena, Session *session, const Batches *batches, int64_t step);

#endif
