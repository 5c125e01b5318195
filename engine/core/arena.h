/* All host memory and every handle belongs to an arena, and arenas form a tree: destroying one releases what
 * it owns, newest first. So no error path has anything to free. */
#ifndef CORE_ARENA_H
#define CORE_ARENA_H

#include <setjmp.h>
#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

typedef struct Arena Arena;

/* When memory runs out, any arena of this tree jumps to `exhausted`. Returns NULL if it has already. */
Arena *arena_create_root(jmp_buf *exhausted);
Arena *arena_create(Arena *parent);
void arena_destroy(Arena *arena);

void *arena_alloc(Arena *arena, size_t bytes) __attribute__((returns_nonnull)); /* zeroed, aligned to 16 */
void *arena_copy(Arena *arena, const void *data, size_t bytes) __attribute__((returns_nonnull));
/* `release` must not allocate from an arena: a jump out of it would leave this one half destroyed. */
void arena_defer(Arena *arena, void (*release)(void *), void *resource);

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_WITH(arena, Type, ...) ((Type *)arena_copy(arena, &(Type){__VA_ARGS__}, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))

/* A growing array; all zeros is an empty one. PUSH may move the items. */
#define VECTOR(Type)                                                                                                   \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    }
#define RESERVE(arena, vector, wanted)                                                                                 \
    ((vector).items = arena_reserve(arena, (vector).items, &(vector).capacity, wanted, sizeof *(vector).items))
#define PUSH(arena, vector, ...)                                                                                       \
    do {                                                                                                               \
        __typeof__(*(vector).items) pushed_ = __VA_ARGS__;                                                             \
        RESERVE(arena, vector, (vector).count + 1);                                                                    \
        (vector).items[(vector).count++] = pushed_;                                                                    \
    } while (0)
#define LAST(vector) ((vector).items[(vector).count - 1])

/* Loops over a vector's items, or over their addresses: FOR_EACH (const Step *step, plan->steps). It may grow
 * meanwhile. The inner loop only declares the name; `break` leaves `going` set there, which ends the outer one. */
#define FOR_EACH(declaration, vector) EACH_ITEM(declaration =, vector, __LINE__)
#define FOR_EACH_ADDRESS(declaration, vector) EACH_ITEM(declaration = &, vector, __LINE__)
#define EACH_ITEM(assign, vector, line) EACH_ITEM_AT(assign, vector, line)
#define EACH_ITEM_AT(assign, vector, line)                                                                             \
    for (int at##line = 0, going##line = 1; going##line && at##line < (vector).count; going##line ^= 1, at##line++)    \
        for (assign(vector).items[at##line]; going##line; going##line = 0)

void *arena_grow(Arena *arena, void *items, int *capacity, int wanted, size_t item_bytes)
    __attribute__((returns_nonnull));

static inline void *arena_reserve(Arena *arena, void *items, int *capacity, int wanted, size_t item_bytes) {
    return items && wanted <= *capacity ? items : arena_grow(arena, items, capacity, wanted, item_bytes);
}

#endif
