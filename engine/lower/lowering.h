/* One pass's translation of a recipe into the graph. A name is lowered when it is first needed, and again in each
 * stage. `check` is a pass on the dry device, and `run` makes such a pass before the real one, so the two cannot
 * disagree. */
#ifndef LOWER_LOWERING_H
#define LOWER_LOWERING_H

#include "lower/params.h"
#include "lower/state.h"

/* What a definition has been lowered to. */
typedef struct {
    Term term;
    enum { WAITING, LOWERING, LOWERED } state;
    Outcome outcome;
    bool uses_item; /* so it is lowered again for each kind of batch */
} Lowered;

/* The names of the recipe, or of one call of a block. */
typedef struct Scope {
    const Namespace *names;
    Lowered *lowered; /* by definition */
    struct Scope *outer;
    const char *label; /* of the node that called this block */
    uint64_t random_key;
    int depth;
    int collecting; /* how many of its expressions' collects are being lowered */
    bool shipped;   /* its errors point at its caller */
} Scope;

typedef struct {
    Arena *arena;
    Model *model;
    Graph *graph;
    Session *session; /* computes the constants that shapes and conditions need */
    const SweepPoint *point;
    State *state;

    Scope root;
    Arena *terms;           /* of the nodes lowered since the stage began */
    Definitions under_way;  /* outermost first, to name a cycle */
    int64_t calls;          /* since the stage began, against the limit of nodes */
    int depth;              /* of expressions, against the limit of the C stack */
    const char *stage_name; /* NULL outside the stages */
    bool assigns_again;     /* the expression in hand is of an `assign` that runs more than once */
    gp_value *item;         /* NULL outside a batch */
    int64_t item_uses;      /* a count, by which a definition can tell that it has used `item` */

    const char *keyless_draw; /* the op of one in the node that is being lowered for such an assign */
    bool incomplete;          /* a dry pass met something that it would not compute */
    const char **shapes;      /* of the root's definitions, as first found; NULL unless they will be shown */
} Lowering;

Lowering *lowering_create(Arena *arena, Model *model, Session *session, const SweepPoint *point);
/* graph_try, with errors at `where`. It notes what a dry pass had to leave out. */
Outcome lowering_try(Lowering *lowering, Location where, void (*build)(void *context), void *context);
void lowering_begin_stage(Lowering *lowering); /* every variable is fixed, at its present value */
void lowering_forget_nodes(Lowering *lowering);

#endif
