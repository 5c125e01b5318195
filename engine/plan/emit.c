#include "plan/emit.h"

#include <assert.h>

typedef struct {
    Planner *planner;
    const FusionGroup *group;
    Step *step;
    Arena *arena;
    VECTOR(FusedInstruction) code;
    Table registers, arguments;
} Emitter;

/* Where in an item a point of the iteration space falls, and which part of a complex element is meant. */
typedef struct {
    Item *item;
    int64_t part;
    AxisMap map[GP_MAX_RANK];
} Access;

static Access at_own_point(Item *item, int part) {
    Access access = {item, part};
    for (int axis = 0; axis < item->value->type.rank; axis++)
        access.map[axis] = item->value->type.shape[axis] == 1 ? (AxisMap){-1, 0, 0} : (AxisMap){axis, 0, 1};
    return access;
}

static int add(Emitter *e, FusedInstruction instruction) {
    const int operands[] = {instruction.a, instruction.b, instruction.c};
    instruction.uniform = instruction.code < FUSED_STORE;
    for (int i = 0; i < COUNT_OF(operands); i++)
        instruction.uniform &= operands[i] < 0 || e->code.items[operands[i]].uniform;
    for (int axis = 0; axis < GP_MAX_RANK && fused_has_place(&instruction); axis++)
        instruction.uniform &= instruction.stride[axis] == 0;
    assert(instruction.a < e->code.count && instruction.b < e->code.count && instruction.c < e->code.count);
    PUSH(e->arena, e->code, instruction);
    return e->code.count - 1;
}

static FusedInstruction instruction_for(FusedCode code, const Item *item) {
    return (FusedInstruction){code, gp_real_dtype(item->value->type.dtype), .a = -1, .b = -1, .c = -1};
}

static int add_argument(Emitter *e, const void *key, StepOperand operand) {
    TableEntry *entry = table_entry(&e->arguments, &key, sizeof key);
    if (!entry->value) {
        entry->value = arena_copy(e->arena, &e->step->operands.count, sizeof(int));
        PUSH(e->planner->lasting, e->step->operands, operand);
    }
    return *(int *)entry->value;
}

static int buffer_argument(Emitter *e, Item *item, bool written) {
    Buffer *buffer = planner_buffer(e->planner, item);
    return add_argument(e, buffer, (StepOperand){.buffer = buffer, .written = written});
}

static FusedInstruction placed(FusedCode code, const Access *access) {
    const gp_type *type = &access->item->value->type;
    FusedInstruction instruction = instruction_for(code, access->item);
    int64_t stride = gp_is_complex(type->dtype) ? 2 : 1;
    instruction.offset = access->part;
    for (int axis = type->rank - 1; axis >= 0; stride *= type->shape[axis--]) {
        instruction.offset += stride * access->map[axis].start;
        if (access->map[axis].axis >= 0)
            instruction.stride[access->map[axis].axis] += stride * access->map[axis].step;
    }
    return instruction;
}

static int load(Emitter *e, const Access *access) {
    assert(access->item->role != ITEM_POINT || access->item->stored); /* fusion stores what another kernel reads */
    FusedInstruction instruction = placed(FUSED_LOAD, access);
    instruction.argument = buffer_argument(e, access->item, false);
    Access own = at_own_point(access->item, (int)access->part);
    if (gp_size(&access->item->value->type) != gp_size(e->group->space) || memcmp(access, &own, sizeof own) != 0)
        planner_buffer(e->planner, access->item)->crossed_at = e->planner->plan->steps.count;
    return add(e, instruction);
}

/* Small integers are compiled in, as they divide and index; other numbers are arguments, so that changing a
 * weight or a seed compiles nothing. */
static int number(Emitter *e, Item *item) {
    FusedInstruction instruction = instruction_for(FUSED_NUMBER, item);
    StepOperand operand = {.number = slot_of(item->value) ? item->value : NULL};
    const PlanEnvironment *environment = e->planner->environment;
    const void *known;
    if (!operand.number && environment->fetch(environment->context, item->value, &known) != BUILT)
        e->planner->failed = true;
    else if (!operand.number)
        memcpy(&operand.constant, known, (size_t)gp_dtype_size(instruction.dtype));
    int64_t integer =
        gp_is_inexact(instruction.dtype) ? INT64_MAX : element_as_integer(instruction.dtype, &operand.constant, 0);
    if (!operand.number && integer == (int32_t)integer) {
        instruction.code = FUSED_LITERAL;
        instruction.literal = operand.constant;
    } else
        instruction.argument = add_argument(e, item, operand);
    return add(e, instruction);
}

