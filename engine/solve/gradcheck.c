#include "solve/gradcheck.h"

#include "core/hash.h"
#include "exec/feed.h"
#include "exec/launch_run.h"
#include "lower/batching.h"
#include "lower/variables.h"
#include "solve/objective.h"
#include "solve/stages.h"

#include <float.h>
#include <math.h>

enum { DIRECTIONS = 4 };

static const double TOLERANCE = 1e-5, RELATIVE_STEPS[] = {1e-5, 1e-7, 1e-3, 1e-9};

typedef struct {
    Arena *arena;
    Solver *solver;
    const Stage *stage;
    Launch *loss_launch;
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
    Device *device = check->solver->session->device;
    for (int64_t i = 0; i < probe->count; i++)
        probe->trial[i] = probe->start[i] + distance * probe->direction[i];
    device_upload(device, probe->variable->data, probe->trial, probe->count * (int64_t)sizeof(double));
    double loss = NAN;
    graph_require(check->solver->graph,
                  launch_run(check->loss_launch, &check->loss_cell) && session_finish(check->solver->session, NULL));
    device_download(device, &loss, check->loss_cell, sizeof loss);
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
    double slope = 0;
    double least = INFINITY;
    double size = root_mean_square(probe->start, probe->count);
    for (int64_t i = 0; i < probe->count; i++)
        slope += probe->gradient[i] * probe->direction[i];
    double typical = root_mean_square(probe->gradient, probe->count) * sqrt((double)probe->count);
    for (int i = 0; i < COUNT_OF(RELATIVE_STEPS) && !(least <= TOLERANCE / 100); i++) {
        double step = RELATIVE_STEPS[i] * (size > 0 ? size : 1);
        double ahead = loss_at(check, probe, step);
        double behind = loss_at(check, probe, -step);
        double measured = (ahead - behind) / (2 * step);
        double scale = fmax(fmax(fabs(measured), fabs(slope)), typical);
        double rounding =
            8 * DBL_EPSILON * fmax(fabs(ahead), fabs(behind)) / (RELATIVE_STEPS[0] * (size > 0 ? size : 1));
        double error = measured == slope ? 0 : fabs(measured - slope) / fmax(scale, rounding / TOLERANCE);
        least = MIN(error, least);
    }
    return least;
}

static double *host_copy(const GradientCheck *check, gp_value *value) {
    const void *data;
    graph_require(check->solver->graph, session_fetch(check->solver->session, value, &data) == BUILT);
    return arena_copy(check->arena, data, (size_t)type_bytes(&value->type));
}

static double worst_error(const GradientCheck *check, VariableProbe *probe) {
    double worst = 0;
    double steepness = root_mean_square(probe->gradient, probe->count);
    probe->direction = NEW_ARRAY(check->arena, double, probe->count);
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
    Solver *solver = check->solver;
    const Stage *stage = check->stage;
    Batches batches;
    batching_begin_stage(solver->lowering, stage, &batches);
    if (batches.items)
        feed_hold(check->arena, solver->session, &batches, 0, batches_shard(&batches, 0, 0));
    if (!stage->minimize)
        return;
    const Objective objective = objective_lower(solver->lowering, check->arena, stage);
    VariableProbe *probes = NEW_ARRAY(check->arena, VariableProbe, objective.variables.count);
    graph_require(solver->graph,
                  session_compute(solver->session, objective.gradients.items, objective.gradients.count));
    for (int i = 0; i < objective.variables.count; i++) {
        Variable *variable = objective.variables.items[i];
        probes[i] = (VariableProbe){variable, type_bytes(&variable->slot->type) / (int64_t)sizeof(double),
                                    host_copy(check, variable->slot), host_copy(check, objective.gradients.items[i])};
    }
    for (int i = 0; i < objective.variables.count; i++)
        variable_make_live(solver->lowering, check->arena, objective.variables.items[i]);
    check->loss_cell = device_allocate(solver->session->device, check->arena, sizeof(double));
    check->loss_launch =
        launch_require(check->arena, solver->session, &(Target){gp_cast(objective.loss, GP_FLOAT64)}, 1, PLAN_REPEATED);

    for (int i = 0; i < objective.variables.count; i++) {
        const Variable *variable = probes[i].variable;
        double error = worst_error(check, &probes[i]);
        report_output(solver->graph->diagnostics,
                      gp_printf(solver->graph, "%s: %s: relative error %.1e, %s\n", stage->name, variable->name, error,
                                error <= TOLERANCE ? "ok" : "MISMATCH"));
        if (!(error <= TOLERANCE))
            report_failure(solver->graph->diagnostics, variable->definition->where,
                           "the gradient of '%s' differs from finite differences by %.1e; detach(), or a start on a "
                           "kink such as abs(0), can do that",
                           variable->name, error);
    }
}

static bool check_instead_of_optimising(Solver *solver, const Stage *stage) {
    GradientCheck check = {arena_create(solver->arena), solver, stage};
    Outcome outcome = lowering_try(solver->lowering, stage->where, check_stage, &check);
    arena_destroy(check.arena);
    solver->state->stages_run += stage->minimize != NULL;
    return outcome == BUILT;
}

/* A recipe that optimises nothing is checked on its node `loss`. */
bool gradcheck(Solver *solver) {
    if (!stages_run(solver, &solver->lowering->model->recipe->stages, check_instead_of_optimising))
        return false;
    if (solver->state->stages_run > 0)
        return true;
    const Definition *loss = table_get_text(&solver->lowering->root.names->by_name, "loss");
    if (!loss) {
        report_mistake(solver->graph->diagnostics, NOWHERE,
                       "there is no gradient to check: the recipe has no stage with 'minimize', and no node 'loss'");
        return false;
    }
    lowering_begin_stage(solver->lowering);
    return check_instead_of_optimising(
        solver, &(Stage){.name = "loss", .where = loss->where, .minimize = &(Expr){EXPR_NAME, loss->where, "loss"}});
}
