/* Text files as people save them: UTF-8 or UTF-16, with or without a byte-order mark. */
#ifndef RECIPE_SOURCE_H
#define RECIPE_SOURCE_H

#include "core/diagnostics.h"

enum { LARGEST_SOURCE = 16 << 20 };

/* NULL after reporting why not. `what` is "recipe" or the like, and `named_at` is where it was asked for. */
const Source *source_load(Arena *arena, Diagnostics *diagnostics, const char *path, const char *what,
                          Location named_at);
const Source *source_of_text(Arena *arena, const char *name, const char *text);
/* Names a character that word processors put in and that looks like another; NULL for any other. */
const char *source_lookalike(const char *character);

#endif
