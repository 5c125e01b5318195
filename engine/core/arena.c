#include "core/arena.h"

#include <assert.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef GP_SANITIZED
enum { FIRST_CHUNK = 0, LARGEST_CHUNK = 0 }; /* one allocation each, so that overruns are seen */
#else
enum { FIRST_CHUNK = 2048, LARGEST_CHUNK = 16 << 20 };
#endif
enum { HUGE_PAGE = 2 << 20 };

typedef struct Chunk {
    struct Chunk *older;
    _Alignas(16) char bytes[];
} Chunk;

/* A child arena or a resource, in its owner's list. */
typedef struct OwnedResource {
    struct OwnedResource *older, **link; /* `link` is the pointer that points here */
    void (*release)(void *);
    void *resource;
} OwnedResource;

struct Arena {
    OwnedResource membership;
    jmp_buf *exhausted;
    OwnedResource *owned;
    OwnedResource spare; /* holds a resource while the memory to record it is found */
    Chunk *chunks;
    char *free;
    size_t room, next_chunk;
};

static void link_owned(Arena *owner, OwnedResource *entry, void (*release)(void *), void *resource) {
    *entry = (OwnedResource){owner->owned, &owner->owned, release, resource};
    if (entry->older)
        entry->older->link = &entry->older;
    owner->owned = entry;
}

static void unlink_owned(OwnedResource *entry) {
    if (!entry->link)
        return;
    *entry->link = entry->older;
    if (entry->older)
        entry->older->link = entry->link;
    entry->link = NULL;
}

Arena *arena_create_root(jmp_buf *exhausted) {
    Arena *arena = calloc(1, sizeof *arena);
    if (arena) {
        arena->exhausted = exhausted;
        arena->next_chunk = FIRST_CHUNK;
    }
    return arena;
}

static void destroy_child(void *arena) {
    arena_destroy(arena);
}

Arena *arena_create(Arena *parent) {
    Arena *arena = arena_create_root(parent->exhausted);
    if (!arena)
        longjmp(*parent->exhausted, 1);
    link_owned(parent, &arena->membership, destroy_child, arena);
    return arena;
}

void arena_destroy(Arena *arena) {
    if (!arena)
        return;
    unlink_owned(&arena->membership);
    while (arena->owned) {
        OwnedResource entry = *arena->owned;
        unlink_owned(arena->owned);
        entry.release(entry.resource);
    }
    while (arena->chunks) {
        Chunk *older = arena->chunks->older;
        free(arena->chunks);
        arena->chunks = older;
    }
    free(arena);
}

static char *add_chunk(Arena *arena, size_t bytes) {
    Chunk *chunk = bytes < SIZE_MAX / 2 ? calloc(1, sizeof *chunk + bytes) : NULL;
    if (!chunk)
        longjmp(*arena->exhausted, 1);
    const size_t lead = -(uintptr_t)chunk % HUGE_PAGE;
    if (bytes >= lead + HUGE_PAGE) /* walks of a large graph otherwise wait on page faults and TLB misses */
        madvise((char *)chunk + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *arena_alloc(Arena *arena, size_t bytes) {
    if (bytes >= arena->next_chunk / 2)
        return add_chunk(arena, bytes);
    bytes = (bytes + 15) & ~(size_t)15;
    if (bytes >= arena->room) {
        arena->free = add_chunk(arena, arena->next_chunk);
        arena->room = arena->next_chunk;
        if (arena->next_chunk < LARGEST_CHUNK)
            arena->next_chunk *= 2;
    }
    arena->free += bytes;
    arena->room -= bytes;
    return arena->free - bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_alloc(arena, bytes);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

void arena_defer(Arena *arena, void (*release)(void *), void *resource) {
    assert(!arena->spare.link);
    link_owned(arena, &arena->spare, release, resource);
    OwnedResource *entry = NEW(arena, OwnedResource);
    unlink_owned(&arena->spare);
    link_owned(arena, entry, release, resource);
}

void *arena_grow(Arena *arena, void *items, int *capacity, int wanted, size_t item_bytes) {
    assert(wanted >= 0 && *capacity >= 0);
    if (wanted > INT_MAX / 2)
        longjmp(*arena->exhausted, 1);
    int grown = MAX(wanted, 2 * *capacity + 4);
    void *moved = arena_alloc(arena, (size_t)grown * item_bytes);
    if (items)
        memcpy(moved, items, (size_t)*capacity * item_bytes);
    *capacity = grown;
    return moved;
}
