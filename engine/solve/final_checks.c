#include "solve/final_checks.h"

#include "lower/finite.h"
#include "lower/lower.h"

#include <math.h>

/* How many times its first size a loss must have risen by. Noise about an exact start rises by any factor, so a loss
 * that has stopped rising must also be large in itself; and a later round of a repeat may pose another problem. */
static const double WHILE_RISING = 100, ONCE_SETTLED = 1e4, SINCE_FIRST_ROUND = 1e12;
static const double STILL_RISING = 4; /* from the middle of the stage to its end */

enum { FEWEST_STEPS_FOR_TREND = 10 };

void loop_choose_watched(Loop *loop) {
    const Assignments *assignments = &loop->batch_graphs[FULL_BATCH].assignments;
    FOR_EACH (Variable *variable, *loop->trained)
        if (loop->stage->minimize || is_finite_now(loop->solver->session, variable->slot))
            PUSH(loop->arena, loop->watched, variable);
    FOR_EACH_ADDRESS (const Assignment *assignment, *assignments)
        if (is_finite_now(loop->solver->session, assignment->variable->slot))
            PUSH(loop->arena, loop->watched, assignment->variable);
}

/* No evaluation follows the last update to vouch for it, and the loss need not use what is assigned. */
static void check_variables(const Loop *loop) {
    Solver *solver = loop->solver;
    Values flags = {0};
    solver->graph->label = "finite check";
    FOR_EACH (Variable *variable, loop->watched)
        PUSH(loop->arena, flags, is_not_finite(variable->slot));
    graph_require(solver->graph, session_compute(solver->session, flags.items, flags.count));
    for (int i = 0; i < loop->watched.count; i++) {
        if (is_finite_now(solver->session, loop->watched.items[i]->slot))
            continue;
        report_failure(solver->graph->diagnostics, loop->stage->where,
                       "after step %lld of stage '%s', variable '%s' is not finite; %s",
                       (long long)solver->state->step_now, loop->stage->name, loop->watched.items[i]->name,
                       !loop->stage->minimize     ? "guard the divisions and logarithms that make it"
                       : i < loop->trained->count ? "is the learning rate too high?"
                                                  : "guard the divisions and logarithms of its 'assign'");
        graph_escape(solver->graph, BUILD_FAILED);
    }
}

/* ---- Divergence ---- */

/* 1 if the stage goes downhill, -1 if uphill, and 0 if its variables go both ways. */
static int direction(const Loop *loop) {
    const char *const *names = script_option_names(loop->script);
    int uphill = 0;
    FOR_EACH_ADDRESS (const OptionValue *option, loop->options.values) {
        if (option->variable >= 0 && option->numbers && text_equal(names[option->option], "maximize"))
            uphill += element_as_real(option->type.dtype, option->numbers, 0) != 0;
    }
    return uphill == 0 ? 1 : uphill == loop->trained->count ? -1 : 0;
}

/* Losses are signed so that higher is worse. Batches differ, so the start and the end are each up to an epoch long. */
typedef struct {
    double start, size; /* the worst loss at the start, and the largest magnitude there */
    double middle;      /* the worst in the first half */
    double end;         /* the best at the end */
    double first_round; /* the magnitude of the very first */
    int64_t steps;
} LossTrend;

static LossTrend trend_of(const Loop *loop, int sign) {
    const History *history = loop->book.history;
    const int64_t *steps = history->steps.items;
    const double *losses = history->series.items[loop->book.columns.items[0]->series].values.items;
    LossTrend c = {-INFINITY, 0, -INFINITY, sign * loop->book.last_loss, fabs(losses[0]), loop->book.first_step};
    const int64_t epoch = loop->batches.items ? loop->solver->state->steps_per_epoch : 1;
    const int64_t window = epoch < c.steps / 4 ? epoch : c.steps < 4 ? 1 : c.steps / 4;
    for (int row = history->steps.count - 1; row >= 0; row--) {
        if (steps[row] < window) {
            c.start = fmax(c.start, sign * losses[row]);
            c.size = fmax(c.size, fabs(losses[row]));
        }
        if (2 * steps[row] < c.steps)
            c.middle = fmax(c.middle, sign * losses[row]);
        if (steps[row] >= c.steps - window)
            c.end = fmin(c.end, sign * losses[row]);
        if (steps[row] == 0) /* earlier rows are of earlier rounds */
            break;
    }
    return c;
}

static bool is_far_worse(const LossTrend *c, double loss) {
    const double rise = loss - c->start;
    const bool is_rising =
        c->steps >= FEWEST_STEPS_FOR_TREND && c->end - c->start > STILL_RISING * (c->middle - c->start);
    return (is_rising && c->size > 0 && rise > WHILE_RISING * c->size) || rise > ONCE_SETTLED * fmax(c->size, 1) ||
           (c->end >= c->start && loss > SINCE_FIRST_ROUND * fmax(c->first_round, 1));
}

/* At the variables' last values, but with the first step's batch, weights and random numbers. */
static double loss_as_at_first_step(const Loop *loop) {
    Solver *solver = loop->solver;
    const Evaluation *e = &loop->evaluation;
    const int64_t last_step = solver->state->step_now;
    const Shard shard = e->feed ? batches_shard(e->batches, 0, 0) : (Shard){0, 1};
    solver->state->step_now = 0;
    lowering_begin_stage(solver->lowering);
    if (e->feed)
        feed_hold(e->arena, solver->session, e->batches, 0, shard);
    gp_value *loss = e->workloads[shard.kind].targets.items[0].value;
    const void *data;
    graph_require(solver->graph, session_fetch(solver->session, loss, &data) == BUILT);
    const double value = element_as_real(loss->type.dtype, data, 0);
    solver->state->step_now = last_step;
    lowering_begin_stage(solver->lowering);
    return value;
}

static void check_divergence(const Loop *loop) {
    Solver *solver = loop->solver;
    const int sign = direction(loop);
    if (sign == 0 || loop->book.first_step == 0 || loop->book.history->steps.count == 0 || solver->graph->guesses ||
        (loop->stage->may_rise && lower_condition(solver->lowering, loop->stage->may_rise, "may_rise")))
        return;
    const LossTrend trend = trend_of(loop, sign);
    if (!is_far_worse(&trend, trend.end))
        return;
    const double comparable = loop->evaluation.uses_step ? sign * loss_as_at_first_step(loop) : trend.end;
    if (isfinite(comparable) && !is_far_worse(&trend, comparable))
        return;
    report_failure(solver->graph->diagnostics, loop->stage->where,
                   "stage '%s' diverged: its loss went from %.3g to %.3g; lower the learning rate, or if the loss is "
                   "meant to rise, give the stage may_rise: true",
                   loop->stage->name, sign * trend.start, loop->book.last_loss);
    graph_escape(solver->graph, BUILD_FAILED);
}

void loop_check_result(void *context) {
    const Loop *loop = context;
    if (!loop->iteration) /* it has checked every step */
        check_variables(loop);
    if (loop->stage->minimize)
        check_divergence(loop);
}
