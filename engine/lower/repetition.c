#include "lower/repetition.h"

#include "ir/call.h"
#include "ir/walk.h"

gp_value *repetition_counter(Lowering *lowering, const char *name) {
    FOR_EACH (const Definition *definition, lowering->under_way)
        if (definition->kind == DEFINES_VARIABLE)
            gp_fail(lowering->graph, "variable '%s' cannot be defined by the counter '%s'; assign to it in the repeat",
                    definition->name, name);
    FOR_EACH_ADDRESS (const RoundCounter *counter, lowering->state->counters)
        if (text_equal(counter->name, name))
            return counter->slot;
    gp_fail(lowering->graph, "'%s' has a value only within the repeat that it counts; assign it to a variable there",
            name);
}

/* A block's own nodes do not count: they are made anew for each call. */
static bool is_within_named_node(const Lowering *lowering) {
    FOR_EACH (const Definition *definition, lowering->under_way)
        if (table_get_text(&lowering->root.names->by_name, definition->name) == definition)
            return true;
    return false;
}

void repetition_check_draw(Lowering *lowering, const gp_op *op, const Argument *arguments, int count) {
    if (!lowering->assigns_again)
        return;
    for (int i = 0; i < count; i++) {
        const char *port = arguments[i].name            ? arguments[i].name
                           : i < op_parameter_count(op) ? op->parameters[i].name
                                                        : "";
        if (text_equal(port, "key") && arguments[i].term.kind != TERM_NULL)
            return;
    }
    if (is_within_named_node(lowering)) {
        lowering->keyless_draw = op->name;
        return;
    }
    if (!lowering->stage_name)
        gp_fail(lowering->graph,
                "'%s' would draw the same numbers at every call; give it a key, such as a count of the calls",
                op->name);
    gp_refuse_guess(
        lowering->graph,
        "this call of '%s' is ambiguous, as its 'assign' or script runs more than once; for new numbers each time "
        "give it key=step, or a repeat's counter, and for the same numbers name it under 'graph'",
        op->name);
}

void repetition_check_node(Lowering *lowering, const Term *term, const char *name) {
    if (lowering->keyless_draw && term->tensor && (term->tensor->depends & VARYING))
        gp_refuse_guess(
            lowering->graph,
            "'%s' changes at each step, but its '%s' draws the same numbers each time; for new ones give it "
            "key=step, and for the same ones give the draw a node of its own",
            name, lowering->keyless_draw);
    lowering->keyless_draw = NULL;
}

void repetition_refuse_step(Lowering *lowering, const gp_value *value, const char *what) {
    if (value->depends & ON_STEP)
        gp_refuse_guess(lowering->graph,
                        "%s depends on 'step' or 'epoch', which count only in a stage with 'steps' or 'epochs'; to "
                        "number the rounds of a repeat, give it 'counter: NAME'",
                        what);
}

static bool is_worth_keeping(const gp_value *value) {
    return !value->depends && !value_is_free_to_redo(value);
}

/* A collect keeps what its own loop needs. */
static void follow_to_constants(void *context, gp_value *value, Arena *arena, Values *next) {
    if (!is_worth_keeping(value) && value->node->kind != NODE_COLLECT)
        follow_actual_inputs(context, value, arena, next);
}

void repetition_keep_constants(Lowering *lowering, gp_value *const *values, int count) {
    if (!lowering->state->repeats)
        return;
    Arena *scratch = lowering->graph->scratch;
    Values roots = {0};
    Values constants = {0};
    for (int i = 0; i < count; i++)
        PUSH(scratch, roots, values[i]->actual);
    const Values reached = graph_walk(scratch, roots.items, roots.count, follow_to_constants, NULL);
    FOR_EACH (gp_value *value, reached)
        if (is_worth_keeping(value) && !value->on_host)
            PUSH(scratch, constants, value);
    graph_require(lowering->graph, session_compute(lowering->session, constants.items, constants.count));
}
