/* Compares each variable's gradient with central differences of the loss, along the gradient itself and along a
 * few random directions. Optimise stages are checked where they would start, on their first batch, and are not run. */
#include "core/hash.h"
#include "exec/feed.h"
#include "solve/optimise.h"

#include <float.h>
#include <math.h>

enum { DIRECTIONS = 4 };

static const double TOLERANCE = 1e-5, RELATIVE_STEPS[] = {1e-5, 1e-7, 1e-3, 1e-9};

typedef struct {
    Arena *arena;
    Run *run;
    const Stage *stage;
    Plan *loss_plan;
    void *loss_cell;
} GradientCheck;

/* One variable, as real numbers on the host. */
typedef struct {
    const Variable *variable;
    int64_t count;
    double *start, *gradient, *direction;
    double *trial;
} VariableProbe;

static double loss_at(const GradientCheck *check, const VariableProbe *probe, double distance) {
    Device *device = check->run->session->device;
    for (int64_t i = 0; i < probe->count; i++)
        probe->trial[i] = probe->start[i] + distance * probe->direction[i];
    device->ops->upload(device, probe->variable->data, probe->trial, probe->count * (int64_t)sizeof(double));
    double loss = NAN;
    if (!plan_run(check->loss_plan, &check->loss_cell) || !session_finish(check->run->session, NULL))
        graph_escape(check->run->graph, BUILD_FAILED);
    device->ops->download(device, &loss, check->loss_cell, sizeof loss);
    return loss;
}

static double root_mean_square(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sqrt(sum / (double)count);
}

/* The least error over several step lengths, relative to the slope along a typical direction. What rounding in the
 * loss could explain is not counted, so that a gradient of 0 can pass. */
static double error_along(const GradientCheck *check, const VariableProbe *probe) {
    double slope = 0, least = INFINITY, size = root_mean_square(probe->start, probe->count);
    for (int64_t i = 0; i < probe->count; i++)
        slope += probe->gradient[i] * probe->direction[i];
    double typical = root_mean_square(probe->gradient, probe->count) * sqrt((double)probe->count);
    for (int i = 0; i < COUNT_OF(RELATIVE_STEPS) && !(least <= TOLERANCE / 100); i++) {
        double step = RELATIVE_STEPS[i] * (size > 0 ? size : 1), ahead = loss_at(check, probe, step),
               behind = loss_at(check, probe, -step);
        double measured = (ahead - behind) / (2 * step), scale = fmax(fmax(fabs(measured), fabs(slope)), typical);
        double rounding =
            8 * DBL_EPSILON * fmax(fabs(ahead), fabs(behind)) / (RELATIVE_STEPS[0] * (size > 0 ? size : 1));
        double error = measured == slope ? 0 : fabs(measured - slope) / fmax(scale, rounding / TOLERANCE);
        least = error < least ? error : least;
    }
    return least;
}

static double *host_copy(const GradientCheck *check, gp_value *value) {
    const void *data;
    if (session_fetch(check->run->session, value, &data) != BUILT)
        graph_escape(check->run->graph, BUILD_FAILED);
    return arena_copy(check->arena, data, (size_t)type_bytes(&value->type));
}

static double worst_error(const GradientCheck *check, VariableProbe *probe) {
    double worst = 0, steepness = root_mean_square(probe->gradient, probe->count);
    probe->direction = NEW_ARRAY(check->arena, double, probe->count),
    probe->trial = NEW_ARRAY(check->arena, double, probe->count);
    for (int k = 0; k < DIRECTIONS && probe->count > 0; k++) {
        for (int64_t i = 0; i < probe->count; i++) {
            double random = (double)(int64_t)hash_number((uint64_t)k, (uint64_t)i) * 0x1p-63;
            probe->direction[i] =
                k == 0 && steepness > 0 ? probe->gradient[i] / steepness : random + copysign(0.5, random);
        }
        worst = fmax(worst, error_along(check, probe));
    }
    loss_at(check, probe, 0);
    return isfinite(steepness) || probe->count == 0 ? worst : INFINITY;
}

static void check_stage(void *context) {
    GradientCheck *check = context;
    Run *run = check->run;
    const Stage *stage = check->stage;
    Batches batches;
    batching_begin_stage(run, stage, &batches);
    if (batches.items)
        feed_hold(check->arena, run->session, &batches, 0, batches_shard(&batches, 0, 0));
    const Objective objective = objective_lower(run, check->arena, stage);
    VariableProbe *probes = NEW_ARRAY(check->arena, VariableProbe, objective.variables.count);
    if (!session_compute(run->session, objective.gradients.items, objective.gradients.count))
        graph_escape(run->graph, BUILD_FAILED);
    for (int i = 0; i < objective.variables.count; i++) {
        Variable *variable = objective.variables.items[i];
        probes[i] = (VariableProbe){variable, type_bytes(&variable->slot->type) / (int64_t)sizeof(double),
                                    host_copy(check, variable->slot), host_copy(check, objective.gradients.items[i])};
    }
    for (int i = 0; i < objective.variables.count; i++)
        variable_make_live(run, check->arena, objective.variables.items[i]);
    check->loss_cell = device_allocate(run->session->device, check->arena, sizeof(double));
    if (!(check->loss_plan = plan_create(check->arena, run->session, &(Target){gp_cast(objective.loss, GP_FLOAT64)}, 1,
                                         PLAN_REPEATED)))
        graph_escape(run->graph, BUILD_FAILED);

    for (int i = 0; i < objective.variables.count; i++) {
        const Variable *variable = probes[i].variable;
        double error = worst_error(check, &probes[i]);
        report_output(run->graph->diagnostics,
                      gp_printf(run->graph, "%s: %s: relative error %.1e, %s\n", stage->name, variable->name, error,
                                error <= TOLERANCE ? "ok" : "MISMATCH"));
        if (!(error <= TOLERANCE))
            report_failure(run->graph->diagnostics, variable->definition->where,
                           "the gradient of '%s' differs from finite differences by %.1e; detach(), or a start on a "
                           "kink such as abs(0), can do that",
                           variable->name, error);
    }
}

static bool check_instead_of_optimising(Run *run, const Stage *stage) {
    GradientCheck check = {arena_create(run->arena), run, stage};
    Outcome outcome = run_try(run, stage->where, check_stage, &check);
    arena_destroy(check.arena);
    run->stages_run++;
    return outcome == BUILT;
}

/* A recipe that optimises nothing is checked on its node `loss`. */
bool gradcheck(Run *run) {
    if (!stages_run(run, &run->job->recipe->stages, check_instead_of_optimising))
        return false;
    if (run->stages_run > 0)
        return true;
    const Definition *loss = table_get_text(&run->root.names->by_name, "loss");
    if (!loss) {
        report_mistake(run->graph->diagnostics, NOWHERE,
                       "there is no gradient to check: the recipe has no optimise stage, and no node 'loss'");
        return false;
    }
    run_begin_stage(run);
    return check_instead_of_optimising(
        run, &(Stage){.name = "loss", .where = loss->where, .minimize = &(Expr){EXPR_NAME, loss->where, "loss"}});
}
