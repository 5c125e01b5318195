#include "solve/loop_prepare.h"

#include "lower/batching.h"
#include "lower/lower.h"
#include "solve/final_checks.h"
#include "solve/iteration.h"
#include "solve/script_host.h"

enum { FEW_STEPS = 200 }; /* the small kernels of a shorter stage are interpreted, not compiled */

static int batch_kinds(const Loop *loop) {
    return loop->batches.items ? batches_kinds(&loop->batches) : 1;
}

static void lower_objectives(void *context) {
    Loop *loop = context;
    Solver *solver = loop->solver;
    loop->steps = batching_begin_stage(solver->lowering, loop->stage, &loop->batches);
    solver->session->expected_runs = loop->steps < FEW_STEPS && !solver->profiles ? loop->steps + 1 : 0;
    loop->trained = &loop->batch_graphs[FULL_BATCH].objective.variables;
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        batching_choose(solver->lowering, &loop->batches, kind);
        loop->batch_graphs[kind] =
            (BatchGraph){objective_lower(solver->lowering, loop->arena, loop->stage), .probes = {.arena = loop->arena}};
        const Variables *own = &loop->batch_graphs[kind].objective.variables;
        if (own->count != loop->trained->count ||
            (own->count > 0 && memcmp(own->items, loop->trained->items, (size_t)own->count * sizeof(void *)) != 0))
            gp_fail(solver->graph,
                    "the short last batch would train other variables than a full one; list 'variables'");
    }
}

static void lower_options(void *context) {
    Loop *loop = context;
    options_lower(&loop->options, loop->solver->lowering, loop->arena, loop->stage, loop->script,
                  &loop->batch_graphs[FULL_BATCH].objective);
}

static void lower_extras(Loop *loop, BatchGraph *batch_graph) {
    Solver *solver = loop->solver;
    const Stage *stage = loop->stage;
    if (stage->kind == STAGE_OPTIMISE)
        PUSH(loop->arena, batch_graph->scalars, batch_graph->objective.loss);
    for (int i = 0; i < stage->logs.count; i++)
        PUSH(loop->arena, batch_graph->scalars,
             lower_scalar(solver->lowering, stage->logs.items[i].value, stage->logs.items[i].name));
    if (stage->until)
        PUSH(loop->arena, batch_graph->scalars,
             gp_cast(lower_scalar(solver->lowering, stage->until, "until"), GP_BOOL));
    batch_graph->assignments = assignments_lower(solver->lowering, loop->arena, stage, loop->steps);
    FOR_EACH_ADDRESS (const Assignment *assignment, batch_graph->assignments)
        loop_refuse_item_in_shards(loop, assignment->value, assignment->variable->name);
}

static void make_live(Loop *loop) {
    Solver *solver = loop->solver;
    const Assignments *assignments = &loop->batch_graphs[FULL_BATCH].assignments;
    bool ok = true;
    for (int i = 0; ok && i < loop->trained->count; i++)
        ok = variable_make_live(solver->lowering, loop->arena, loop->trained->items[i]);
    for (int i = 0; ok && i < assignments->count; i++) {
        ok = variable_make_live(solver->lowering, loop->arena, assignments->items[i].variable);
        PUSH(loop->arena, loop->assigned, assignments->items[i].variable->data);
    }
    graph_require(solver->graph, ok);
    session_bind(solver->session, solver->state->step, solver->state->step_cell, true);
}

static Feed *create_feed(Loop *loop) {
    Values roots = {0};
    for (const BatchGraph *batch_graph = loop->batch_graphs; batch_graph < loop->batch_graphs + batch_kinds(loop);
         batch_graph++) {
        for (int i = 0; i < batch_graph->scalars.count; i++)
            PUSH(loop->arena, roots, batch_graph->scalars.items[i]);
        FOR_EACH_ADDRESS (const Assignment *assignment, batch_graph->assignments)
            PUSH(loop->arena, roots, assignment->value);
    }
    return feed_create(loop->arena, loop->solver->session, &loop->batches, loop->solver->ranks,
                       loop->solver->state->step, loop->steps, &roots, &loop->substitutions);
}

static void plan_assignments(Loop *loop, BatchGraph *batch_graph) {
    const Assignments *assignments = &batch_graph->assignments;
    Target *targets = NEW_ARRAY(loop->arena, Target, assignments->count);
    for (int i = 0; i < assignments->count; i++)
        targets[i] = (Target){assignments->items[i].value, assignments->items[i].variable->slot};
    batch_graph->assign = launch_require(loop->arena, loop->solver->session, targets, assignments->count, PLAN_UPDATE);
}

/* For a script with no loss: 0, or NaN once a variable is not finite, which then ends the run as a loss would. */
static gp_value *stand_in_for_loss(const Loop *loop) {
    Graph *graph = loop->solver->graph;
    graph->label = "finite check";
    gp_value *total = gp_full(graph, &(gp_type){graph->precision}, 0);
    FOR_EACH (const Variable *variable, loop->watched) {
        gp_value *zeros = gp_unary(GP_ABS, gp_with_integer(GP_MULTIPLY, variable->slot, 0));
        total = gp_add(total, gp_reduce(GP_SUM, zeros, GP_ALL_AXES, false));
    }
    return total;
}

