#include "solve/gradcheck.h"

#include "autodiff/gradient.h"
#include "exec/feed.h"
#include "ir/call.h"
#include "ir/walk.h"
#include "lower/batching.h"
#include "lower/variables.h"
#include "solve/finite_differences.h"
#include "solve/options.h"
#include "solve/stages.h"

typedef struct {
    Arena *arena;
    Solver *solver;
    const Stage *stage;
    int checked; /* derivatives */
} StageCheck;

/* `what` says which derivative it is, unless it is the loss's gradient. */
static void compare(StageCheck *check, const Objective *objective, const char *what) {
    Graph *graph = check->solver->graph;
    const double *errors = finite_difference_errors(check->solver->lowering, check->arena, objective);
    for (int i = 0; i < objective->variables.count; i++) {
        const Variable *variable = objective->variables.items[i];
        const bool agrees = errors[i] <= GRADIENT_TOLERANCE;
        report_output(graph->diagnostics,
                      gp_printf(graph, "%s: %s%s%s: relative error %.1e, %s\n", check->stage->name, variable->name,
                                what ? ", " : "", what ? what : "", errors[i], agrees ? "ok" : "MISMATCH"));
        if (!agrees)
            report_failure(graph->diagnostics, variable->definition->where,
                           "the %s %s '%s' differs from finite differences by %.1e; detach(), or a start on a kink "
                           "such as abs(0), can do that",
                           what ? what : "gradient", what ? "with respect to" : "of", variable->name, errors[i]);
    }
    check->checked++;
}

/* A real scalar, to which every part of every element adds with a weight of its own. */
static gp_value *random_projection(Graph *graph, const Values *tensors) {
    gp_value *total = gp_full(graph, &(gp_type){GP_FLOAT64}, 0);
    for (int i = 0; i < tensors->count; i++) {
        gp_value *tensor = tensors->items[i];
        gp_type type = tensor->type;
        type.dtype = gp_is_complex(type.dtype) ? GP_COMPLEX128 : GP_FLOAT64;
        const int64_t count = type_bytes(&type) / (int64_t)sizeof(double);
        double *weights = NEW_ARRAY(graph->scratch, double, count);
        for (int64_t k = 0; k < count; k++)
            weights[k] = random_weight(-1 - i, k);
        gp_value *weighted = gp_real(gp_multiply(tensor, gp_literal(graph, &type, weights)));
        total = gp_add(total, gp_reduce(GP_SUM, weighted, GP_ALL_AXES, false));
    }
    return total;
}

/* If the tensors are gradients, it is second derivatives that this checks. */
static void compare_jacobian(StageCheck *check, const Values *tensors, Variables variables, const char *what) {
    Graph *graph = check->solver->graph;
    Objective objective = {random_projection(graph, tensors), variables};
    Values slots = {0};
    FOR_EACH (const Variable *variable, variables) {
        PUSH(check->arena, slots, variable->slot);
        PUSH(check->arena, objective.gradients, NULL);
    }
    graph_gradients(objective.loss, slots.items, slots.count, objective.gradients.items);
    for (int i = 0; i < slots.count; i++)
        if (!objective.gradients.items[i])
            objective.gradients.items[i] = gp_full(graph, &slots.items[i]->type, 0);
    compare(check, &objective, what);
}

/* The calls as the recipe wrote them, not what they expand to. */
static void follow_written(void *context, gp_value *value, Arena *arena, Values *next) {
    for (int i = 0; value->node->kind != NODE_COLLECT && i < value->node->input_count; i++)
        if (value->node->inputs[i])
            PUSH(arena, *next, value->node->inputs[i]);
}

/* Each derivative that the roots take with respect to a variable. */
static void compare_calls(StageCheck *check, const Values *roots) {
    const Values reached = graph_walk(check->arena, roots->items, roots->count, follow_written, NULL);
    FOR_EACH (const gp_value *value, reached) {
        const Node *call = value->node;
        if (call->kind != NODE_CALL || !op_name_is_derivative(call->op->name))
            continue;
        gp_value *y = call->inputs[0];
        const Term x = term_of(call->inputs[1]->actual);
        Variable *variable = variable_of(check->solver->lowering, &x);
        if (variable && gp_is_inexact(variable->slot->type.dtype))
            compare_jacobian(check, &(Values){&y, 1}, (Variables){&variable, 1},
                             gp_printf(check->solver->graph, "%s in '%s'", call->op->name, call->label));
    }
}

static void check_stage(void *context) {
    StageCheck *check = context;
    Lowering *lowering = check->solver->lowering;
    const Stage *stage = check->stage;
    Batches batches;
    Values roots = {0};
    const int64_t steps = batching_begin_stage(lowering, stage, &batches);
    if (batches.items)
        feed_hold(check->arena, lowering->session, &batches, 0, batches_shard(&batches, 0, 0));
    if (stage->minimize) {
        const Objective objective = objective_lower(lowering, check->arena, stage);
        compare(check, &objective, NULL);
        if (stage->optimizer && strstr(optimiser_source(lowering, stage)->text, ":hvp"))
            compare_jacobian(check, &objective.gradients, objective.variables, "second derivative");
        PUSH(check->arena, roots, objective.loss);
    }
    const Assignments assignments = assignments_lower(lowering, check->arena, stage, steps);
    FOR_EACH_ADDRESS (const Assignment *assignment, assignments)
        PUSH(check->arena, roots, assignment->value);
    compare_calls(check, &roots);
}

static bool check_instead_of_running(Solver *solver, const Stage *stage) {
    StageCheck check = {arena_create(solver->arena), solver, stage};
    Outcome outcome = lowering_try(solver->lowering, stage->where, check_stage, &check);
    arena_destroy(check.arena);
    solver->state->stages_run += check.checked > 0;
    return outcome == BUILT;
}

/* A recipe whose stages take no derivative is checked on its node `loss`. */
bool gradcheck(Solver *solver) {
    if (!stages_run(solver, &solver->lowering->model->recipe->stages, check_instead_of_running))
        return false;
    if (solver->state->stages_run > 0)
        return true;
    const Definition *loss = table_get_text(&solver->lowering->root.names->by_name, "loss");
    if (!loss) {
        report_mistake(solver->graph->diagnostics, NOWHERE,
                       "there is no gradient to check: no stage takes one with respect to a variable, and there is no "
                       "node 'loss'");
        return false;
    }
    lowering_begin_stage(solver->lowering);
    return check_instead_of_running(
        solver, &(Stage){.name = "loss", .where = loss->where, .minimize = &(Expr){EXPR_NAME, loss->where, "loss"}});
}
