/* What the parts of lowering share: turning expressions into graph values. All of it runs inside graph_try. */
#ifndef LOWER_LOWER_H
#define LOWER_LOWER_H

#include "lower/lowering.h"

/* The lowering of one named expression. */
typedef struct {
    Run *run;
    Scope *scope;
    const char *label;
    uint64_t random_key, draws; /* each random op or block that it calls takes the next stream */
} Frame;

/* A name's definition, and the fields that follow it in a dotted name. */
typedef struct {
    const Definition *definition; /* NULL for a built-in name */
    int levels_up;
    const char *fields; /* or NULL */
} Resolved;

/* What a call names: one of these, or a form such as collect if both are NULL. */
typedef struct {
    const gp_op *op;
    const Block *block;
} Callee;

/* A call that lowering makes itself, from the arguments as they are written. */
typedef struct {
    const char *name;
    Term (*evaluate)(Frame *frame, const Expr *call);
    const char *usage, *help;
} Form;

extern const Form FORMS[];                /* ends with {0} */
const Form *form_named(const char *name); /* or NULL */

/* These need only the scopes' names, so the name check uses them too. They raise where there is no such thing. */
bool name_lookup(const Scope *scope, const char *name, Resolved *resolved);
Resolved name_resolve(Job *job, const Scope *scope, const char *name);
Callee name_callee(Job *job, const Scope *scope, const char *name);
int name_block_argument(Job *job, const Block *block, const char *name);
/* The text of a setting that was written as a bare word, or NULL if it is an expression. */
const char *name_bare_word(Job *job, const Scope *scope, const gp_parameter *setting, const Expr *value);
const gp_parameter *name_parameter(const gp_op *op, const char *name); /* or NULL */

/* scope.c */
Frame frame_for(Run *run, Scope *scope, const char *name);
Term lower_in_frame(Frame *frame, const Expr *expr); /* after lowering what it needs, without deep recursion */
Term definition_term(Run *run, Scope *scope, const Definition *definition);
Term term_named(Run *run, Term term, const char *label);
void point_at(const Frame *frame, Location where);

/* lower.c and calls.c */
Term evaluate(Frame *frame, const Expr *expr);
Term evaluate_name(Frame *frame, const char *name);
Term evaluate_call(Frame *frame, const Expr *call);
Term apply_op(Frame *frame, const gp_op *op, const Argument *arguments, int count);
bool evaluate_condition(Frame *frame, const Expr *conditional);
/* The expressions of a built-in form, in the order of `names`. Those after the first `required` may be NULL. */
void match_form(Frame *frame, const Expr *call, const char *const *names, int required, const Expr **parts);

/* forms.c */
Term evaluate_field(Frame *frame, const Expr *call);
Term evaluate_len(Frame *frame, const Expr *call);
Term evaluate_assume(Frame *frame, const Expr *call);
Term evaluate_note(Frame *frame, const Expr *call);

/* batching.c */
Term batching_item(Run *run);
Term evaluate_collect(Frame *frame, const Expr *call);

#endif
