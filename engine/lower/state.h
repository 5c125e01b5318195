/* What a run carries from one stage to the next: its variables and its counters. Checkpoints save these. */
#ifndef LOWER_STATE_H
#define LOWER_STATE_H

#include "exec/session.h"
#include "ir/term.h"
#include "recipe/recipe.h"

/* One tensor. A variable that starts as a record makes one for each leaf. */
typedef struct {
    const char *name;
    Term *term;          /* where its definition keeps the slot */
    gp_value *slot;      /* its value now */
    gp_value *start;     /* its value when the stage began */
    gp_value *min, *max; /* constants, or NULL */
    Arena *memory;       /* owns `data` */
    void *data;          /* on the device */
    const Definition *definition;
    bool fixed_shape; /* it declares a shape, so no assignment may change that */
    bool is_released; /* by a split stage: it holds nothing, unless it is defined again */
} Variable;

typedef VECTOR(Variable *) Variables;

/* The counter of a repeat that is under way. */
typedef struct {
    const char *name;
    gp_value *slot;
} RoundCounter;

typedef struct {
    Session *session;
    Variables variables; /* in the order of first use; a slot's index is the place here */
    int reshapes;        /* how often an assignment has changed a variable's shape */

    gp_value *step;  /* the slot that `step` names */
    gp_value *steps; /* NULL before the first stage that takes steps */
    int64_t steps_per_epoch;
    int64_t step_now;       /* on the host */
    int64_t step_on_device; /* what `step_cell` holds */
    void *step_cell;
    int64_t stages_run; /* of those that take steps; it keys their random numbers */

    VECTOR(RoundCounter) counters; /* outermost first */
    bool repeats;                  /* some repeat that is under way has several rounds */
    const Definition *split;       /* the node whose parts are under way, or NULL */
    gp_value *part;                /* the slot that it then names */
} State;

State *state_create(Arena *arena, Session *session);
void state_upload_step(State *state);
/* Makes the variables and the step constants, at their present values, and forgets what was computed from them. */
void state_fix(State *state);

#endif
