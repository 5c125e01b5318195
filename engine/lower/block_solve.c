#include "lower/block_solve.h"

#include "core/type.h"
#include "ir/linear_solve.h"
#include "lower/calls.h"
#include "lower/forms.h"
#include "lower/lower.h"

enum { BLOCK, B, START, STEPS, TOLERANCE, PARTS };

/* Lowers the block on a placeholder of this type. */
static void lower_operator(const Frame *frame, const Expr *name, const gp_type *type, LinearSystem *system) {
    Graph *graph = frame->lowering->graph;
    Frame same = *frame; /* so that it draws the same random numbers whatever the type */
    system->placeholder = lambda_placeholder(graph, type);
    const Argument argument = {.term = term_of(system->placeholder)};
    const Term result = apply_named(&same, name->text, &argument, 1);
    system->result = term_tensor(graph, &result, "the block's result");
    if (!type_same_shape(&system->result->type, type))
        gp_fail(graph, "solve: block '%s' must give the shape of its argument, %s, not %s", name->text,
                gp_shape_text(system->placeholder), gp_shape_text(system->result));
}

static Term optional(Frame *frame, const Expr *expr) {
    return expr ? evaluate(frame, expr) : term_of(NULL);
}

static LinearSystem settings_of(Frame *frame, const Expr *const *parts) {
    Graph *graph = frame->lowering->graph;
    const Term steps = optional(frame, parts[STEPS]);
    const Term tolerance = optional(frame, parts[TOLERANCE]);
    const LinearSystem system = {.steps = steps.kind == TERM_NULL ? 20 : term_integer(graph, &steps, "'steps'"),
                                 .tolerance =
                                     tolerance.kind == TERM_NULL ? 1e-6 : term_real(graph, &tolerance, "'tolerance'"),
                                 .may_fall_short = steps.kind != TERM_NULL && tolerance.kind != TERM_NULL};
    if (system.steps < 1 || !(system.tolerance >= 0 && system.tolerance < 1))
        gp_fail(graph, "solve: 'steps' must be at least 1, and 'tolerance' at least 0 and below 1");
    return system;
}

static gp_value *in_type(gp_value *x, const gp_type *type) {
    return gp_broadcast(gp_cast(x, type->dtype), type->rank, type->shape);
}

Term evaluate_block_solve(Frame *frame, const Expr *call) {
    Graph *graph = frame->lowering->graph;
    const Expr *parts[PARTS];
    match_form(frame, call, (const char *const[]){"block", "b", "start", "steps", "tolerance", NULL}, START, parts);
    const Term right_side = evaluate(frame, parts[B]);
    const Term first = optional(frame, parts[START]);
    LinearSystem system = settings_of(frame, parts);
    frame_locate_errors(frame, call->where);
    gp_value *b = gp_settle(gp_inexact(term_tensor(graph, &right_side, "'b'")));
    gp_value *start = first.kind == TERM_NULL ? NULL : term_tensor(graph, &first, "'start'");

    gp_value *widest[] = {b, start ? start : b};
    gp_promote(widest, 2);
    lower_operator(frame, parts[BLOCK], &widest[0]->type, &system);
    widest[1] = system.result;
    gp_promote(widest, 2);
    const gp_type *type = &widest[0]->type;
    if (type->dtype != system.placeholder->type.dtype) /* a complex block has a complex solution for a real b */
        lower_operator(frame, parts[BLOCK], type, &system);
    frame->draws++;
    system.result = gp_cast(system.result, type->dtype);
    frame_locate_errors(frame, call->where);
    graph->label = frame->label;
    return term_of(graph_linear_solve(&system, in_type(b, type), start ? in_type(start, type) : NULL));
}
