/* Gives the plans of a loop their batches. The device works out `item` from a counter of steps, so a step takes no
 * launch more than one without batches, and the host never waits for it. */
#ifndef EXEC_FEED_H
#define EXEC_FEED_H

#include "comm/ranks.h"
#include "exec/session.h"
#include "ir/batches.h"

typedef struct Feed Feed;

/* Inside graph_try. `counter` is a live int64 slot that the caller keeps equal to the step. What plans must compute
 * in place of `item` is added to `substitutions`, and so is what `roots` read from files; see prefetch_create. */
Feed *feed_create(Arena *arena, Session *session, Batches *batches, const Ranks *ranks, gp_value *counter,
                  int64_t steps, const Values *roots, Table *substitutions);
/* Steps come in order, from any first one. These two return false after reporting an error. */
bool feed_advance(Feed *feed, int64_t step);
bool feed_select(Feed *feed, int64_t step, int64_t shard); /* one of this rank's, before its plans run */
void feed_rewind(Feed *feed);                              /* the next step is a first one again */

/* Makes `item` a fixed value, that of this shard, until the session is next told otherwise. Inside graph_try. */
void feed_hold(Arena *arena, Session *session, const Batches *batches, int64_t step, Shard shard);

#endif
