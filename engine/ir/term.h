/* Terms: what an expression of a recipe evaluates to. A term is a tensor, a text, a list, a slice or a record. */
#ifndef IR_TERM_H
#define IR_TERM_H

#include "ir/graph.h"

typedef enum {
    TERM_NULL,
    TERM_TENSOR,
    TERM_TEXT,
    TERM_LIST,
    TERM_SLICE,
    TERM_ELLIPSIS,
    TERM_RECORD,
    TERM_GROUP
} TermKind;

typedef struct Term {
    TermKind kind;
    int count;          /* of items */
    gp_value *tensor;   /* a record of an op's outputs has one too: its first */
    const char *text;   /* for a group, its path */
    struct Term *items; /* of a list or a record; a slice has three */
    const char **names; /* of a record's items */
    gp_file *file;      /* of a group, and of a record that a file gave */
} Term;

static inline Term term_of(gp_value *tensor) {
    return (Term){tensor ? TERM_TENSOR : TERM_NULL, .tensor = tensor};
}

const char *term_description(const Term *term); /* "a text", "a record", ... */
/* A list becomes a tensor as in numpy.array. `what` names it in an error. */
gp_value *term_tensor(Graph *graph, const Term *term, const char *what);
int64_t term_integer(Graph *graph, const Term *term, const char *what);
double term_real(Graph *graph, const Term *term, const char *what);
bool term_flag(Graph *graph, const Term *term, const char *what);
const int64_t *term_integers(Graph *graph, const Term *term, const char *what, int *count);  /* interned */
const double *term_reals(Graph *graph, const Term *term, const char *what, int *count);      /* interned */
const char *const *term_texts(Graph *graph, const Term *term, const char *what, int *count); /* interned */
Term term_of_call(Arena *arena, const Node *call);

#endif
