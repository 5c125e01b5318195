/* Keeps other runs out of a directory. The system drops the lock when its process ends, however that happens.
 * A file system without locks gets a lease instead. */
#ifndef STORE_LOCK_H
#define STORE_LOCK_H

#include "core/text.h"

typedef struct Lock Lock;

/* Held until the arena goes. NULL, with the cause in errno: EAGAIN if another process holds it and `waits` is false. */
Lock *lock_take(Arena *arena, const char *directory, bool waits);
bool lock_is_held(Arena *arena, const char *directory); /* by another run */

#endif
