/* The recipes, scripts and kernel preludes that are compiled into the program, by their paths in the source tree. */
#ifndef CORE_SHIPPED_H
#define CORE_SHIPPED_H

#include "core/diagnostics.h"

extern const Source SHIPPED_FILES[]; /* sorted by name; ends with {0} */

const Source *shipped_file(const char *path); /* or NULL */
/* The bare names of the files directly in `folder` (such as "lua/"), without their extensions; ends with NULL. */
const char *const *shipped_names(Arena *arena, const char *folder);

#endif
