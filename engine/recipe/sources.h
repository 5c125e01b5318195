/* The recipes, scripts and params files of one job. Each is read once, so every pass sees the same text and the
 * result can record it. A rerun takes them all from that record. */
#ifndef RECIPE_SOURCES_H
#define RECIPE_SOURCES_H

#include "core/diagnostics.h"

typedef struct {
    const char *key; /* its path; "shipped:lua/adam.lua" for one that is compiled in */
    const Source *source;
} NamedSource;

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    Table by_key;
    VECTOR(NamedSource) all;
    Table replaced; /* by key: what stands for a shipped file */
    bool recorded;  /* they came from a result, and no other file is read */
} Sources;

Sources *sources_create(Arena *arena, Diagnostics *diagnostics);
void sources_provide(Sources *sources, const char *path, const char *text); /* in place of that file */
void sources_restore(Sources *sources, const char *key, const char *text);
void sources_replace_shipped(Sources *sources, const char *key, const char *text); /* ignores any other key */

bool sources_has(const Sources *sources, const char *path);
const Source *sources_load(Sources *sources, const char *path, const char *what,
                           Location named_at);                     /* as source_load */
const Source *sources_shipped(Sources *sources, const char *name); /* or NULL */

#endif
