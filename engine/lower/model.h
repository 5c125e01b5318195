/* A recipe with all that it takes to make a graph of it. Every pass and every point of a sweep shares the one model. */
#ifndef LOWER_MODEL_H
#define LOWER_MODEL_H

#include "input/input_log.h"
#include "recipe/recipe.h"

typedef struct {
    const Namespace *names; /* the recipe's, or a block's */
    const Expr *expr;
} ScopedExpr;

typedef struct {
    Arena *arena;
    Diagnostics *diagnostics;
    Sources *sources;
    const Recipe *library; /* the shipped blocks */
    const Recipe *recipe;
    Graph *graph;
    InputLog *inputs;
    uint64_t seed; /* of the point in hand */

    bool double_variables;             /* for gradcheck: variables are float64, whatever they declare */
    bool real_pass_follows;            /* so the dry pass leaves all work on data to it */
    const Table *recorded_environment; /* of a rerun: it stands for the process's. Otherwise NULL */

    /* What checking and lowering have found. */
    bool uses_at_start;     /* so a stage must keep a copy of its variables */
    bool differentiates;    /* it calls grad, vjp or jvp */
    Table bare_words;       /* that settings were given as text, and that might have been meant as names */
    Table differentiating;  /* by block: what uses_derivative has found */
    Table used_environment; /* the definitions of the params that took their values from environment variables */

    VECTOR(ScopedExpr) expressions; /* all of the recipe's, and all their parts */
} Model;

#endif
