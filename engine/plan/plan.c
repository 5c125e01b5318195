/* Runs the planner's passes, and turns their groups into steps. */
#include "exec/batch_loop.h"
#include "ir/call.h"
#include "plan/planner.h"

Buffer *planner_buffer(Planner *planner, Item *item) {
    item = item->holder;
    if (!item->buffer) {
        item->buffer = NEW(planner->plan->arena, Buffer);
        *item->buffer = (Buffer){item->role == ITEM_INPUT ? BUFFER_INPUT : BUFFER_SCRATCH, item->value,
                                 .bytes = type_bytes(&item->value->type), .last_step = -1, .crossed_at = -1};
    }
    return item->buffer;
}

static void describe_kernel(Planner *planner, const Item *kernel, Step *step) {
    Arena *arena = planner->plan->arena;
    const Node *node = kernel->node;
    PUSH(arena, step->nodes, node);
    planner->plan->needs_host |= !node->op;
    for (int i = 0; i < kernel->input_count; i++)
        PUSH(arena, step->operands,
             (StepOperand){kernel->inputs[i] ? planner_buffer(planner, kernel->inputs[i]) : NULL});
    for (int i = 0; i < node->output_count; i++)
        PUSH(arena, step->operands, (StepOperand){planner_buffer(planner, kernel->results[i]), .written = true});
    if (node->op && node->op->workspace) {
        gp_call call = call_of_node(node);
        call.stream = &planner->session->device->stream;
        step->workspace.bytes = node->op->workspace(&call);
    }
}

static bool has_work(const FusionGroup *group) {
    const Node *node = group->items.items[0]->node;
    bool work = group->space && gp_size(group->space) > 0;
    for (int i = 0; !group->space && i < node->output_count; i++)
        work |= gp_size(&node->outputs[i].type) > 0;
    return work;
}

static void add_step(Planner *planner, const FusionGroup *group) {
    Plan *plan = planner->plan;
    if (!has_work(group))
        return;
    Step *step = NEW(plan->arena, Step);
    if (group->space)
        planner_emit_fused(planner, group, step);
    else
        describe_kernel(planner, group->items.items[0], step);
    for (int i = 0; i < step->operands.count; i++) {
        Buffer *buffer = step->operands.items[i].buffer;
        if (!buffer)
            continue;
        int64_t touched =
            group->space ? gp_size(group->space) * gp_dtype_size(buffer->value->type.dtype) : buffer->bytes;
        step->bytes += touched < buffer->bytes ? touched : buffer->bytes;
        buffer->last_step = plan->steps.count;
        if (step->operands.items[i].written)
            buffer->written_at = plan->steps.count;
    }
    PUSH(plan->arena, plan->steps, step);
}

/* An output may take a slot's memory only if nothing reads the slot afterwards, or meanwhile at other places.
 * Otherwise it is made in scratch memory, and copied at the end. */
static void postpone_unsafe_overwrites(Planner *planner) {
    Table slots = {.arena = planner->arena};
    for (int i = 0; i < planner->items.count; i++)
        if (planner->items.items[i]->role == ITEM_INPUT)
            table_set_pointer(&slots, planner->items.items[i]->value, planner->items.items[i]->buffer);
    for (int i = 0; i < planner->targets.count; i++) {
        Item *item = planner->target_items.items[i];
        Buffer *output = planner_buffer(planner, item);
        const Buffer *slot = table_get_pointer(&slots, planner->targets.items[i].overwrites);
        if (!slot || (slot->last_step <= output->written_at && slot->crossed_at < output->written_at))
            continue;
        Item *copy = planner_add_item(planner, ITEM_COPY, item->value, item);
        *planner_buffer(planner, copy) = *output;
        output->kind = BUFFER_SCRATCH;
        copy->group = NEW(planner->arena, FusionGroup);
        *copy->group = (FusionGroup){.items = {&copy, 1, 1}, .space = &item->value->type};
        add_step(planner, copy->group);
    }
}

static bool compile(Planner *planner) {
    Plan *plan = planner->plan;
    Device *device = plan->session->device;
    const int64_t runs = plan->mode == PLAN_ONCE     ? 1
                         : plan->mode == PLAN_NESTED ? plan->session->nested_runs
                                                     : plan->session->expected_runs;
    const bool may_interpret = runs > 0 && device->ops->interpret && !plan->session->debug.compile;
    VECTOR(Kernel *) kernels = {0};
    int most_operands = 0;
    for (int i = 0; i < plan->steps.count; i++) {
        Step *step = plan->steps.items[i];
        step->interpreted = step->kernel && may_interpret && device->ops->worth_interpreting(step->kernel, runs);
        if (step->kernel && !step->interpreted)
            PUSH(planner->arena, kernels, step->kernel);
        most_operands = step->operands.count > most_operands ? step->operands.count : most_operands;
    }
    plan->arguments = NEW_ARRAY(plan->arena, Scalar, most_operands);
    device->ops->compile(device, kernels.items, kernels.count);
    return session_check_device(plan->session);
}

static bool reserve_memory(Plan *plan) {
    Session *session = plan->session;
    for (int i = 0; i < plan->notices.count; i++) {
        plan->notices.items[i].count = device_allocate(session->device, plan->arena, sizeof(int64_t));
        session->device->ops->fill(session->device, plan->notices.items[i].count, 0, sizeof(int64_t));
    }
    if (plan->mode == PLAN_NESTED)
        return session_check_device(session);
    if (plan->mode != PLAN_ONCE)
        return session_reserve_scratch(session, plan->scratch_bytes);
    plan->own_scratch = device_allocate(session->device, plan->arena, plan->scratch_bytes);
    return session_check_device(session);
}

bool plans_share_scratch(Plan *const *nested, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes = nested[i]->scratch_bytes > bytes ? nested[i]->scratch_bytes : bytes;
    char *scratch = device_allocate(nested[0]->session->device, nested[0]->arena, bytes);
    for (int i = 0; i < count; i++)
        nested[i]->own_scratch = scratch;
    return session_check_device(nested[0]->session);
}

/* A plan that runs once makes its collects' loops as it comes to them, so that they take their memory in turn. */
static bool prepare_collects(Plan *plan) {
    for (int i = 0; i < plan->steps.count && plan->mode != PLAN_ONCE; i++) {
        Step *step = plan->steps.items[i];
        if (!step->kernel && step->nodes.items[0]->kind == NODE_COLLECT &&
            !(step->batch_loop = batch_loop_create(plan->arena, plan->session, step->nodes.items[0], NULL)))
            return false;
    }
    return true;
}

Plan *plan_create(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode) {
    Plan *plan = NEW(owner, Plan);
    *plan = (Plan){.arena = arena_create(owner), .session = session, .mode = mode, .target_count = count};
    Planner planner = {.arena = arena_create(owner), .plan = plan, .session = session};
    for (int i = 0; i < count; i++)
        PUSH(planner.arena, planner.targets, targets[i]);

    planner_collect(&planner);
    planner_group(&planner);
    for (int i = 0; i < planner.groups.count; i++)
        add_step(&planner, planner.groups.items[i]);
    postpone_unsafe_overwrites(&planner);
    planner_place_buffers(&planner);

    bool ready = !planner.failed && compile(&planner) &&
                 session_provide(session, planner.inputs.items, planner.inputs.count, mode != PLAN_ONCE) &&
                 prepare_collects(plan) && reserve_memory(plan);
    arena_destroy(planner.arena);
    if (ready && session->observe)
        session->observe(session->observer, plan);
    return ready ? plan : NULL;
}
