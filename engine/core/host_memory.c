#include "core/host_memory.h"

#include "core/path.h"

#include <stdlib.h>
#include <string.h>

/* One version of control groups. Cached files do not count as used, since they give way. */
typedef struct {
    const char *controller, *mount, *limit, *private_bytes, *shared_bytes;
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
    {"\n0::", "/sys/fs/cgroup", "memory.max", "\nanon ", "\nshmem "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "\ntotal_rss ", "\ntotal_shmem "}};

/* What follows the first `key` in a file, or "". The file's first line has a newline before it too. */
static const char *text_after(Arena *arena, const char *directory, const char *name, const char *key) {
    const size_t longest = 1 << 20;
    const char *content = path_read(arena, text_format(arena, "%s/%s", directory, name), longest, &(size_t){0});
    const char *found = content ? strstr(text_format(arena, "\n%s", content), key) : NULL;
    return found ? found + strlen(key) : "";
}

static int64_t number_after(Arena *arena, const char *directory, const char *name, const char *key) {
    return strtoll(text_after(arena, directory, name, key), NULL, 10);
}

static int64_t room_in_group(Arena *arena, const Hierarchy *hierarchy, const char *group) {
    const int64_t limit = number_after(arena, group, hierarchy->limit, "\n"); /* 0 for "max" */
    if (limit == 0)
        return INT64_MAX;
    return limit - number_after(arena, group, "memory.stat", hierarchy->private_bytes) -
           number_after(arena, group, "memory.stat", hierarchy->shared_bytes);
}

/* Each group above the process's own limits it too. */
static int64_t room_in_hierarchy(Arena *arena, const Hierarchy *hierarchy, const char *root) {
    const char *own = text_after(arena, root, "proc/self/cgroup", hierarchy->controller);
    int64_t least = INT64_MAX;
    for (int length = (int)strcspn(own, "\n"); length >= 0; length--) {
        if (!strchr("/\n", own[length]))
            continue;
        const char *group = text_format(arena, "%s%s%.*s", root, hierarchy->mount, length, own);
        const int64_t room = room_in_group(arena, hierarchy, group);
        least = MIN(least, room);
    }
    return least;
}

int64_t host_memory_available(Arena *arena, const char *root) {
    Arena *scratch = arena_create(arena);
    int64_t least = 1024 * number_after(scratch, root, "proc/meminfo", "\nMemAvailable:");
    for (int i = 0; i < COUNT_OF(HIERARCHIES); i++) {
        const int64_t room = room_in_hierarchy(scratch, &HIERARCHIES[i], root);
        least = MIN(least, room);
    }
    arena_destroy(scratch);
    return MAX(least, 0);
}

void host_memory_copy(void *to, const void *from, int64_t bytes) {
    const int64_t piece = 1 << 20;
    if (bytes <= piece) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
#pragma omp parallel for
    for (int64_t start = 0; start < bytes; start += piece)
        memcpy((char *)to + start, (const char *)from + start, (size_t)MIN(bytes - start, piece));
}
