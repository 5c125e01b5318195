/* Reads the rows that a loop's batches pick from files, ahead of their use.
 *
 * Steps are read a load at a time. While the device works through one load, a thread reads the next into pinned
 * memory, from where a second queue sends it. Rows stay packed, in a pool, until their step unpacks them. */
#ifndef GRAPH_PREFETCH_H
#define GRAPH_PREFETCH_H

#include "graph/batches.h"
#include "graph/session.h"

typedef struct Prefetch Prefetch;

/* Inside graph_try. Serves the picks by `item` that `roots` need, and adds their slots to `stand_ins`; NULL if there
 * are none. It may coarsen the shuffle of `batches` to suit a file's chunks. */
Prefetch *prefetch_create(Arena *arena, Session *session, Batches *batches, int64_t steps, const Values *roots,
                          Table *stand_ins);
bool prefetch_advance(Prefetch *prefetch,
                      int64_t step); /* steps come in order, from 0; false after reporting an error */

#endif
