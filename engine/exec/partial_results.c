#include "exec/partial_results.h"

#include "core/clock.h"
#include "ir/signature.h"

Urge journal_urge(Journal *journal) {
    const bool stops =
        (journal->stop && *journal->stop) || (journal->last_chance && ++journal->chances >= journal->last_chance);
    return stops ? SAVE_AND_STOP : clock_seconds() >= journal->due ? SAVE : CARRY_ON;
}

Urge journal_agree(Journal *journal) {
    return (Urge)ranks_max(journal->ranks, journal_urge(journal));
}

static JournalEntry *find(const Journal *journal, uint64_t signature, bool in_file) {
    for (int i = 0; i < journal->entries.count; i++)
        if (journal->entries.items[i]->signature == signature && (journal->entries.items[i]->file != 0) == in_file)
            return journal->entries.items[i];
    return NULL;
}

const JournalEntry *journal_find(const Journal *journal, const Node *node, bool in_file) {
    return journal->entries.count ? find(journal, node_signature(journal->arena, node), in_file) : NULL;
}

JournalEntry *journal_begin(Journal *journal, const Node *node, int64_t file) {
    const uint64_t signature = node_signature(journal->arena, node);
    JournalEntry *entry = find(journal, signature, file != 0);
    if (!entry)
        PUSH(journal->arena, journal->entries, entry = NEW(journal->arena, JournalEntry));
    arena_destroy(entry->arena);
    *entry = (JournalEntry){arena_create(journal->arena), signature, node->outputs->depends ? journal->era : -1, file};
    return entry;
}

void *journal_add(JournalEntry *entry, const gp_type *type) {
    void *room = arena_alloc(entry->arena, (size_t)type_bytes(type));
    PUSH(entry->arena, entry->tensors, (HostTensor){*type, room});
    return room;
}

const void *journal_tensor(const JournalEntry *entry, int index, const gp_type *type) {
    const HostTensor *tensor = entry && index < entry->tensors.count ? &entry->tensors.items[index] : NULL;
    return tensor && tensor->type.dtype == type->dtype && type_same_shape(&tensor->type, type) ? tensor->data : NULL;
}

void journal_next_era(Journal *journal) {
    int kept = 0;
    journal->era++;
    for (int i = 0; i < journal->entries.count; i++) {
        if (journal->entries.items[i]->era < 0)
            journal->entries.items[kept++] = journal->entries.items[i];
        else
            arena_destroy(journal->entries.items[i]->arena);
    }
    journal->entries.count = kept;
}
