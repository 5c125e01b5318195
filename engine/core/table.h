/* A hash table from bytes to pointers. It cannot be iterated, so its order can never reach a result. */
#ifndef CORE_TABLE_H
#define CORE_TABLE_H

#include "core/arena.h"

#include <stdint.h>

typedef struct {
    void *value;
    size_t length;
    char key[] __attribute__((aligned(16))); /* the table's own copy, followed by a NUL */
} TableEntry;

/* Apart from the entries, so that probing and growing touch little memory. */
typedef struct {
    uint64_t hash;
    TableEntry *entry;
} TableSlot;

/* Start one as {.arena = arena}. */
typedef struct {
    Arena *arena;
    TableSlot *slots;
    size_t count, capacity;
} Table;

void *table_get(const Table *table, const void *key, size_t length);
/* Adds the key, with a NULL value, if it is new; otherwise it changes nothing. The entry never moves. */
TableEntry *table_entry(Table *table, const void *key, size_t length);

void *table_get_text(const Table *table, const char *key);
void table_set_text(Table *table, const char *key, const void *value);
void *table_get_pointer(const Table *table, const void *key);
void table_set_pointer(Table *table, const void *key, const void *value);

#endif
