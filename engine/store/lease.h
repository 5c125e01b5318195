/* Stands in for a lock where the file system has none, as Lustre may not. The holder creates a file, and touches it
 * every second. One that has long been untouched was left by a killed process, and is taken over. */
#ifndef STORE_LEASE_H
#define STORE_LEASE_H

#include "core/text.h"

/* Held until the arena goes. False, with the cause in errno: EAGAIN if another holds it and `waits` is false. */
bool lease_take(Arena *arena, const char *path, bool waits);

#endif
