/* The versions of the libraries that this build runs with, for provenance and for `gradpipe version`. */
#ifndef STORE_LIBRARIES_H
#define STORE_LIBRARIES_H

#include "core/arena.h"

const char *libraries_text(Arena *arena);

#endif