static void plan_evaluations(Loop *loop) {
    Solver *solver = loop->solver;
    loop->evaluation = (Evaluation){loop->arena, solver, &loop->book, &loop->batches, loop->feed};
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        BatchGraph *batch_graph = &loop->batch_graphs[kind];
        solver->session->phase = loop->evaluating;
        evaluation_build(&loop->evaluation, kind, &batch_graph->scalars, 1 + loop->stage->logs.count,
                         &batch_graph->objective.gradients);
        solver->session->phase = loop->updating;
        if (batch_graph->assignments.count > 0)
            plan_assignments(loop, batch_graph);
    }
}

static void build_plans(void *context) {
    Loop *loop = context;
    Solver *solver = loop->solver;
    const Stage *stage = loop->stage;
    loop->book = logbook_open(loop->arena, solver, stage);
    for (int kind = 0; kind < batch_kinds(loop); kind++) {
        batching_choose(solver->lowering, &loop->batches, kind);
        lower_extras(loop, &loop->batch_graphs[kind]);
    }
    loop_choose_watched(loop);
    make_live(loop);
    solver->graph->where = stage->minimize ? stage->minimize->where : stage->where;
    for (int kind = 0; stage->optimizer && !stage->minimize && kind < batch_kinds(loop); kind++)
        loop->batch_graphs[kind].scalars.items[0] = stand_in_for_loss(loop);
    loop->feed = loop->batches.items ? create_feed(loop) : NULL;
    if (stage->kind == STAGE_ITERATE)
        iteration_plan(loop, batch_kinds(loop));
    else
        plan_evaluations(loop);
    loop->preview = stage->preview ? solver->hooks.create_preview(solver->hooks.context, loop->arena, stage) : NULL;
}

/* With no loss there is none, and NaN keeps a script from taking it for 0. */
static void *gradient_of(Loop *loop, int variable) {
    if (loop->stage->minimize)
        return evaluation_gradient(&loop->evaluation, variable);
    Device *device = loop->solver->session->device;
    const int64_t bytes = type_bytes(&loop->trained->items[variable]->slot->type);
    void *missing = device_allocate(device, loop->arena, bytes);
    device_fill(device, missing, 0xff, bytes);
    return missing;
}

static Outcome refuse_loss(void *context, bool with_gradient, Stored *loss) {
    const Loop *loop = context;
    report_mistake(loop->solver->graph->diagnostics, loop->stage->optimizer->where,
                   "optimiser '%s' asks for the loss, but stage '%s' has no 'minimize'", loop->stage->optimizer->text,
                   loop->stage->name);
    return BUILD_FAILED;
}

static bool begin_script(Loop *loop) {
    const Variables *trained = loop->trained;
    ScriptVariable *variables = NEW_ARRAY(loop->arena, ScriptVariable, trained->count);
    for (int i = 0; i < trained->count; i++) {
        const Variable *variable = trained->items[i];
        const gp_type type = variable->slot->type;
        if (gp_is_complex(type.dtype) && type.rank == GP_MAX_RANK) {
            report_mistake(loop->solver->graph->diagnostics, variable->definition->where,
                           "as real pairs, '%s' is beyond the limit of rank %d", variable->name, GP_MAX_RANK);
            return false;
        }
        const Stored value = {script_type_of_variable(type), variable->data};
        variables[i] = (ScriptVariable){variable->name, value,         gradient_of(loop, i),
                                        variable->min,  variable->max, gp_is_complex(type.dtype)};
    }
    if (!loop->stage->minimize)
        loop->host.evaluate = refuse_loss;
    loop->solver->graph->label = "optimiser";
    return script_begin(loop->script, variables, trained->count);
}

/* The script and the objective are independent, so mistakes in both are found at once. */
static Outcome prepare_optimiser(Loop *loop) {
    Solver *solver = loop->solver;
    Location where = loop->stage->where;
    Outcome script = lowering_try(solver->lowering, where, loop_load_script, loop);
    Outcome objective = lowering_try(solver->lowering, where, lower_objectives, loop);
    Outcome options =
        script == BUILT && solver->state->steps ? lowering_try(solver->lowering, where, lower_options, loop) : script;
    if (script == BUILT && !solver->state->steps)
        options_check_unrun(solver->lowering, loop->stage);
    Outcome plans = objective == BUILT ? lowering_try(solver->lowering, where, build_plans, loop) : objective;
    if (options == BUILD_FAILED || plans == BUILD_FAILED)
        return BUILD_FAILED;
    return options == BUILT && plans == BUILT ? outcome_of(begin_script(loop)) : BUILD_UNKNOWN;
}

static void prepare_iteration(void *context) {
    Loop *loop = context;
    loop->solver->state->stages_run++;
    lower_objectives(loop);
    build_plans(loop);
}

Outcome loop_prepare(Loop *loop) {
    if (loop->stage->kind == STAGE_ITERATE)
        return lowering_try(loop->solver->lowering, loop->stage->where, prepare_iteration, loop);
    return prepare_optimiser(loop);
}