static int emit(Emitter *e, const Access *access);

static int emit_input(Emitter *e, const Access *access, int input, int64_t part) {
    Access through = *access;
    through.item = access->item->inputs[input];
    through.part = part;
    return emit(e, &through);
}

static int emit_view(Emitter *e, const Access *access) {
    const AxisMap *view = access->item->node->detail;
    Access source = {access->item->inputs[0], access->part};
    for (int axis = 0; axis < source.item->value->type.rank; axis++) {
        AxisMap outer = view[axis].axis < 0 ? (AxisMap){-1, 0, 0} : access->map[view[axis].axis];
        source.map[axis] =
            (AxisMap){outer.axis, view[axis].start + view[axis].step * outer.start, view[axis].step * outer.step};
    }
    return emit(e, &source);
}

static int emit_take(Emitter *e, const Access *access) {
    Item *source = access->item->inputs[0];
    FusedInstruction instruction = instruction_for(FUSED_TAKE, source);
    instruction.a = emit_input(e, access, 1, 0);
    instruction.argument = buffer_argument(e, source, false);
    instruction.offset = access->part;
    instruction.stride[0] = gp_is_complex(source->value->type.dtype) ? 2 : 1;
    planner_buffer(e->planner, source)->crossed_at = e->planner->plan->steps.count;
    return add(e, instruction);
}

static int emit_node(Emitter *e, const Access *access) {
    const Node *node = access->item->node;
    FusedInstruction instruction = instruction_for(FUSED_FUNCTION, access->item);
    switch (node->kind) {
    case NODE_IOTA:
        return add(e, placed(FUSED_POSITION, access));
    case NODE_VIEW:
        return emit_view(e, access);
    case NODE_TAKE:
        return emit_take(e, access);
    case NODE_PART:
        return emit_input(e, access, 0, node->code);
    case NODE_COMPLEX:
        return emit_input(e, access, (int)access->part, 0);
    case NODE_CAST:
        instruction.code = FUSED_CAST;
        break;
    case NODE_SELECT:
        instruction.code = FUSED_SELECT;
        break;
    case NODE_CHECK_INDEX: {
        int site = add_argument(e, node, (StepOperand){.constant.i32 = node->id + 1});
        instruction.b = add(e, (FusedInstruction){FUSED_NUMBER, GP_INT32, .argument = site, .a = -1, .b = -1, .c = -1});
        instruction.code = FUSED_CHECK_INDEX;
        instruction.offset = node->code;
        break;
    }
    default:
        instruction.function = (int32_t)node->code;
        break;
    }
    int32_t *operands[] = {&instruction.a, &instruction.b, &instruction.c};
    for (int i = 0; i < node->input_count && i < COUNT_OF(operands); i++)
        *operands[i] = emit_input(e, access, i, 0);
    return add(e, instruction);
}

static int emit(Emitter *e, const Access *access) {
    Item *item = access->item;
    size_t length = offsetof(Access, map) + (size_t)item->value->type.rank * sizeof(AxisMap);
    TableEntry *known = table_entry(&e->registers, access, length);
    if (known->value)
        return *(const int *)known->value;
    int result;
    if (item->role == ITEM_NUMBER)
        result = number(e, item);
    else if (item->role != ITEM_INLINE && item->group != e->group)
        result = load(e, access);
    else
        result = item->role == ITEM_COPY ? emit_input(e, access, 0, access->part) : emit_node(e, access);
    known->value = arena_copy(e->arena, &result, sizeof result);
    return result;
}

