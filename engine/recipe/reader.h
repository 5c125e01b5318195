/* What the parts of the recipe reader share. Each check reports what it finds, and lets reading go on. */
#ifndef RECIPE_READER_H
#define RECIPE_READER_H

#include "recipe/keys.h"
#include "recipe/recipe.h"

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    Recipe *recipe;
    VECTOR(const Source *) including; /* the files being read, outermost first */
    VECTOR(const Source *) finished;  /* in the order in which their names were defined */
    Table stage_names, output_places;
    Sources *sources;
    bool library;
} Reader;

/* Whether `doc` is a mapping, or a list. A null one is empty: false, but no mistake. */
bool read_is_map(Reader *reader, const Doc *doc, const char *what);
bool read_is_list(Reader *reader, const Doc *doc, const char *what);
bool read_check_keys(Reader *reader, const Doc *map, const char *what, const Key *keys);
bool read_check_name(Reader *reader, const Doc *name, bool dotted);

/* These give NULL for a key that is absent or null. */
const Doc *read_scalar(Reader *reader, const Doc *map, const char *key);
const char *read_text(Reader *reader, const Doc *map, const char *key);
const Expr *read_expression(Reader *reader, const Doc *map, const char *key);
Bindings read_bindings(Reader *reader, const Doc *map, const Key *except); /* `except` may be NULL */

#define ONLY_KEY(name) ((const Key[]){{name}, {0}})

#endif
