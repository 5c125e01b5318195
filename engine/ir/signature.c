#include "ir/signature.h"

#include "core/hash.h"
#include "core/type.h"
#include "ir/call.h"
#include "ir/collect.h"
#include "ir/file_gather.h"
#include "ir/walk.h"

static void follow_all(void *context, gp_value *value, Arena *arena, Values *next) {
    const Node *node = value->node;
    follow_actual_inputs(NULL, value, arena, next);
    if (node->kind != NODE_COLLECT)
        return;
    const CollectLoop *loop = node->detail;
    PUSH(arena, *next, loop->batches.items);
    PUSH(arena, *next, loop->bodies[FULL_BATCH]);
}

static uint64_t with_value(uint64_t hash, const Table *known, const gp_value *value) {
    return hash_number(hash, value ? *(const uint64_t *)table_get_pointer(known, value->actual) : 0);
}

static uint64_t with_setting(uint64_t hash, gp_kind kind, const Bound *bound) {
    switch (kind) {
    case GP_INTEGERS:
    case GP_REALS:
        return hash_bytes(hash, bound->integers, (size_t)bound->count * sizeof(int64_t));
    case GP_TEXT:
        return hash_text(hash, bound->text);
    case GP_INPUT:
        return hash_text(hash, gp_file_name(bound->input));
    case GP_INPUTS:
        for (int i = 0; i < bound->count; i++)
            hash = hash_text(hash, gp_file_name(bound->inputs[i]));
        return hash;
    case GP_TEXTS:
        for (int i = 0; i < bound->count; i++)
            hash = hash_text(hash, bound->texts[i]);
        return hash;
    default:
        return hash_number(hash, (uint64_t)bound->integer);
    }
}

static uint64_t with_call(uint64_t hash, const Node *call) {
    const Bound *bound = call->detail;
    hash = hash_number(hash_text(hash, call->op->name), (uint64_t)call->op->variant);
    for (int p = 0; call->op->parameters[p].name; p++) {
        hash = hash_number(hash, (uint64_t)bound[p].count);
        hash = bound[p].count < 0 ? hash : with_setting(hash, call->op->parameters[p].kind, &bound[p]);
    }
    return hash;
}

static uint64_t with_reading(uint64_t hash, const FileWindow *reading) {
    hash = hash_number(hash_text(hash, reading->source->name), reading->source->selection);
    return hash_bytes(hash, &reading->window, sizeof reading->window);
}

static uint64_t with_detail(uint64_t hash, const Table *known, const gp_value *value) {
    const Node *node = value->node;
    const FileGather *gather = node->detail;
    const CollectLoop *loop = node->detail;
    const Backward *backward = node->detail;
    switch (node->kind) {
    case NODE_LITERAL:
        return hash_bytes(hash, node->detail, (size_t)type_bytes(&value->type));
    case NODE_SLOT:
        return hash_bytes(hash, node->detail, offsetof(Slot, marked_start));
    case NODE_READ:
        return with_reading(hash, node->detail);
    case NODE_FILE_GATHER:
        return hash_bytes(with_reading(hash, &gather->reading), &gather->first,
                          sizeof *gather - offsetof(FileGather, first));
    case NODE_VIEW:
        return hash_bytes(hash, node->detail, (size_t)node->inputs[0]->type.rank * sizeof(AxisMap));
    case NODE_CALL:
        return with_call(hash, node);
    case NODE_BACKWARD:
        return hash_bytes(with_call(hash, backward->forward), backward->wanted, (size_t)backward->forward->input_count);
    case NODE_COLLECT:
        hash = with_value(hash_number(hash, (uint64_t)loop->batches.size), known, loop->batches.items);
        return with_value(hash, known, loop->bodies[FULL_BATCH]);
    default:
        return hash;
    }
}

uint64_t node_signature(Arena *arena, const Node *node) {
    Arena *scratch = arena_create(arena);
    Table known = {.arena = scratch};
    const Values order = graph_walk(scratch, &node->outputs, 1, follow_all, NULL);
    uint64_t hash = 0;
    FOR_EACH (const gp_value *value, order) {
        const Node *own = value->node;
        const int64_t facts[] = {own->kind, own->code, value - own->outputs, value->type.dtype, value->weak};
        hash = hash_bytes(hash_bytes(0, facts, sizeof facts), value->type.shape,
                          (size_t)value->type.rank * sizeof(int64_t));
        for (int k = 0; k < own->input_count; k++)
            hash = with_value(hash, &known, own->inputs[k]);
        hash = with_detail(hash, &known, value);
        table_set_pointer(&known, value, arena_copy(scratch, &hash, sizeof hash));
    }
    arena_destroy(scratch);
    return hash;
}
