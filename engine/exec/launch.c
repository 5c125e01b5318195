#include "exec/launch.h"

#include "exec/batch_loop.h"

#include <assert.h>

static bool is_live(void *session, const gp_value *value) {
    return session_is_live(session, value);
}

static bool is_held(void *session, const gp_value *value) {
    return session_state(session, value)->data;
}

static bool is_owned(void *session, const gp_value *value) {
    return session_owns(session, value);
}

static Outcome fetch(void *session, gp_value *constant, const void **host) {
    return session_fetch(session, constant, host);
}

static bool compile(Launch *launch) {
    const Plan *plan = launch->plan;
    Session *session = launch->session;
    Device *device = session->device;
    const int64_t runs = plan->mode == PLAN_ONCE     ? 1
                         : plan->mode == PLAN_NESTED ? session->nested_runs
                                                     : session->expected_runs;
    const bool may_interpret = runs > 0 && device->ops->interpret && !session->debug.compile;
    VECTOR(Kernel *) kernels = {0};
    launch->steps = NEW_ARRAY(launch->arena, StepState, plan->steps.count);
    for (int i = 0; i < plan->steps.count; i++) {
        const Step *step = plan->steps.items[i];
        launch->steps[i].interpreted =
            step->kernel && may_interpret && device->ops->worth_interpreting(step->kernel, runs);
        if (step->kernel && !launch->steps[i].interpreted)
            PUSH(launch->arena, kernels, step->kernel);
        launch->most_operands = MAX(step->operands.count, launch->most_operands);
    }
    launch->arguments = NEW_ARRAY(launch->arena, Scalar, launch->most_operands);
    device->ops->compile(device, kernels.items, kernels.count);
    return session_check_device(session);
}

/* A plan that runs once makes its collects' loops as it comes to them, so that they take their memory in turn. */
static bool prepare_collects(Launch *launch) {
    const Plan *plan = launch->plan;
    for (int i = 0; i < plan->steps.count && plan->mode != PLAN_ONCE; i++) {
        const Step *step = plan->steps.items[i];
        if (!step_is_collect(step))
            continue;
        launch->steps[i].batch_loop = batch_loop_create(launch->arena, launch->session, step->nodes.items[0], NULL);
        if (!launch->steps[i].batch_loop)
            return false;
    }
    return true;
}

static bool reserve_memory(Launch *launch) {
    const Plan *plan = launch->plan;
    Session *session = launch->session;
    if (plan->mode == PLAN_CALLED)
        return true;
    launch->notice_counts = NEW_ARRAY(launch->arena, void *, plan->notices.count);
    for (int i = 0; i < plan->notices.count; i++) {
        launch->notice_counts[i] = device_allocate(session->device, launch->arena, sizeof(int64_t));
        device_fill(session->device, launch->notice_counts[i], 0, sizeof(int64_t));
    }
    if (plan->mode == PLAN_NESTED)
        return session_check_device(session);
    if (plan->mode != PLAN_ONCE)
        return session_reserve_scratch(session, plan->scratch_bytes);
    launch->own_scratch = device_allocate(session->device, launch->arena, plan->scratch_bytes);
    return session_check_device(session);
}

Launch *launch_create(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode) {
    const PlanEnvironment environment = {session->device,
                                         session->is_host,
                                         session->debug.unfused,
                                         mode == PLAN_ONCE ? NULL : session->substitutions,
                                         session,
                                         is_live,
                                         is_held,
                                         is_owned,
                                         fetch};
    Arena *arena = arena_create(owner);
    const Plan *plan = plan_create(arena, &environment, targets, count, mode);
    Launch *launch = NEW_WITH(arena, Launch, arena, session, plan, session->device);
    const bool ready = plan && compile(launch) &&
                       session_provide(session, plan->inputs.items, plan->inputs.count, mode != PLAN_ONCE) &&
                       prepare_collects(launch) && reserve_memory(launch);
    if (ready && session->observe)
        session->observe(session->observer, session->phase, plan);
    return ready ? launch : NULL;
}

Launch *launch_require(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode) {
    Launch *launch = launch_create(owner, session, targets, count, mode);
    graph_require(session->graph, launch && session_check_device(session));
    return launch;
}

bool launches_share_scratch(Launch *const *nested, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        assert(nested[i]->plan->mode == PLAN_NESTED);
        bytes = MAX(nested[i]->plan->scratch_bytes, bytes);
    }
    char *scratch = device_allocate(nested[0]->session->device, nested[0]->arena, bytes);
    for (int i = 0; i < count; i++)
        nested[i]->own_scratch = scratch;
    return session_check_device(nested[0]->session);
}
