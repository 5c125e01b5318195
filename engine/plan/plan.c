#include "plan/plan.h"

#include "ir/call.h"
#include "plan/components.h"
#include "plan/emit.h"
#include "plan/fusion.h"
#include "plan/placement.h"
#include "plan/roles.h"

#include <assert.h>

static void describe_kernel(Planner *planner, const Item *kernel, Step *step) {
    assert(kernel->role == ITEM_KERNEL);
    Arena *arena = planner->lasting;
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
        call.stream = &planner->environment->device->stream;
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
    Step *step = NEW(planner->lasting, Step);
    if (group->space)
        planner_emit_fused(planner, group, step);
    else
        describe_kernel(planner, group->items.items[0], step);
    const int components = group->by_components ? MOST_COMPONENTS : 1;
    FOR_EACH_ADDRESS (const StepOperand *operand, step->operands) {
        Buffer *buffer = operand->buffer;
        if (!buffer)
            continue;
        int64_t touched = group->space ? gp_size(group->space) * components * gp_dtype_size(buffer->value->type.dtype)
                                       : buffer->bytes;
        step->bytes += MIN(touched, buffer->bytes);
        buffer->last_step = plan->steps.count;
        if (operand->written)
            buffer->written_at = plan->steps.count;
    }
    PUSH(planner->lasting, plan->steps, step);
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
        copy->group = NEW_WITH(planner->arena, FusionGroup, .items = {&copy, 1, 1}, .space = &item->value->type);
        add_step(planner, copy->group);
    }
}

const Plan *plan_create(Arena *arena, const PlanEnvironment *environment, const Target *targets, int count,
                        PlanMode mode) {
    Plan *plan = NEW_WITH(arena, Plan, mode, .target_count = count);
    Planner planner = {arena_create(arena), arena, plan, environment};
    for (int i = 0; i < count; i++)
        PUSH(planner.arena, planner.targets, targets[i]);

    planner_assign_roles(&planner);
    planner_fuse(&planner);
    FOR_EACH (FusionGroup *group, planner.groups)
        add_step(&planner, group);
    assert(planner.target_items.count == count + plan->notices.count);
    postpone_unsafe_overwrites(&planner);
    planner_place_buffers(&planner);
    arena_destroy(planner.arena);
    return planner.failed ? NULL : plan;
}