/* Emits what an item's stores and reductions need, and with `closing` those themselves. */
static void emit_item(Emitter *e, Item *item, bool closing) {
    if (item->role != ITEM_REDUCE && !item->stored)
        return;
    for (int part = 0; part <= gp_is_complex(item->value->type.dtype); part++) {
        Access access = at_own_point(item->role == ITEM_REDUCE ? item->inputs[0] : item, part);
        FusedInstruction instruction =
            item->role == ITEM_REDUCE ? instruction_for(FUSED_REDUCE, item) : placed(FUSED_STORE, &access);
        instruction.a = emit(e, &access);
        if (!closing)
            continue;
        instruction.function = item->role == ITEM_REDUCE ? (int32_t)(Reduce){.code = item->node->code}.reduction : 0;
        instruction.argument = buffer_argument(e, item, true);
        add(e, instruction);
    }
}

static bool strides_continue(const FusedProgram *program, int outer, const FusedInstruction *code, int axis,
                             int64_t length) {
    for (int i = 0; i < program->count; i++)
        if (fused_has_place(&code[i]) && program->code[i].stride[outer] != code[i].stride[axis] * length)
            return false;
    return true;
}

/* Appends the kept or the reduced axes, merging neighbours that every access walks as one. */
static void add_axes(FusedProgram *program, const FusedInstruction *code, const gp_type *space, uint32_t axes) {
    int first = program->rank;
    for (int axis = 0; axis < space->rank; axis++) {
        int64_t length = space->shape[axis];
        if (!(axes >> axis & 1) || length == 1)
            continue;
        if (program->rank == first || !strides_continue(program, program->rank - 1, code, axis, length))
            program->shape[program->rank++] = 1;
        program->shape[program->rank - 1] *= length;
        for (int i = 0; i < program->count; i++)
            if (fused_has_place(&code[i]))
                program->code[i].stride[program->rank - 1] = code[i].stride[axis];
    }
}

/* Workers should differ along the axis that is last in memory, unless it is too short to keep them busy. */
static bool runs_across(const gp_type *space, uint32_t reduced_axes) {
    int64_t kept = 1;
    int64_t reduced = 1;
    bool last_is_kept = false;
    for (int axis = 0; axis < space->rank; axis++) {
        *(reduced_axes >> axis & 1 ? &reduced : &kept) *= space->shape[axis];
        if (space->shape[axis] > 1)
            last_is_kept = !(reduced_axes >> axis & 1);
    }
    return reduced_axes && (last_is_kept ? kept >= 32 || kept > reduced : reduced < 32 && kept > reduced);
}

static FusedProgram *assemble(const Emitter *e) {
    uint32_t reduced = e->group->reduced_axes;
    FusedProgram *program = arena_alloc(e->arena, sizeof *program + (size_t)e->code.count * sizeof *program->code);
    program->count = e->code.count;
    program->arguments = e->step->operands.count;
    program->guarded = e->planner->plan->mode == PLAN_UPDATE;
    program->across = runs_across(e->group->space, reduced);
    for (int i = 0; i < program->count; i++) {
        program->code[i] = e->code.items[i];
        if (fused_has_place(&program->code[i]))
            memset(program->code[i].stride, 0, sizeof program->code[i].stride);
    }
    add_axes(program, e->code.items, e->group->space, reduced ? ~reduced : 0);
    program->kept_rank = program->rank;
    add_axes(program, e->code.items, e->group->space, reduced ? reduced : GP_ALL_AXES);
    return program;
}

void planner_emit_fused(Planner *planner, const FusionGroup *group, Step *step) {
    assert(group->space && group->items.count > 0);
    Arena *arena = arena_create(planner->arena);
    Emitter e = {planner, group, step, arena, .registers = {.arena = arena}, .arguments = {.arena = arena}};
    RESERVE(arena, e.code, group->operations);
    for (int closing = 0; closing < 2; closing++)
        for (int i = 0; i < group->items.count; i++)
            emit_item(&e, group->items.items[i], closing);
    for (int i = 0; i < group->items.count; i++)
        PUSH(planner->lasting, step->nodes, group->items.items[i]->node);
    Device *device = planner->environment->device;
    step->kernel = device_kernel(device, assemble(&e));
    step->workspace.bytes = fused_workspace(step->kernel->program, device->stream.backend);
    arena_destroy(arena);
}
