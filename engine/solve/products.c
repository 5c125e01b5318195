#include "solve/products.h"

#include "autodiff/gradient.h"
#include "exec/launch_run.h"
#include "ir/value_map.h"
#include "ir/walk.h"
#include "lower/batching.h"
#include "lower/lower.h"
#include "solve/script_host.h"
#include "solve/shards.h"

/* A plan that is run only when the variables, or the step if it reads that, have changed. */
typedef struct {
    Launch *launch; /* NULL if there is nothing to compute */
    VECTOR(void *) outputs;
    bool uses_step;
    int64_t changes, step; /* the loop's, when it was last asked for; -1 before that */
} Pass;

typedef struct {
    Pass pass;
    Stored result;
    bool *reads; /* by variable */
} Probe;

typedef struct {
    ScriptProduct memory; /* first, as the script hands it back */
    Pass forward;
    Launch *apply;
    VECTOR(void *) outputs;
    Evaluation *in_shards; /* in place of those plans */
} Product;

typedef struct {
    Loop *loop;
    ProductKind kind;
    const char *name;
    void *made;
} Request;

static void *allocate(const Loop *loop, const gp_type *type) {
    void *data = device_allocate(loop->solver->session->device, loop->arena, type_bytes(type));
    graph_require(loop->solver->graph, session_check_device(loop->solver->session));
    return data;
}

static Launch *plan_values(const Loop *loop, const Values *values, PlanMode mode) {
    Target *targets = NEW_ARRAY(loop->solver->graph->scratch, Target, values->count);
    for (int i = 0; i < values->count; i++)
        targets[i].value = values->items[i];
    return launch_require(loop->arena, loop->solver->session, targets, values->count, mode);
}

static Pass pass_create(const Loop *loop, const Values *values, PlanMode mode) {
    Pass pass = {values->count > 0 ? plan_values(loop, values, mode) : NULL, .changes = -1, .step = -1};
    FOR_EACH (const gp_value *value, *values) {
        PUSH(loop->arena, pass.outputs, allocate(loop, &value->type));
        pass.uses_step |= (value->depends & (ON_STEP | ON_ITEM)) != 0;
    }
    return pass;
}

static bool pass_refresh(const Loop *loop, Pass *pass) {
    State *state = loop->solver->state;
    const bool stale = pass->changes != loop->changes || (pass->uses_step && pass->step != state->step_now);
    pass->changes = loop->changes;
    pass->step = state->step_now;
    state_upload_step(state);
    return !stale || !pass->launch || launch_run(pass->launch, pass->outputs.items);
}

static gp_value *lower_named(const Request *request) {
    Loop *loop = request->loop;
    Graph *graph = loop->solver->graph;
    batching_choose(loop->solver->lowering, &loop->batches, loop->kind);
    Term term = lower_name(loop->solver->lowering, request->name);
    gp_value *value = gp_settle(term_tensor(graph, &term, gp_printf(graph, "'%s'", request->name)));
    loop_refuse_item_in_shards(loop, value, request->name);
    return value;
}

/* Makes what the table lacks. */
static Outcome find(Table *table, Request *request, Location asked_at, void (*build)(void *request)) {
    table->arena = request->loop->arena;
    request->made = table_get_text(table, request->name);
    if (request->made)
        return BUILT;
    const Outcome outcome = lowering_try(request->loop->solver->lowering, asked_at, build, request);
    if (outcome == BUILT)
        table_set_text(table, request->name, request->made);
    return outcome;
}

/* ---- Values ---- */

static void build_probe(void *context) {
    Request *request = context;
    const Loop *loop = request->loop;
    gp_value *value = lower_named(request);
    Probe *probe = request->made = NEW(loop->arena, Probe);
    probe->pass = pass_create(loop, &(Values){&value, 1}, PLAN_REPEATED);
    probe->result = (Stored){value->type, probe->pass.outputs.items[0]};
    probe->reads = NEW_ARRAY(loop->arena, bool, loop->trained->count);
    for (int i = 0; i < loop->trained->count; i++)
        probe->reads[i] = (value->depends & ON_VARIABLE) && graph_leads_to(value, loop->trained->items[i]->slot);
}

Outcome loop_value(void *context, const char *name, Location asked_at, Stored *value, const bool **reads) {
    Loop *loop = context;
    Request request = {loop, .name = name};
    const Outcome outcome = find(&loop->batch_graphs[loop->kind].probes, &request, asked_at, build_probe);
    if (outcome != BUILT)
        return outcome;
    Probe *probe = request.made;
    *value = probe->result;
    *reads = probe->reads;
    return outcome_of(pass_refresh(loop, &probe->pass));
}

