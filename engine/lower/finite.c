#include "lower/finite.h"

gp_value *is_not_finite(gp_value *x) {
    if (gp_size(&x->type) == 0 || !gp_is_inexact(x->type.dtype))
        return gp_full(gp_owner(x), &(gp_type){GP_BOOL}, 0);
    return gp_reduce(GP_MAX, gp_unary(GP_NOT, gp_unary(GP_ISFINITE, x)), GP_ALL_AXES, false);
}

bool is_finite_now(Session *session, gp_value *x) {
    if (session_is_dry(session))
        return true;
    const char *label = session->graph->label;
    session->graph->label = "finite check";
    const void *bad;
    const Outcome outcome = session_fetch(session, is_not_finite(x), &bad);
    session->graph->label = label;
    if (outcome != BUILT)
        graph_escape(session->graph, outcome);
    return !*(const uint8_t *)bad;
}
