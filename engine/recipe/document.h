/* A YAML document as a tree of untyped text that remembers where each node came from. */
#ifndef RECIPE_DOCUMENT_H
#define RECIPE_DOCUMENT_H

#include "core/diagnostics.h"

typedef enum { DOC_SCALAR, DOC_LIST, DOC_MAP } DocKind;

typedef struct Doc {
    DocKind kind;
    Location where;
    const char *text; /* of a scalar */
    bool plain;       /* written without quotes */
    int count;
    const struct Doc **items, **keys; /* keys are distinct scalars; merge keys are already merged */
    int weight, height;               /* with aliases expanded */
} Doc;

const Doc *document_parse(Arena *arena, Diagnostics *diagnostics, const Source *source); /* NULL after reporting why */

bool doc_is_null(const Doc *doc);                   /* absent, empty, ~ or null */
const char *doc_text(Arena *arena, const Doc *doc); /* of a scalar or a list */
const Doc *doc_get(const Doc *map, const char *key);
/* Where each byte of a scalar's text, and its end, stands in the file, whatever quoting and folding did to it. */
int *doc_offsets(Arena *arena, const Doc *scalar);

#endif