/* ---- Products ---- */

static void follow_live(void *session, gp_value *value, Arena *arena, Values *next) {
    if (session_is_live(session, value))
        follow_actual_inputs(NULL, value, arena, next);
}

/* The live values that the results read, and that do not themselves depend on the inputs. */
static Values find_kept(Session *session, const Values *inputs, const Values *results) {
    Arena *scratch = session->graph->scratch;
    ValueMap redone = {.arena = scratch};
    ValueMap read = {.arena = scratch};
    Values roots = {0};
    FOR_EACH (gp_value *input, *inputs)
        value_map_set(&redone, input, input);
    FOR_EACH (gp_value *result, *results) {
        PUSH(scratch, roots, result->actual);
        value_map_set(&read, result->actual, result);
    }
    const Values order = graph_walk(scratch, roots.items, roots.count, follow_live, session);
    FOR_EACH (gp_value *value, order)
        for (int i = 0; i < value->node->input_count; i++)
            if (value->node->inputs[i] && value_map_get(&redone, value->node->inputs[i]->actual))
                value_map_set(&redone, value, value);

    Values kept = {0};
    for (int place = order.count - 1; place >= 0; place--) {
        gp_value *value = order.items[place];
        if (!value_map_get(&read, value) || !session_is_live(session, value))
            continue;
        if (!value_map_get(&redone, value) && !slot_of(value) && !value_is_free_to_redo(value)) {
            PUSH(scratch, kept, value);
            continue;
        }
        for (int i = 0; i < value->node->input_count; i++)
            if (value->node->inputs[i])
                value_map_set(&read, value->node->inputs[i]->actual, value);
    }
    return kept;
}

/* The second plan finds slots in place of what the first has kept. Other plans must not. */
static void plan_in_two(Loop *loop, Product *product, const Values *inputs, const Values *results) {
    Session *session = loop->solver->session;
    const Values kept = find_kept(session, inputs, results);
    product->forward = pass_create(loop, &kept, PLAN_REPLAYED);
    gp_value **slots = NEW_ARRAY(session->graph->scratch, gp_value *, kept.count);
    gp_value **earlier = NEW_ARRAY(session->graph->scratch, gp_value *, kept.count);
    Target *targets = NEW_ARRAY(session->graph->scratch, Target, results->count);
    for (int i = 0; i < results->count; i++) {
        targets[i].value = results->items[i];
        PUSH(loop->arena, product->outputs, allocate(loop, &results->items[i]->type));
    }
    for (int i = 0; i < kept.count; i++)
        slots[i] = session_new_slot(session, &kept.items[i]->type, product->forward.outputs.items[i]);
    for (int i = 0; i < kept.count; i++) {
        earlier[i] = table_get_pointer(&loop->substitutions, kept.items[i]);
        table_set_pointer(&loop->substitutions, kept.items[i], slots[i]);
    }
    product->apply = launch_create(loop->arena, session, targets, results->count, PLAN_REPLAYED);
    for (int i = 0; i < kept.count; i++)
        table_set_pointer(&loop->substitutions, kept.items[i], earlier[i]);
    graph_require(session->graph, product->apply);
}

static Stored as_script_sees(gp_type type, void *data, bool of_variable) {
    return (Stored){of_variable ? script_type_of_variable(type) : type, data};
}

static void add_input(Loop *loop, Product *product, Values *inputs, const gp_type *type, bool of_variable) {
    void *data = allocate(loop, type);
    PUSH(loop->solver->graph->scratch, *inputs, session_new_slot(loop->solver->session, type, data));
    PUSH(loop->arena, product->memory.inputs, as_script_sees(*type, data, of_variable));
}

