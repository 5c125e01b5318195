#include "exec/partial_results.h"

#include "core/clock.h"
#include "core/type.h"
#include "ir/signature.h"

#include <assert.h>

CheckpointAction checkpoint_action(PartialResults *partials) {
    assert(partials->save);
    partials->look_ahead(partials->owner);
    const bool stops =
        (partials->stop && *partials->stop) || (partials->last_chance && ++partials->chances >= partials->last_chance);
    return stops ? SAVE_AND_STOP : clock_seconds() >= partials->due ? SAVE : CARRY_ON;
}

CheckpointAction checkpoint_action_agreed(PartialResults *partials) {
    return (CheckpointAction)ranks_max(partials->ranks, checkpoint_action(partials));
}

static PartialResult *find(const PartialResults *partials, uint64_t signature, bool in_file) {
    for (int i = 0; i < partials->entries.count; i++)
        if (partials->entries.items[i]->signature == signature && (partials->entries.items[i]->file != 0) == in_file)
            return partials->entries.items[i];
    return NULL;
}

const PartialResult *partials_find(const PartialResults *partials, const Node *node, bool in_file) {
    return partials->entries.count ? find(partials, node_signature(partials->arena, node), in_file) : NULL;
}

PartialResult *partials_begin(PartialResults *partials, const Node *node, int64_t file) {
    const uint64_t signature = node_signature(partials->arena, node);
    PartialResult *entry = find(partials, signature, file != 0);
    if (!entry) {
        entry = NEW(partials->arena, PartialResult);
        PUSH(partials->arena, partials->entries, entry);
    }
    arena_destroy(entry->arena);
    *entry =
        (PartialResult){arena_create(partials->arena), signature, node->outputs->depends ? partials->era : -1, file};
    return entry;
}

void *partial_add_tensor(PartialResult *entry, const gp_type *type) {
    void *room = arena_alloc(entry->arena, (size_t)type_bytes(type));
    PUSH(entry->arena, entry->tensors, (HostTensor){*type, room});
    return room;
}

const void *partial_tensor(const PartialResult *entry, int index, const gp_type *type) {
    const HostTensor *tensor = entry && index < entry->tensors.count ? &entry->tensors.items[index] : NULL;
    return tensor && tensor->type.dtype == type->dtype && type_same_shape(&tensor->type, type) ? tensor->data : NULL;
}

void partials_next_era(PartialResults *partials) {
    int kept = 0;
    partials->era++;
    for (int i = 0; i < partials->entries.count; i++) {
        if (partials->entries.items[i]->era < 0)
            partials->entries.items[kept++] = partials->entries.items[i];
        else
            arena_destroy(partials->entries.items[i]->arena);
    }
    partials->entries.count = kept;
}
