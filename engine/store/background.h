/* When a checkpoint is written in the background, and what becomes of that write. There is one at a time, and the last
 * checkpoint stands until it is whole. On a rank that does not write, these do nothing. */
#ifndef STORE_BACKGROUND_H
#define STORE_BACKGROUND_H

#include "store/checkpoint.h"

/* The partial results' hook. It makes a snapshot ready shortly before one is due, and notices the end of a write. */
void background_look_ahead(void *checkpoints);
bool background_is_busy(const Checkpoints *checkpoints);
/* Whether the next checkpoint is large enough for a snapshot, and there is now one with room for it. */
bool background_make_ready(Checkpoints *checkpoints);
/* These end a write, or release an unused snapshot. They return NULL, or why the write has failed. */
const char *background_wait(Checkpoints *checkpoints);
const char *background_discard(Checkpoints *checkpoints);

#endif
