#include "core/table.h"

#include "core/hash.h"

static TableEntry *probe(const Table *table, uint64_t hash, const void *key, size_t length) {
    for (size_t i = hash;; i++) {
        TableEntry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->length == length && (!length || !memcmp(entry->key, key, length))))
            return entry;
    }
}

static void grow(Table *table) {
    Table grown = *table;
    grown.capacity = table->capacity ? 4 * table->capacity : 16;
    grown.entries = NEW_ARRAY(table->arena, TableEntry, grown.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const TableEntry *entry = &table->entries[i];
        if (entry->key)
            *probe(&grown, entry->hash, entry->key, entry->length) = *entry;
    }
    *table = grown;
}

void *table_get(const Table *table, const void *key, size_t length) {
    return table->count ? probe(table, hash_bytes(0, key, length), key, length)->value : NULL;
}

TableEntry *table_entry(Table *table, const void *key, size_t length) {
    if (4 * table->count >= 3 * table->capacity)
        grow(table);
    uint64_t hash = hash_bytes(0, key, length);
    TableEntry *entry = probe(table, hash, key, length);
    if (!entry->key) {
        void *copy = arena_alloc(table->arena, length + 1);
        *entry = (TableEntry){hash, length ? memcpy(copy, key, length) : copy, length, NULL};
        table->count++;
    }
    return entry;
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
