/* Records: an op's outputs, a file's fields, an HDF5 group, or the names that share a dotted prefix. */
#ifndef LOWER_RECORDS_H
#define LOWER_RECORDS_H

#include "ir/term.h"

typedef struct {
    const char *path; /* the members' names from the root, each with a separator before it */
    Term *term;
} Leaf;

typedef VECTOR(Leaf) Leaves;

Term term_field(Graph *graph, const Term *record, const char *name);
Term term_expanded(Graph *graph, Arena *arena, const Term *term); /* a deep copy, with groups listed as records */
Leaves term_leaves(Arena *arena, Term *expanded, char separator);
const char *term_shapes(Arena *arena, const Term *term);

#endif
