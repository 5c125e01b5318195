/* Tests for NaN and infinities. A variable may start with some, but one that has none must not get any. */
#ifndef LOWER_FINITE_H
#define LOWER_FINITE_H

#include "exec/session.h"

/* These are called inside graph_try. */
gp_value *is_not_finite(gp_value *x);              /* a bool scalar: anywhere in x */
bool is_finite_now(Session *session, gp_value *x); /* of a fixed value; true in a dry pass */

#endif
