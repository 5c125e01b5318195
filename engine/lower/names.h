/* Resolves the names of values and of what is called. It needs only the scopes' names, so it serves checking too. */
#ifndef LOWER_NAMES_H
#define LOWER_NAMES_H

#include "lower/lowering.h"

/* A name's definition, and the fields that follow it in a dotted name. */
typedef struct {
    const Definition *definition; /* NULL for a built-in name, or a repeat's counter */
    int levels_up;
    const char *fields; /* or NULL */
} Resolved;

/* What a call names: one of these, or a form such as collect if both are NULL. */
typedef struct {
    const gp_op *op;
    const Block *block;
} Callee;

bool name_lookup(const Scope *scope, const char *name, Resolved *resolved);
bool name_is_counter(const Model *model, const char *name);            /* of any repeat */
bool name_is_shipped(const Model *model, const char *name);            /* as a block, or a form such as collect */
const gp_parameter *name_parameter(const gp_op *op, const char *name); /* or NULL */

/* Inside graph_try. They raise where there is no such thing. */
Resolved name_resolve(Model *model, const Scope *scope, const char *name);
Callee name_callee(Model *model, const Scope *scope, const char *name);
Callee name_callee_of(Model *model, const Scope *scope, const Expr *call); /* solve is a form if it is given a block */
int name_block_argument(Model *model, const Block *block, const char *name);
/* The text of a setting that was written as a bare word, or NULL if it is an expression. */
const char *name_bare_word(Model *model, const Scope *scope, const gp_parameter *setting, const Expr *value);

#endif
