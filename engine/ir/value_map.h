/* A pointer for each value of a graph, NULL until it is set. Unlike a Table, it keeps together the values that were
 * made together, so a pass over a large graph stays in the cache. Pages that hold nothing are never made. */
#ifndef IR_VALUE_MAP_H
#define IR_VALUE_MAP_H

#include "core/arena.h"
#include "gradpipe_op.h"

enum { VALUES_IN_PAGE = 256 };

/* Start one as {.arena = arena}. */
typedef struct {
    Arena *arena;
    VECTOR(void **) pages; /* by id / VALUES_IN_PAGE */
} ValueMap;

static inline void *value_map_get(const ValueMap *map, const gp_value *value) {
    const int page = value->id / VALUES_IN_PAGE;
    return page < map->pages.count && map->pages.items[page] ? map->pages.items[page][value->id % VALUES_IN_PAGE]
                                                             : NULL;
}

static inline void value_map_set(ValueMap *map, const gp_value *value, void *pointer) {
    const int page = value->id / VALUES_IN_PAGE;
    if (page >= map->pages.count) {
        RESERVE(map->arena, map->pages, page + 1);
        map->pages.count = page + 1;
    }
    if (!map->pages.items[page])
        map->pages.items[page] = NEW_ARRAY(map->arena, void *, VALUES_IN_PAGE);
    map->pages.items[page][value->id % VALUES_IN_PAGE] = pointer;
}

#endif