/* The Hessian is symmetric, so its product is the vjp of the gradients. `y` is what a Jacobian is of. */
static Values differentiate(const Request *request, BatchKind batch, gp_value *y, const Values *inputs) {
    const Loop *loop = request->loop;
    Graph *graph = loop->solver->graph;
    const int count = loop->trained->count;
    gp_value **xs = NEW_ARRAY(graph->scratch, gp_value *, count);
    for (int i = 0; i < count; i++)
        xs[i] = loop->trained->items[i]->slot;
    Values results = {.count = request->kind == PRODUCT_JVP ? 1 : count};
    results.items = NEW_ARRAY(graph->scratch, gp_value *, results.count);
    if (request->kind == PRODUCT_JVP)
        graph_jvp(&y, 1, xs, inputs->items, count, results.items);
    else if (request->kind == PRODUCT_VJP)
        graph_vjp(&y, inputs->items, 1, xs, count, results.items);
    else if (count > 0)
        graph_vjp(loop->batch_graphs[batch].objective.gradients.items, inputs->items, count, xs, count, results.items);
    for (int i = 0; i < results.count; i++) {
        const gp_type *type = request->kind == PRODUCT_JVP ? &y->type : &xs[i]->type;
        results.items[i] = results.items[i] ? gp_cast(results.items[i], type->dtype) : gp_full(graph, type, 0);
    }
    return results;
}

/* Like the gradient, it is the shards' mean. A shard keeps nothing for the next product, as shards are to save memory.
 */
static Values plan_in_shards(const Request *request, Product *product, const Values *inputs) {
    Loop *loop = request->loop;
    Values results[BATCH_KINDS] = {0};
    for (int kind = 0; kind < batches_kinds(&loop->batches); kind++)
        results[kind] = differentiate(request, kind, NULL, inputs);
    product->in_shards = evaluation_of_means(&loop->evaluation, results);
    for (int i = 0; i < results->count; i++)
        PUSH(loop->arena, product->outputs, evaluation_gradient(product->in_shards, i));
    return results[FULL_BATCH];
}

static void build_product(void *context) {
    Request *request = context;
    Loop *loop = request->loop;
    Graph *graph = loop->solver->graph;
    Product *product = request->made = NEW(loop->arena, Product);
    gp_value *y = request->kind == PRODUCT_HVP ? NULL : lower_named(request);
    if (y && !gp_is_inexact(y->type.dtype))
        gp_fail(graph, "'%s' holds %s, which has no derivative", request->name, DTYPE_NAMES[y->type.dtype]);
    if (!y && !loop->stage->minimize)
        gp_fail(graph, "problem:hvp needs a loss, and this stage has no 'minimize'");

    Values inputs = {0};
    if (request->kind == PRODUCT_VJP)
        add_input(loop, product, &inputs, &y->type, false);
    for (int i = 0; request->kind != PRODUCT_VJP && i < loop->trained->count; i++)
        add_input(loop, product, &inputs, &loop->trained->items[i]->slot->type, true);
    const bool sharded = !y && loop->batches.shards;
    const Values results =
        sharded ? plan_in_shards(request, product, &inputs) : differentiate(request, loop->kind, y, &inputs);
    if (!sharded)
        plan_in_two(loop, product, &inputs, &results);
    for (int i = 0; i < results.count; i++)
        PUSH(loop->arena, product->memory.results,
             as_script_sees(results.items[i]->type, product->outputs.items[i], request->kind != PRODUCT_JVP));
}

Outcome loop_find_product(void *context, ProductKind kind, const char *name, Location asked_at,
                          ScriptProduct **product) {
    Loop *loop = context;
    Request request = {loop, kind, name};
    Table *known = &loop->batch_graphs[loop->batches.shards ? FULL_BATCH : loop->kind].products[kind];
    loop->solver->session->phase = loop->evaluating;
    const Outcome outcome = find(known, &request, asked_at, build_product);
    loop->solver->session->phase = loop->updating;
    *product = request.made;
    return outcome;
}

/* Each step counts a forward pass even if it could keep the last step's, so that a resumed run counts the same. */
static bool run_in_two(Loop *loop, Product *product) {
    const Pass *forward = &product->forward;
    loop->evaluation.count +=
        forward->launch && (forward->changes != loop->changes || forward->step != loop->solver->state->step_now);
    return pass_refresh(loop, &product->forward) && launch_run(product->apply, product->outputs.items);
}

Outcome loop_run_product(void *context, ScriptProduct *memory) {
    Loop *loop = context;
    Product *product = (Product *)memory;
    if (host_carry_on(loop) != BUILT)
        return BUILD_FAILED;
    loop->evaluation.count++;
    loop->solver->session->phase = loop->evaluating;
    state_upload_step(loop->solver->state);
    const bool ok = product->in_shards ? shards_run(product->in_shards, true) : run_in_two(loop, product);
    loop->solver->session->phase = loop->updating;
    return outcome_of(ok);
}
