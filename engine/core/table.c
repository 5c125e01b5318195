#include "core/table.h"

#include "core/hash.h"
#include "core/text.h"

#include <assert.h>

static TableSlot *probe(const Table *table, uint64_t hash, const void *key, size_t length) {
    assert(table->count < table->capacity); /* or no empty slot would end the search */
    for (size_t i = hash;; i++) {
        TableSlot *slot = &table->slots[i & (table->capacity - 1)];
        const TableEntry *entry = slot->entry;
        if (!entry || (slot->hash == hash && entry->length == length && (!length || !memcmp(entry->key, key, length))))
            return slot;
    }
}

static void grow(Table *table) {
    assert(table->arena);
    const size_t capacity = table->capacity ? 4 * table->capacity : 16;
    TableSlot *slots = NEW_ARRAY(table->arena, TableSlot, capacity);
    memset(slots, 0, capacity * sizeof *slots); /* a fresh page that is read before it is written faults twice */
    for (size_t i = 0; i < table->capacity; i++) {
        const TableSlot slot = table->slots[i];
        if (!slot.entry)
            continue;
        size_t place = slot.hash & (capacity - 1);
        while (slots[place].entry)
            place = (place + 1) & (capacity - 1);
        slots[place] = slot;
    }
    table->slots = slots;
    table->capacity = capacity;
}

void *table_get(const Table *table, const void *key, size_t length) {
    const TableEntry *entry = table->count ? probe(table, hash_bytes(0, key, length), key, length)->entry : NULL;
    return entry ? entry->value : NULL;
}

TableEntry *table_entry(Table *table, const void *key, size_t length) {
    uint64_t hash = hash_bytes(0, key, length);
    if (4 * table->count >= 3 * table->capacity && !(table->count && probe(table, hash, key, length)->entry))
        grow(table);
    TableSlot *slot = probe(table, hash, key, length);
    if (!slot->entry) {
        *slot = (TableSlot){hash, arena_alloc(table->arena, sizeof(TableEntry) + length + 1)};
        slot->entry->length = length;
        if (length)
            memcpy(slot->entry->key, key, length);
        table->count++;
    }
    return slot->entry;
}

void *table_get_text(const Table *table, const char *key) {
    return table_get(table, key, strlen(key));
}

void table_set_text(Table *table, const char *key, const void *value) {
    table_entry(table, key, strlen(key))->value = (void *)value;
}

void *table_get_pointer(const Table *table, const void *key) {
    return table_get(table, &key, sizeof key);
}

void table_set_pointer(Table *table, const void *key, const void *value) {
    table_entry(table, &key, sizeof key)->value = (void *)value;
}
