/* Variables: their memory, their first values, their bounds, and assignments to them. */
#ifndef LOWER_VARIABLES_H
#define LOWER_VARIABLES_H

#include "lower/lowering.h"
#include "lower/records.h"

typedef struct {
    Variable *variable;
    gp_value *value; /* within its bounds */
} Assignment;

typedef VECTOR(Assignment) Assignments;

/* Frees its memory. If it is needed again, it is defined again. */
void variable_release(Lowering *lowering, const Definition *definition);

/* These are called inside graph_try. */
void variable_define(Lowering *lowering, const Definition *definition,
                     Term *term);                                  /* `term` must not move afterwards */
Variable *variable_of(const Lowering *lowering, const Term *term); /* or NULL */
Leaves variables_named(Lowering *lowering, const char *name);
/* From a checkpoint's tensor on the host. False if that does not fit. */
bool variable_restore(Lowering *lowering, Variable *variable, const gp_type *type, const void *data);
/* Lets it change between the runs of a plan, until the stage ends. False after reporting an error. */
bool variable_make_live(Lowering *lowering, Arena *stage, Variable *variable);
/* Of a stage's `assign`. Only a one-off may change a variable's shape. */
Assignments assignments_lower(Lowering *lowering, Arena *arena, const Stage *stage, int64_t steps);
void assignments_run(Lowering *lowering, const Assignments *assignments);

#endif
