#include "solve/iteration.h"

#include "exec/launch_run.h"
#include "lower/finite.h"
#include "solve/requirements.h"

/* How a stage has ended. Check i fails with FIRST_CHECK + i. */
enum { RUNNING, REACHED, FIRST_CHECK };

/* The host looks for `until` so often that it adds at most this share of idle steps, and at most so many. */
enum { IDLE_SHARE = 32, MOST_IDLE_STEPS = 32 };

/* What must hold at every step: a variable is finite, or a notice such as `require` has nothing to count. */
typedef struct {
    const Variable *variable;
    const Node *notice;
} Check;

typedef struct {
    gp_value *slot;
    void *data;
} Cell;

/* One plan of a step. */
typedef struct {
    Launch *launch; /* NULL if no step needs it */
    VECTOR(void *) outputs;
} StepPlan;

typedef struct Iteration {
    StepPlan plans[BATCH_KINDS][2]; /* without the logs, and with them */
    VECTOR(Check) checks;
    Cell ending, count; /* int64: how it ended, and what a failed check counted */
    void **logs;        /* float64 */
    int64_t next_look;  /* the step */
} Iteration;

/* What one step finds. The first finding stands. */
typedef struct {
    gp_value *ending, *count;
} Verdict;

static Cell create_cell(Loop *loop) {
    Session *session = loop->solver->session;
    void *data = device_allocate(session->device, loop->arena, sizeof(int64_t));
    device_fill(session->device, data, 0, sizeof(int64_t));
    return (Cell){session_new_slot(session, &(gp_type){GP_INT64}, data), data};
}

static void add_finding(Verdict *verdict, gp_value *count, int64_t ending) {
    gp_value *is_open = gp_with_integer(GP_EQUAL, verdict->ending, RUNNING);
    gp_value *is_first = gp_binary(GP_AND, is_open, gp_cast(count, GP_BOOL));
    verdict->ending = gp_where(is_first, gp_integer(gp_owner(count), ending), verdict->ending);
    verdict->count = gp_where(is_first, gp_cast(count, GP_INT64), verdict->count);
}

static void add_check(Loop *loop, Verdict *verdict, Check check, gp_value *count) {
    add_finding(verdict, count, FIRST_CHECK + loop->iteration->checks.count);
    PUSH(loop->arena, loop->iteration->checks, check);
}

static bool is_watched(const Loop *loop, const Variable *variable) {
    FOR_EACH (const Variable *watched, loop->watched)
        if (watched == variable)
            return true;
    return false;
}

typedef struct {
    Loop *loop;
    StepPlan *plan;
    VECTOR(Target) targets;
    Values roots;
} StepBuilder;

static void add_target(StepBuilder *builder, Target target, void *output) {
    Arena *arena = builder->loop->arena;
    PUSH(arena, builder->targets, target);
    PUSH(arena, builder->roots, target.value);
    PUSH(arena, builder->plan->outputs, output);
}

/* Each check of a variable closes the kernel that writes it, so it reads no memory of its own. */
static void add_verdict(StepBuilder *builder, const Assignments *assignments, gp_value *until) {
    Loop *loop = builder->loop;
    const Iteration *iteration = loop->iteration;
    const State *state = loop->solver->state;
    Verdict verdict = {iteration->ending.slot, iteration->count.slot};
    loop->solver->graph->label = "finite check";
    const Values requirements = requirements_of(loop->solver->session, &builder->roots);
    FOR_EACH (gp_value *value, requirements)
        add_check(loop, &verdict, (Check){.notice = value->node}, requirement_failures(value));
    if (until)
        add_finding(&verdict, until, REACHED);
    for (int i = 0; i < assignments->count; i++)
        if (is_watched(loop, assignments->items[i].variable))
            add_check(loop, &verdict, (Check){assignments->items[i].variable},
                      is_not_finite(builder->targets.items[i].value));
    gp_value *goes_on = gp_cast(gp_with_integer(GP_EQUAL, verdict.ending, RUNNING), GP_INT64);
    add_target(builder, (Target){gp_add(state->step, goes_on), state->step}, state->step_cell);
    add_target(builder, (Target){verdict.ending, iteration->ending.slot}, iteration->ending.data);
    add_target(builder, (Target){verdict.count, iteration->count.slot}, iteration->count.data);
}

