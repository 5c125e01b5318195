#include "script/trace.h"

#include "exec/launch_run.h"
#include "ir/leaves.h"
#include "script/lineage.h"
#include "script/sandbox.h"
#include "script/storage.h"

Tensor *tensor_test(lua_State *lua, int index) {
    return lua_touserdata(lua, index); /* scripts can get no other */
}

Tensor *tensor_check(lua_State *lua, int index) {
    Tensor *tensor = tensor_test(lua, index);
    if (!tensor)
        luaL_typeerror(lua, index, "tensor");
    return tensor;
}

const gp_type *tensor_type(const Tensor *tensor) {
    return tensor->value ? &tensor->value->type : &tensor->storage->stored.type;
}

Tensor *tensor_push_blank(lua_State *lua) {
    Tensor *tensor = lua_newuserdatauv(lua, sizeof *tensor, 0);
    *tensor = (Tensor){.trace = -1};
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->metatable);
    lua_setmetatable(lua, -2);
    return tensor;
}

void tensor_assign(lua_State *lua, int index, gp_value *value) {
    Script *script = script_of(lua);
    Tensor *tensor = lua_touserdata(lua, index);
    tensor->value = lineage_distinct(script, value);
    tensor->trace = script->trace;
    tensor->origin = (Origin){script->trace, tensor->value};
    if (tensor->listed || (!tensor->storage && !(value->depends & VARYING))) /* a constant needs no trace */
        return;
    tensor->listed = true;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->pending);
    lua_pushvalue(lua, index < 0 ? index - 1 : index);
    lua_rawseti(lua, -2, ++script->pending_count);
    lua_pop(lua, 1);
}

Tensor *tensor_push(lua_State *lua, gp_value *value) {
    Tensor *tensor = tensor_push_blank(lua);
    tensor_assign(lua, -1, value);
    return tensor;
}

Tensor *tensor_push_lent(lua_State *lua, Stored stored, int kind) {
    Tensor *tensor = tensor_push_blank(lua);
    tensor->storage = NEW_WITH(script_of(lua)->arena, Storage, stored, .kind = kind);
    lua_pushvalue(lua, -1);
    luaL_ref(lua, LUA_REGISTRYINDEX); /* the engine points to it, whatever the script lets go of */
    return tensor;
}

/* The slot at a place of the trace, which is nearly always the one that was there last time. */
static gp_value *slot_at(Script *script, Values *recent, SlotKind kind, int place, const gp_type *type, bool weak) {
    while (recent->count <= place)
        PUSH(script->arena, *recent, NULL);
    gp_value **slot = &recent->items[place];
    if (!*slot || (*slot)->type.dtype != type->dtype || (*slot)->weak != weak ||
        (kind != SLOT_NUMBER && !type_same_shape(&(*slot)->type, type)))
        *slot = graph_slot(script->graph, kind, place, type, weak);
    return *slot;
}

static gp_value *argument_for(Script *script, Storage *storage) {
    if (!storage->argument || storage->trace != script->trace) {
        storage->argument = slot_at(script, &script->arguments, SLOT_ARGUMENT, script->argument_count++,
                                    &storage->stored.type, storage->weak);
        storage->trace = script->trace;
        session_state(script->session, storage->argument)->data = storage->stored.data;
    }
    return storage->argument;
}

gp_value *tensor_push_snapshot(lua_State *lua, Stored stored) {
    gp_value *slot = argument_for(script_of(lua), &(Storage){stored});
    tensor_push(lua, slot);
    return slot;
}

gp_value *tensor_value(Script *script, Tensor *tensor) {
    const bool enters = tensor->trace != script->trace;
    if (enters && tensor->value)
        tensor->value = lineage_renew(script, tensor->value);
    gp_value *value = tensor->value ? tensor->value : argument_for(script, tensor->storage);
    if (enters)
        lineage_enter(script, tensor, value);
    tensor->trace = script->trace;
    return value;
}

