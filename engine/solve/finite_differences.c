#include "solve/finite_differences.h"

#include "core/hash.h"
#include "exec/launch_run.h"
#include "lower/variables.h"

#include <float.h>
#include <math.h>

enum { DIRECTIONS = 4, MOST_APART = 64 };

static const double RELATIVE_STEPS[] = {1e-5, 1e-7, 1e-3, 1e-9};

typedef struct {
    Arena *arena;
    Session *session;
    Launch *loss_launch;
    void *loss_cell;
} GradientCheck;

/* One variable, as real numbers on the host. */
typedef struct {
    const Variable *variable;
    int64_t count;
    double *start, *units;
    double *gradient, *direction; /* in those units */
    double *trial;
} VariableProbe;

static double loss_at(const GradientCheck *check, const VariableProbe *probe, double distance) {
    Device *device = check->session->device;
    for (int64_t i = 0; i < probe->count; i++)
        probe->trial[i] = probe->start[i] + distance * probe->direction[i] * probe->units[i];
    device_upload(device, probe->variable->data, probe->trial, probe->count * (int64_t)sizeof(double));
    double loss = NAN;
    graph_require(check->session->graph,
                  launch_run(check->loss_launch, &check->loss_cell) && session_finish(check->session, NULL));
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
    for (int64_t i = 0; i < probe->count; i++)
        slope += probe->gradient[i] * probe->direction[i];
    double typical = root_mean_square(probe->gradient, probe->count) * sqrt((double)probe->count);
    for (int i = 0; i < COUNT_OF(RELATIVE_STEPS) && !(least <= GRADIENT_TOLERANCE / 100); i++) {
        double step = RELATIVE_STEPS[i];
        double ahead = loss_at(check, probe, step);
        double behind = loss_at(check, probe, -step);
        double measured = (ahead - behind) / (2 * step);
        double scale = fmax(fmax(fabs(measured), fabs(slope)), typical);
        double rounding = 8 * DBL_EPSILON * fmax(fabs(ahead), fabs(behind)) / RELATIVE_STEPS[0];
        double error = measured == slope ? 0 : fabs(measured - slope) / fmax(scale, rounding / GRADIENT_TOLERANCE);
        least = MIN(error, least);
    }
    return least;
}

static double *host_copy(const GradientCheck *check, gp_value *value) {
    const void *data;
    graph_require(check->session->graph, session_fetch(check->session, value, &data) == BUILT);
    return arena_copy(check->arena, data, (size_t)type_bytes(&value->type));
}

double random_weight(int stream, int64_t place) {
    const double random = (double)(int64_t)hash_number((uint64_t)stream, (uint64_t)place) * 0x1p-63;
    return random + copysign(0.5, random);
}

/* A field has one unit. The elements of a short vector may each have their own, as a height and a rate do. */
static void choose_units(Arena *arena, VariableProbe *probe) {
    const double size = root_mean_square(probe->start, probe->count);
    probe->units = NEW_ARRAY(arena, double, probe->count);
    for (int64_t i = 0; i < probe->count; i++) {
        const bool is_apart = probe->count <= MOST_APART && probe->start[i] != 0 && fabs(probe->start[i]) < size / 1000;
        probe->units[i] = is_apart ? 100 * fabs(probe->start[i]) : size > 0 ? size : 1;
        probe->gradient[i] *= probe->units[i];
    }
}

static double worst_error(const GradientCheck *check, VariableProbe *probe) {
    double worst = 0;
    choose_units(check->arena, probe);
    double steepness = root_mean_square(probe->gradient, probe->count);
    probe->direction = NEW_ARRAY(check->arena, double, probe->count);
    probe->trial = NEW_ARRAY(check->arena, double, probe->count);
    for (int k = 0; k < DIRECTIONS && probe->count > 0; k++) {
        for (int64_t i = 0; i < probe->count; i++)
            probe->direction[i] = k == 0 && steepness > 0 ? probe->gradient[i] / steepness : random_weight(k, i);
        worst = fmax(worst, error_along(check, probe));
    }
    loss_at(check, probe, 0);
    return isfinite(steepness) || probe->count == 0 ? worst : INFINITY;
}

const double *finite_difference_errors(Lowering *lowering, Arena *arena, const Objective *objective) {
    Session *session = lowering->session;
    const int count = objective->variables.count;
    GradientCheck check = {arena, session, .loss_cell = device_allocate(session->device, arena, sizeof(double))};
    VariableProbe *probes = NEW_ARRAY(arena, VariableProbe, count);
    double *errors = NEW_ARRAY(arena, double, count);
    graph_require(lowering->graph, session_compute(session, objective->gradients.items, count));
    for (int i = 0; i < count; i++) {
        Variable *variable = objective->variables.items[i];
        probes[i] = (VariableProbe){variable, type_bytes(&variable->slot->type) / (int64_t)sizeof(double),
                                    host_copy(&check, variable->slot),
                                    .gradient = host_copy(&check, objective->gradients.items[i])};
    }
    for (int i = 0; i < count; i++)
        variable_make_live(lowering, arena, objective->variables.items[i]);
    check.loss_launch =
        launch_require(arena, session, &(Target){gp_cast(objective->loss, GP_FLOAT64)}, 1, PLAN_REPEATED);
    for (int i = 0; i < count; i++)
        errors[i] = worst_error(&check, &probes[i]);
    state_fix(lowering->state);
    return errors;
}