static void plan_step(Loop *loop, BatchKind kind, bool with_logs) {
    const BatchGraph *batch_graph = &loop->batch_graphs[kind];
    gp_value *until = loop->stage->until ? LAST(batch_graph->scalars) : NULL;
    Graph *graph = loop->solver->graph;
    StepBuilder builder = {loop, &loop->iteration->plans[kind][with_logs]};
    FOR_EACH_ADDRESS (const Assignment *assignment, batch_graph->assignments) {
        const Variable *variable = assignment->variable;
        graph->label = graph_intern_text(graph, variable->name);
        gp_value *value = until ? gp_where(until, variable->slot, assignment->value) : assignment->value;
        add_target(&builder, (Target){value, variable->slot}, variable->data);
    }
    graph->label = "history";
    for (int i = 0; with_logs && i < loop->stage->logs.count; i++)
        add_target(&builder, (Target){gp_cast(batch_graph->scalars.items[i], GP_FLOAT64)}, loop->iteration->logs[i]);
    add_verdict(&builder, &batch_graph->assignments, until);
    builder.plan->launch =
        launch_require(loop->arena, loop->solver->session, builder.targets.items, builder.targets.count, PLAN_REPLAYED);
}

void iteration_plan(Loop *loop, int batch_kinds) {
    Session *session = loop->solver->session;
    const int logs = loop->stage->logs.count;
    Iteration *iteration = loop->iteration = NEW(loop->arena, Iteration);
    iteration->ending = create_cell(loop);
    iteration->count = create_cell(loop);
    iteration->logs = NEW_ARRAY(loop->arena, void *, logs);
    for (int i = 0; i < logs; i++)
        iteration->logs[i] = device_allocate(session->device, loop->arena, sizeof(double));
    session->phase = loop->updating;
    for (int kind = 0; kind < batch_kinds; kind++) {
        if (logs > 0)
            plan_step(loop, kind, true);
        if (logs == 0 || loop->book.every > 1)
            plan_step(loop, kind, false);
    }
}

static int64_t download(const Loop *loop, const void *cell) {
    int64_t number = 0;
    device_download(loop->solver->session->device, &number, cell, sizeof number);
    return number;
}

/* A feed moves on to other items, so with batches a step after the last would not be idle. */
static void look_for_end(Loop *loop) {
    const int64_t step = loop->solver->state->step_now;
    if (download(loop, loop->iteration->ending.data) != RUNNING)
        loop->stopped = UNTIL_HOLDS; /* or it has failed, as iteration_wait will find */
    loop->iteration->next_look = loop->feed ? 0 : step + MIN((step - loop->first_step) / IDLE_SHARE, MOST_IDLE_STEPS);
}

bool iteration_step(Loop *loop) {
    const Iteration *iteration = loop->iteration;
    Session *session = loop->solver->session;
    State *state = loop->solver->state;
    const int64_t step = state->step_now;
    const int logs = step % loop->book.every == 0 ? loop->stage->logs.count : 0;
    const StepPlan *plan = &iteration->plans[loop->kind][logs > 0];
    if (loop->feed && !(feed_advance(loop->feed, step) && feed_select(loop->feed, step, 0)))
        return false;
    state_upload_step(state);
    if (!launch_run(plan->launch, plan->outputs.items))
        return false;
    state->step_on_device = step + 1;
    for (int i = 0; i < logs; i++)
        device_copy(session->device, logbook_cell(&loop->book, i, NULL), iteration->logs[i], sizeof(double));
    if (loop->stage->until && step >= iteration->next_look && !session_is_dry(session))
        look_for_end(loop);
    return true;
}

static void report_check(const Loop *loop, const Check *check) {
    const Solver *solver = loop->solver;
    Diagnostics *diagnostics = solver->graph->diagnostics;
    const long long step = solver->state->step_now;
    if (check->notice) {
        notice_report(loop->arena, check->notice, download(loop, loop->iteration->count.data));
        report_context(diagnostics, loop->stage->where, "at step %lld of stage '%s'", step, loop->stage->name);
        return;
    }
    report_failure(diagnostics, loop->stage->where,
                   "at step %lld, stage '%s' assigns NaN or an infinity to variable '%s'; guard its divisions and "
                   "logarithms, or if it diverges, take shorter steps",
                   step, loop->stage->name, check->variable->name);
}

/* A failed check comes first, as the steps that ran on after it may have made faults of their own. */
bool iteration_wait(Loop *loop) {
    State *state = loop->solver->state;
    const int64_t ending = download(loop, loop->iteration->ending.data);
    if (ending != RUNNING) {
        state->step_now = state->step_on_device = download(loop, state->step_cell);
        loop->book.rows = (int)(state->step_now + 1 - loop->book.first_step);
        loop->stopped = UNTIL_HOLDS;
    }
    if (ending < FIRST_CHECK)
        return session_finish(loop->solver->session, NULL);
    logbook_fetch(&loop->book);
    report_check(loop, &loop->iteration->checks.items[ending - FIRST_CHECK]);
    return false;
}

bool iteration_report_notices(const Loop *loop) {
    for (int kind = 0; kind < BATCH_KINDS; kind++) {
        for (int with_logs = 0; with_logs < 2; with_logs++) {
            Launch *launch = loop->iteration->plans[kind][with_logs].launch;
            if (launch && !launch_report_notices(launch))
                return false;
        }
    }
    return true;
}
