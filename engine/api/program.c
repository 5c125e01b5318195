#include "api/program.h"

#include "core/type.h"
#include "ir/leaves.h"

enum { GPU_ALIGNMENT = 16 }; /* of the widest load */

gp_program *program_begin(Family *family) {
    return NEW_WITH(family->arena, gp_program, family, .shortcuts = {.arena = family->arena});
}

static void add_operand(Arena *arena, Operands *operands, gp_value *value, gp_operand described) {
    described.name = text_format(arena, "%s", described.name);
    described.dtype = value->type.dtype;
    described.rank = value->type.rank;
    described.shape = value->type.shape;
    described.differentiable &= gp_is_inexact(value->type.dtype);
    PUSH(arena, operands->values, value);
    PUSH(arena, operands->described, described);
}

gp_value *program_add_input(gp_program *program, const gp_type *type, gp_operand described) {
    Family *family = program->family;
    gp_value *slot = graph_slot(family->session->graph, SLOT_ARGUMENT, program->inputs.values.count, type, false);
    add_operand(family->arena, &program->inputs, slot, described);
    return slot;
}

void program_add_output(gp_program *program, gp_value *value, gp_operand described) {
    add_operand(program->family->arena, &program->outputs, gp_settle(value), described);
}

static bool can_find_fault(const Plan *plan) {
    bool can = plan->notices.count > 0;
    FOR_EACH (const Step *step, plan->steps)
        FOR_EACH (const Node *node, step->nodes)
            can |= node->kind == NODE_CHECK_INDEX || (node->op && node->op->fault);
    return can;
}

static void prepare_posting(gp_program *program) {
    Arena *arena = program->launch->arena;
    Device *device = program->launch->device;
    const Plan *plan = program->launch->plan;
    bool *are_errors = NEW_ARRAY(arena, bool, plan->notices.count);
    for (int i = 0; i < plan->notices.count; i++)
        are_errors[i] = plan->notices.items[i]->code == GP_ERROR;
    void *on_device = device_allocate(device, arena, plan->notices.count);
    device_upload(device, on_device, are_errors, plan->notices.count);
    program->posting = (Posting){.mailbox = device->ops->pin(device, arena, program->findings_bytes),
                                 .are_errors = on_device,
                                 .notice_count = plan->notices.count,
                                 .output_count = plan->target_count,
                                 .output_bytes = program->output_bytes};
    if (program->posting.mailbox)
        memset(program->posting.mailbox, 0, (size_t)program->findings_bytes);
}

static void lay_out_memory(gp_program *program) {
    const Plan *plan = program->launch->plan;
    const Device *device = program->launch->device;
    const bool is_gpu = device->stream.backend == GP_CUDA;
    program->output_bytes = NEW_ARRAY(program->launch->arena, int64_t, plan->target_count);
    for (int i = 0; i < plan->target_count; i++)
        program->output_bytes[i] = type_bytes(&program->outputs.values.items[i]->type);
    if (!is_gpu || can_find_fault(plan))
        program->findings_bytes = (int64_t)(sizeof(Findings) + (size_t)plan->notices.count * sizeof(int64_t));
    if (is_gpu && program->findings_bytes)
        prepare_posting(program);
    if (is_gpu && !plan->needs_host && plan->steps.count > 0 && !program->family->eager)
        program->placements = NEW_WITH(program->launch->arena, Placements, program->launch->arena,
                                       program->inputs.values.count + plan->target_count + 1);
    program->device_bytes = device_run_bytes(device);
    const int64_t bytes = plan->scratch_bytes + workspace_padded(program->findings_bytes) + program->device_bytes;
    program->interface = (gp_interface){
        program->inputs.described.items, program->outputs.described.items,        program->inputs.values.count,
        program->outputs.values.count,   bytes ? bytes + WORKSPACE_ALIGNMENT : 0, is_gpu ? GPU_ALIGNMENT : 1};
}

gp_program *program_plan(gp_program *program) {
    Family *family = program->family;
    Session *session = family->session;
    const Values *outputs = &program->outputs.values;
    Target *targets = NEW_ARRAY(family->diagnostics.arena, Target, outputs->count);
    for (int i = 0; i < outputs->count; i++)
        targets[i].value = outputs->items[i];
    session->substitutions = &program->shortcuts;
    program->launch = launch_create(family->arena, session, targets, outputs->count, PLAN_CALLED);
    session->substitutions = NULL;
    if (!program->launch)
        return NULL;
    lay_out_memory(program);
    if (!session_finish(session, NULL)) /* the caller's stream would not wait for the constants */
        return NULL;
    PUSH(family->arena, family->programs, program);
    return program;
}

const gp_interface *gp_program_interface(const gp_program *program) {
    return &program->interface;
}

void gp_program_destroy(gp_program *program) {
    if (program)
        family_destroy(program->family);
}
