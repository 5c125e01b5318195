/* Reads the rows that a loop's batches pick from files, ahead of their use.
 *
 * Steps are read a load at a time. While the device works through one load, a thread reads the next into pinned
 * memory, from where a second queue sends it. Rows stay packed, in a pool, until their step unpacks them. */
#ifndef EXEC_PREFETCH_H
#define EXEC_PREFETCH_H

#include "comm/ranks.h"
#include "exec/session.h"
#include "ir/batches.h"

typedef struct Prefetch Prefetch;

/* Inside graph_try. Serves the picks by `item` that `roots` need, and adds their slots to `substitutions`; NULL if
 * there are none. It may coarsen the shuffle of `batches` to suit a file's chunks. */
Prefetch *prefetch_create(Arena *arena, Session *session, Batches *batches, const Ranks *ranks, int64_t steps,
                          const Values *roots, Table *substitutions);
/* As feed_advance, feed_select and feed_rewind. */
bool prefetch_advance(Prefetch *prefetch, int64_t step);
bool prefetch_unpack(Prefetch *prefetch, int64_t step, Shard shard);
void prefetch_rewind(Prefetch *prefetch);

#endif