gp_value *trace_number(Script *script, gp_dtype dtype, Scalar number) {
    static const gp_type types[] = {{GP_BOOL}, {GP_INT64}, {GP_FLOAT64}};
    int which = (dtype != GP_BOOL) + (dtype == GP_FLOAT64);
    gp_value *slot = slot_at(script, &script->numbers[which], SLOT_NUMBER, script->number_count++, &types[which], true);
    session_state(script->session, slot)->number = number;
    return slot;
}

void trace_write(Script *script, Write write) {
    for (int i = 0; i < script->lent_writes.count; i++)
        if (script->lent_writes.items[i].data == write.data)
            script->lent_writes.items[i] = script->lent_writes.items[--script->lent_writes.count];
    PUSH(script->arena, script->lent_writes, write);
}

static void add_target(Script *script, gp_value *value, gp_value *overwrites, void *data) {
    PUSH(script->arena, script->targets, (Target){value, overwrites});
    PUSH(script->arena, script->outputs, data);
}

/* The tensor is on top of the stack. */
static void add_pending(lua_State *lua, Tensor *tensor) {
    Script *script = script_of(lua);
    gp_value *overwrites = tensor->storage ? argument_for(script, tensor->storage) : NULL;
    tensor->listed = false;
    if (!tensor->storage)
        storage_acquire(lua, tensor);
    if (tensor->value->actual != overwrites) {
        add_target(script, tensor->value, overwrites, tensor->storage->stored.data);
        tensor->storage->written = tensor->value;
        if (tensor->storage->kind == STORAGE_VARIABLE || tensor->storage->kind == STORAGE_GRADIENT)
            script->host->changed(script->host->context, tensor->storage->kind == STORAGE_VARIABLE);
    }
    tensor->value = NULL;
}

static bool run_targets(Script *script) {
    if (script->targets.count == 0)
        return true;
    TableEntry *entry =
        table_entry(&script->launches, script->targets.items, (size_t)script->targets.count * sizeof(Target));
    if (!entry->value)
        entry->value =
            launch_create(script->arena, script->session, script->targets.items, script->targets.count, PLAN_UPDATE);
    Launch *launch = entry->value;
    script->writes++;
    return launch && launch_run(launch, script->outputs.items) && launch_report_notices(launch);
}

void trace_flush(lua_State *lua) {
    Script *script = script_of(lua);
    luaL_checkstack(lua, 4, NULL);
    script->targets.count = script->outputs.count = 0;
    if (script->pending_count > 0)
        storage_release_dead(lua, false);
    bool thorough = false;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->pending);
    for (int i = 1; i <= script->pending_count; i++) {
        if (lua_rawgeti(lua, -1, i) != LUA_TNIL && !thorough && storage_is_short(script, lua_touserdata(lua, -1))) {
            lua_pop(lua, 1);
            thorough = true;
            storage_release_dead(lua, thorough);
            lua_rawgeti(lua, -1, i);
        }
        Tensor *tensor = lua_touserdata(lua, -1);
        if (tensor)
            add_pending(lua, tensor);
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    FOR_EACH (Write write, script->lent_writes)
        add_target(script, write.value, NULL, write.data);

    script_check(lua, outcome_of(run_targets(script)));
    script->trace++;
    script->pending_count = script->argument_count = script->number_count = script->operations = 0;
    script->lent_writes.count = 0;
}

void tensor_download(lua_State *lua, int index, void *host) {
    Script *script = script_of(lua);
    Session *session = script->session;
    Tensor *tensor = tensor_check(lua, index);
    size_t bytes = (size_t)type_bytes(tensor_type(tensor));
    if (tensor->value && !(tensor->value->depends & VARYING)) {
        const void *known;
        script_check(lua, session_fetch(session, tensor->value, &known));
        memcpy(host, known, bytes);
        return;
    }
    const Slot *slot = tensor->value ? slot_of(tensor->value->actual) : NULL;
    if (tensor->value && !(slot && slot->kind == SLOT_ARGUMENT))
        trace_flush(lua);
    script_check(lua, session_is_dry(session) ? BUILD_UNKNOWN : script->host->wait(script->host->context));
    if (tensor->value)
        device_download(session->device, host, session_state(session, tensor->value->actual)->data, (int64_t)bytes);
    else
        storage_download(script, tensor->storage, host);
    script_check(lua, outcome_of(session_check_device(session)));
}
