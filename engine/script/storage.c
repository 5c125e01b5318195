#include "script/storage.h"

#include "script/sandbox.h"

#include <assert.h>

enum { CELL_BYTES = 16, PAGE_CELLS = 128 };

struct Page {
    char *cells; /* on the device */
    char copy[PAGE_CELLS * CELL_BYTES];
    int64_t copied_at; /* the script's count of writes */
};

static bool is_cell(const gp_type *type) {
    return gp_size(type) == 1;
}

static TableEntry *free_list(Script *script, const gp_type *type) {
    int64_t bytes = is_cell(type) ? -1 : type_bytes(type);
    return table_entry(&script->free_storage, &bytes, sizeof bytes);
}

static void make_free(Script *script, Storage *storage) {
    assert(storage->kind == STORAGE_POOLED); /* a variable or a gradient is only lent */
    TableEntry *list = free_list(script, &storage->stored.type);
    storage->kind = STORAGE_FREE;
    storage->next_free = list->value;
    list->value = storage;
}

bool storage_is_short(Script *script, const Tensor *tensor) {
    return !tensor->storage && !free_list(script, &tensor->value->type)->value;
}

static void add_free(Script *script, const gp_type *type, void *data, Page *page) {
    Storage *storage = NEW_WITH(script->arena, Storage, {*type, data}, .page = page, .place = script->owned.count + 1);
    PUSH(script->arena, script->owned, storage);
    make_free(script, storage);
}

static void grow(Script *script, const gp_type *type) {
    Device *device = script->session->device;
    if (!is_cell(type)) {
        add_free(script, type, device_allocate(device, script->arena, type_bytes(type)), NULL);
        return;
    }
    Page *page = NEW(script->arena, Page);
    page->cells = device_allocate(device, script->arena, sizeof page->copy);
    page->copied_at = -1;
    if (page->cells)
        device_fill(device, page->cells, 0, sizeof page->copy);
    for (int64_t i = PAGE_CELLS - 1; i >= 0; i--)
        add_free(script, type, page->cells && !device->dry ? page->cells + i * CELL_BYTES : page->cells, page);
}

void storage_acquire(lua_State *lua, Tensor *tensor) {
    assert(!tensor->storage);
    Script *script = script_of(lua);
    const gp_type *type = &tensor->value->type;
    if (!free_list(script, type)->value) {
        grow(script, type);
        script_check(lua, outcome_of(session_check_device(script->session)));
    }
    TableEntry *list = free_list(script, type);
    Storage *storage = tensor->storage = list->value;
    list->value = storage->next_free;
    *storage = (Storage){{*type, storage->stored.data},
                         tensor->value->weak,
                         .trace = script->trace,
                         .page = storage->page,
                         .place = storage->place};
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->owners);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, storage->place);
    lua_pop(lua, 1);
}

/* What this trace uses stays, even if its tensor has died. */
void storage_release_dead(lua_State *lua, bool thoroughly) {
    Script *script = script_of(lua);
    lua_gc(lua, thoroughly ? LUA_GCCOLLECT : LUA_GCSTEP, 0);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->owners);
    FOR_EACH (Storage *storage, script->owned) {
        if (storage->kind == STORAGE_FREE || storage->trace == script->trace)
            continue;
        if (lua_rawgeti(lua, -1, storage->place) == LUA_TNIL)
            make_free(script, storage);
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
}

void storage_download(Script *script, const Storage *storage, void *host) {
    Device *device = script->session->device;
    Page *page = storage->page;
    int64_t bytes = type_bytes(&storage->stored.type);
    if (!page) {
        device_download(device, host, storage->stored.data, bytes);
        return;
    }
    if (page->copied_at != script->writes)
        device_download(device, page->copy, page->cells, sizeof page->copy);
    page->copied_at = script->writes;
    memcpy(host, page->copy + ((const char *)storage->stored.data - page->cells), (size_t)bytes);
}
