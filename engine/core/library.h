/* Libraries that are loaded at first use, so that the program starts quickly, and starts without them. */
#ifndef CORE_LIBRARY_H
#define CORE_LIBRARY_H

#include "core/arena.h"

/* For an X-macro list of functions: a struct of pointers to them, and the names to fill it from. */
#define LIBRARY_POINTER(function) __typeof__(function) *(function);
#define LIBRARY_QUOTE(function) #function,
#define LIBRARY_NAME(function) LIBRARY_QUOTE(function) /* after the header's own renaming macros */

/* Fills `pointers` with the functions in `names`, which ends with NULL. `fallback_directory` is tried after the
 * system's search path. Returns NULL, or why it failed. Libraries are never unloaded. */
const char *library_load(Arena *arena, const char *file, const char *fallback_directory, const char *const *names,
                         void *pointers);

#endif
