#include "plan/emit.h"

#include "plan/components.h"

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

static Access at_own_point(const Emitter *e, Item *item, int64_t component, int64_t part) {
    const gp_type *type = &item->value->type;
    const int leading = e->group->by_components ? MAX(type->rank - e->group->space->rank, 0) : 0;
    Access access = {item, part};
    for (int axis = 0; axis < type->rank; axis++)
        access.map[axis] = type->shape[axis] == 1 ? (AxisMap){-1, 0, 0}
                           : axis < leading       ? (AxisMap){-1, component, 0}
                                                  : (AxisMap){axis - leading, 0, 1};
    return access;
}

static int64_t components_of(const Emitter *e, const Item *item) {
    return e->group->by_components ? MAX(gp_size(&item->value->type) / gp_size(e->group->space), 1) : 1;
}

static const Scalar *literal_in(const Emitter *e, int source) {
    return source >= 0 && e->code.items[source].code == FUSED_LITERAL ? &e->code.items[source].literal : NULL;
}

/* What depends only on the component is known now, so each component has just its own branch of a select. */
static FusedInstruction folded(const Emitter *e, FusedInstruction instruction) {
    FusedInstruction literal = {FUSED_LITERAL, instruction.dtype, .a = -1, .b = -1, .c = -1, .uniform = true};
    const Scalar *a = literal_in(e, instruction.a);
    const Scalar *b = instruction.b < 0 ? a : literal_in(e, instruction.b);
    if (gp_is_inexact(instruction.dtype))
        return instruction;
    if (instruction.code == FUSED_POSITION && instruction.uniform)
        scalar_cast(GP_INT64, instruction.dtype, &instruction.offset, &literal.literal);
    else if (instruction.code == FUSED_FUNCTION && a && b)
        scalar_apply((gp_function)instruction.function, e->code.items[instruction.a].dtype, a, b, &literal.literal);
    else
        return instruction;
    return literal;
}

static int add(Emitter *e, FusedInstruction instruction) {
    const int operands[] = {instruction.a, instruction.b, instruction.c};
    instruction.uniform = instruction.code < FUSED_STORE;
    for (int i = 0; i < COUNT_OF(operands); i++)
        instruction.uniform &= operands[i] < 0 || e->code.items[operands[i]].uniform;
    for (int axis = 0; axis < GP_MAX_RANK && fused_has_place(&instruction); axis++)
        instruction.uniform &= instruction.stride[axis] == 0;
    assert(instruction.a < e->code.count && instruction.b < e->code.count && instruction.c < e->code.count);
    PUSH(e->arena, e->code, e->group->by_components ? folded(e, instruction) : instruction);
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
    const int64_t components = components_of(e, access->item);
    const Access own = at_own_point(e, access->item, components > 1 ? access->map[0].start : 0, access->part);
    if (gp_size(&access->item->value->type) != components * gp_size(e->group->space) ||
        memcmp(access, &own, sizeof own) != 0)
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

/* The same point of the input of an item that changes the components. */
static int emit_component(Emitter *e, const Access *access, int64_t component) {
    Access source = {access->item->inputs[0], access->part};
    const gp_type *type = &source.item->value->type;
    const int points = components_points(type).rank;
    const int shift = access->item->value->type.rank - type->rank;
    for (int axis = 0; axis < type->rank; axis++)
        source.map[axis] =
            axis >= type->rank - points ? access->map[axis + shift] : (AxisMap){-1, axis == 0 ? component : 0, 0};
    return emit(e, &source);
}

static int converted(Emitter *e, int source, gp_dtype dtype) {
    const FusedInstruction cast = {FUSED_CAST, dtype, .a = source, .b = -1, .c = -1};
    return e->code.items[source].dtype == dtype ? source : add(e, cast);
}

/* A reduction's terms at one point, combined in the precision and the order of any other reduction. */
static int combine(Emitter *e, const Item *item, const int *terms, int64_t count) {
    FusedInstruction reduce = instruction_for(FUSED_REDUCE, item);
    reduce.function = (int32_t)(Reduce){.code = item->node->code}.reduction;
    const gp_dtype wide = fused_accumulator(&reduce);
    int result =
        add(e, (FusedInstruction){FUSED_LITERAL, wide, .a = -1, .b = -1, .c = -1, .literal = fused_identity(&reduce)});
    for (int64_t i = 0; i < count; i++) {
        const int term = converted(e, terms[i], wide);
        result = add(e, (FusedInstruction){FUSED_FUNCTION, wide, fused_combiner(&reduce), .a = result, term, -1});
    }
    return converted(e, result, reduce.dtype);
}

static int emit_over_components(Emitter *e, const Access *access) {
    const int64_t count = access->item->inputs[0]->value->type.shape[0];
    int terms[MOST_COMPONENTS];
    for (int64_t component = 0; component < count; component++)
        terms[component] = emit_component(e, access, component);
    return combine(e, access->item, terms, count);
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
    if (item_changes_components(access->item))
        return node->kind == NODE_REDUCE ? emit_over_components(e, access) : emit_component(e, access, 0);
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
    case NODE_SELECT: {
        const Scalar *condition = literal_in(e, emit_input(e, access, 0, 0));
        if (condition && e->group->by_components)
            return emit_input(e, access, element_as_integer(GP_BOOL, condition, 0) ? 1 : 2, 0);
        instruction.code = FUSED_SELECT;
        break;
    }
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

/* These emit what an item's reduction or stores need, and with `closing` those themselves. */
static void emit_reduction(Emitter *e, Item *item, bool closing) {
    const int64_t count = components_of(e, item->inputs[0]);
    int terms[MOST_COMPONENTS] = {0};
    for (int64_t component = 0; component < count; component++) {
        const Access access = at_own_point(e, item->inputs[0], component, 0);
        terms[component] = emit(e, &access);
    }
    if (!closing)
        return;
    FusedInstruction instruction = instruction_for(FUSED_REDUCE, item);
    instruction.a = count > 1 ? combine(e, item, terms, count) : terms[0];
    instruction.function = (int32_t)(Reduce){.code = item->node->code}.reduction;
    instruction.argument = buffer_argument(e, item, true);
    add(e, instruction);
}

static void emit_stores(Emitter *e, Item *item, bool closing) {
    const int parts = gp_is_complex(item->value->type.dtype) ? 2 : 1;
    for (int64_t i = 0; item->stored && i < components_of(e, item) * parts; i++) {
        const Access access = at_own_point(e, item, i / parts, i % parts);
        FusedInstruction instruction = placed(FUSED_STORE, &access);
        instruction.a = emit(e, &access);
        if (!closing)
            continue;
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
        FOR_EACH (Item *item, group->items)
            (item->role == ITEM_REDUCE ? emit_reduction : emit_stores)(&e, item, closing);
    for (int i = 0; i < group->items.count; i++)
        PUSH(planner->lasting, step->nodes, group->items.items[i]->node);
    Device *device = planner->environment->device;
    step->kernel = device_kernel(device, assemble(&e));
    step->workspace.bytes = fused_workspace(step->kernel->program, device->stream.backend);
    arena_destroy(arena);
}
