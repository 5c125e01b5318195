/* Forms: calls such as at_start(x) and assume(x, y), which lowering makes itself from the arguments as they are
 * written. */
#ifndef LOWER_FORMS_H
#define LOWER_FORMS_H

#include "lower/scope.h"

typedef struct {
    const char *name;
    Term (*evaluate)(Frame *frame, const Expr *call);
    const char *usage, *help;
} Form;

extern const Form FORMS[];                /* ends with {0} */
const Form *form_named(const char *name); /* or NULL */

/* The expressions of a form's call, in the order of `names`. Those after the first `required` may be NULL. */
void match_form(Frame *frame, const Expr *call, const char *const *names, int required, const Expr **parts);

#endif
