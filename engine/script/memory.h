/* Lua's allocator, which enforces the memory limit. Every operation on a tensor makes a small object that dies at
 * the next flush, so a few thousand freed blocks are kept for reuse: malloc would cost more than the operation. */
#ifndef SCRIPT_MEMORY_H
#define SCRIPT_MEMORY_H

#include "script/script.h"

void *script_reallocate(void *context, void *block, size_t old_size, size_t size);
void script_release_spares(Script *script);

#endif
