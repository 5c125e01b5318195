#include "solve/solver.h"

#include "core/clock.h"

Solver *solver_create(Lowering *lowering, Context *context, const Ranks *ranks) {
    return NEW_WITH(lowering->arena, Solver, lowering->arena, context, lowering->graph, lowering->session, lowering,
                    lowering->state, ranks);
}

void solver_end_phase(Solver *solver, const char *phase) {
    if (session_is_dry(solver->session))
        return;
    int i = 0;
    while (i < solver->phase_times.count && !text_equal(solver->phase_times.items[i].name, phase))
        i++;
    if (i == solver->phase_times.count)
        PUSH(solver->arena, solver->phase_times, (PhaseTime){text_format(solver->arena, "%s", phase)});
    const double now = clock_seconds();
    solver->phase_times.items[i].seconds += now - solver->context->phase_began;
    solver->context->phase_began = now;
}
