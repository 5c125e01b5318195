#include "script/persist.h"

#include "core/shipped.h"
#include "ir/leaves.h"
#include "script/sandbox.h"
#include "script/storage.h"
#include "script/trace.h"

static int raw_next(lua_State *lua) {
    lua_settop(lua, 2);
    return lua_next(lua, 1) ? 2 : 0;
}

/* Only a script's own functions show theirs. */
static int upvalues(lua_State *lua) {
    lua_Debug function;
    lua_pushvalue(lua, 1);
    lua_getinfo(lua, ">S", &function);
    const bool own =
        !lua_iscfunction(lua, 1) && !script_is_engine(table_get_text(&script_of(lua)->sources, function.source));
    lua_newtable(lua);
    for (int i = 1; own; i++) {
        lua_newtable(lua);
        const char *name = lua_getupvalue(lua, 1, i);
        if (!name)
            break;
        lua_setfield(lua, -2, "value");
        lua_pushstring(lua, name);
        lua_setfield(lua, -2, "name");
        lua_rawseti(lua, 2, i);
    }
    lua_settop(lua, 2);
    return 1;
}

static int set_upvalue(lua_State *lua) {
    luaL_argcheck(lua, !lua_iscfunction(lua, 1), 1, "the checkpoint is of another script");
    lua_setupvalue(lua, 1, (int)lua_tointeger(lua, 2));
    return 0;
}

static int get_metatable(lua_State *lua) {
    if (!lua_getmetatable(lua, 1))
        lua_pushnil(lua);
    return 1;
}

static int set_metatable(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    luaL_argcheck(lua, lua_istable(lua, 2) || lua_isnil(lua, 2), 2, "the checkpoint is damaged");
    lua_setmetatable(lua, 1);
    return 0;
}

/* Returns its number, and whether it is weak and a constant; or nil for one that the stage lends. */
static int save_tensor(lua_State *lua) {
    Script *script = script_of(lua);
    ScriptState *state = script->persisted;
    const Tensor *tensor = tensor_check(lua, 1);
    if (tensor->storage && tensor->storage->kind != STORAGE_POOLED)
        return 0;
    ScriptTensor saved = {*tensor_type(tensor), tensor->value ? NULL : tensor->storage->stored.data, !tensor->value};
    if (tensor->value)
        script_check(lua, session_fetch(script->session, tensor->value, &saved.data));
    lua_pushinteger(lua, state->tensors.count);
    lua_pushboolean(lua, tensor->value ? tensor->value->weak : tensor->storage->weak);
    lua_pushboolean(lua, tensor->value != NULL);
    PUSH(state->arena, state->tensors, saved);
    return 3;
}

typedef struct {
    Graph *graph;
    const ScriptTensor *saved;
    bool weak, constant;
    gp_value *value;
} Revival;

static void build_value(void *context) {
    Revival *r = context;
    r->value = r->constant ? graph_literal(r->graph, &r->saved->type, r->saved->data, r->weak)
                           : graph_slot(r->graph, SLOT_ARGUMENT, 0, &r->saved->type, r->weak);
}

/* (number, weak, constant, the tensor to refill or nil) */
static int load_tensor(lua_State *lua) {
    Script *script = script_of(lua);
    const lua_Integer number = luaL_checkinteger(lua, 1);
    luaL_argcheck(lua, number >= 0 && number < script->persisted->tensors.count, 1, "the checkpoint is damaged");
    Revival r = {script->graph, &script->persisted->tensors.items[number], lua_toboolean(lua, 2),
                 lua_toboolean(lua, 3)};
    script_build(lua, build_value, &r);
    lua_settop(lua, 4);
    Tensor *tensor = lua_isnil(lua, 4) ? tensor_push_blank(lua) : tensor_check(lua, 4);
    luaL_argcheck(lua, !tensor->storage, 4, "the checkpoint is of another script");
    *tensor = (Tensor){r.value, .listed = tensor->listed, .trace = -1};
    if (r.constant)
        return 1;
    storage_acquire(lua, tensor);
    device_upload(script->session->device, tensor->storage->stored.data, r.saved->data, type_bytes(&r.saved->type));
    tensor->value = NULL;
    script->writes++;
    return 1;
}

void script_install_persistence(lua_State *lua) {
    static const luaL_Reg engine[] = {{"next", raw_next},
                                      {"upvalues", upvalues},
                                      {"set_upvalue", set_upvalue},
                                      {"metatable", get_metatable},
                                      {"set_metatable", set_metatable},
                                      {"save_tensor", save_tensor},
                                      {"load_tensor", load_tensor},
                                      {NULL, NULL}};
    luaL_newlib(lua, engine);
    script_run_source(lua, shipped_file("engine/script/persist.lua"), 1);
    script_of(lua)->persistence = luaL_ref(lua, LUA_REGISTRYINDEX);
}

/* A large state is not the script's own work. */
static void push_function(lua_State *lua, const char *name) {
    script_of(lua)->instructions = INT64_MIN;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->persistence);
    lua_getfield(lua, -1, name);
}

void script_name_contents(lua_State *lua) {
    const Script *script = script_of(lua);
    const struct {
        const char *name;
        int reference;
    } roots[] = {
        {"state", script->state}, {"problem", script->problem}, {"options", script->stash}, {"module", script->module}};
    push_function(lua, "name_all");
    lua_newtable(lua);
    for (int i = 0; i < COUNT_OF(roots); i++) {
        lua_rawgeti(lua, LUA_REGISTRYINDEX, roots[i].reference);
        lua_setfield(lua, -2, roots[i].name);
    }
    lua_call(lua, 1, 0);
}

static int save(lua_State *lua) {
    ScriptState *state = script_of(lua)->persisted;
    push_function(lua, "save");
    lua_call(lua, 0, 2);
    const bool saved = !lua_isnil(lua, -2);
    *(saved ? &state->text : &state->obstacle) = text_format(state->arena, "%s", lua_tostring(lua, saved ? -2 : -1));
    return 0;
}

int64_t script_held_bytes(const Script *script) {
    int64_t bytes = 0;
    FOR_EACH (const Storage *storage, script->owned)
        bytes += storage->kind == STORAGE_POOLED ? type_bytes(&storage->stored.type) : 0;
    return bytes;
}

bool script_save(Script *script, ScriptState *state) {
    script->persisted = state;
    state->random[0] = (int64_t)script->random_key;
    state->random[1] = script->draws;
    return script_protect(script, save, NULL) == BUILT;
}

static int restore(lua_State *lua) {
    push_function(lua, "restore");
    lua_pushstring(lua, script_of(lua)->persisted->text);
    lua_call(lua, 1, 0);
    return 0;
}

bool script_restore(Script *script, ScriptState *state) {
    script->persisted = state;
    script->random_key = (uint64_t)state->random[0];
    script->draws = state->random[1];
    return script_protect(script, restore, NULL) == BUILT;
}
