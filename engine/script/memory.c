#include "script/memory.h"

#include "script/sandbox.h"

#include <stdlib.h>

enum { MOST_BYTES = 1 << 30, LARGEST_STACK_BYTES = 32 << 20, MOST_SPARES = 4096 };

static size_t grains_in(size_t size) {
    return (size + SPARE_GRAIN - 1) / SPARE_GRAIN;
}

static void *allocate(Script *script, size_t size) {
    size_t grains = grains_in(size);
    void **spare = grains < SPARE_CLASSES ? script->spares[grains] : NULL;
    if (!spare)
        return malloc(grains * SPARE_GRAIN);
    script->spares[grains] = *spare;
    script->spare_count--;
    return spare;
}

static void release(Script *script, void **block, size_t size) {
    size_t grains = grains_in(size);
    if (!block || grains >= SPARE_CLASSES || script->spare_count == MOST_SPARES) {
        free(block);
        return;
    }
    *block = script->spares[grains];
    script->spares[grains] = block;
    script->spare_count++;
}

void *script_reallocate(void *context, void *block, size_t old_size, size_t size) {
    Script *script = context;
    old_size = block ? old_size : 0;
    if (size == 0) {
        release(script, block, old_size);
        script->lua_bytes -= old_size;
        return NULL;
    }
    if (size > old_size && size - old_size > MOST_BYTES - script->lua_bytes) {
        script->limit = "the script is beyond its limit of 1 GiB of Lua memory";
        if (!block || size > LARGEST_STACK_BYTES) /* Lua's frames cannot be read while it moves its stack */
            script->failed_at = script_location(script->lua);
        return NULL;
    }
    void *moved = block ? realloc(block, grains_in(size) * SPARE_GRAIN) : allocate(script, size);
    if (moved)
        script->lua_bytes += size - old_size;
    return moved;
}

void script_release_spares(Script *script) {
    for (int grains = 1; grains < SPARE_CLASSES; grains++)
        while (script->spares[grains])
            free(allocate(script, (size_t)grains * SPARE_GRAIN));
}
