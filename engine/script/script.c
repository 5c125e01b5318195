/* Loads an optimiser, shows it its variables and options, and takes its steps. */
#include "script/script.h"

#include "script/functions.h"
#include "script/lineage.h"
#include "script/persist.h"
#include "script/problem.h"
#include "script/sandbox.h"
#include "script/trace.h"

#include <stdlib.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void push_defaults(lua_State *lua) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script_of(lua)->module);
    int type = lua_getfield(lua, -1, "defaults");
    if (type != LUA_TTABLE && type != LUA_TNIL)
        luaL_error(lua, "'defaults' must be a table of options");
    if (type == LUA_TNIL) {
        lua_pop(lua, 1);
        lua_newtable(lua);
    }
    lua_remove(lua, -2);
}

static void list_options(lua_State *lua) {
    Script *script = script_of(lua);
    push_defaults(lua);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        if (lua_type(lua, -2) == LUA_TSTRING)
            PUSH(script->arena, script->option_names, text_format(script->arena, "%s", lua_tostring(lua, -2)));
    int count = script->option_names.count;
    PUSH(script->arena, script->option_names, NULL);
    qsort(script->option_names.items, (size_t)count, sizeof(char *), compare_names);
    for (int i = 0; i < count; i++) {
        int type = lua_getfield(lua, -1, script->option_names.items[i]);
        PUSH(script->arena, script->option_kinds,
             type == LUA_TSTRING    ? OPTION_TEXT
             : type == LUA_TBOOLEAN ? OPTION_FLAG
             : type == LUA_TTABLE   ? OPTION_LIST
                                    : OPTION_NUMBER);
        lua_pop(lua, 1);
    }
}

static int load(lua_State *lua) {
    const Source *source = lua_touserdata(lua, 1);
    script_install_sandbox(lua);
    if (script_of(lua)->host->resumable)
        script_install_persistence(lua);
    script_run_source(lua, source, 0);
    if (!lua_istable(lua, -1) || lua_getfield(lua, -1, "step") != LUA_TFUNCTION)
        return luaL_error(lua, "an optimiser must return a table that holds a function 'step'");
    lua_pop(lua, 1);
    script_of(lua)->module = luaL_ref(lua, LUA_REGISTRYINDEX);
    list_options(lua);
    return 0;
}

Script *script_load(Arena *arena, Session *session, const Source *source, const ScriptHost *host, uint64_t random_key) {
    Script *script = NEW_WITH(arena, Script, .arena = arena, .session = session, .graph = session->graph, .host = host,
                              .recent = NEW_ARRAY(arena, KnownCall, RECENT_CALLS), .random_key = random_key,
                              .failed_at = location_of_line(source, 1));
    script->sources.arena = script->free_storage.arena = script->results.arena = script->launches.arena = arena;
    script->equals.arena = arena;
    return script_open_lua(script) && script_protect(script, load, (void *)source) == BUILT ? script : NULL;
}

const char *const *script_option_names(const Script *script) {
    return script->option_names.items;
}

OptionKind script_option_kind(const Script *script, int option) {
    return script->option_kinds.items[option];
}

static void push_options(lua_State *lua) {
    lua_newtable(lua);
    push_defaults(lua);
    for (const char *const *name = script_of(lua)->option_names.items; *name; name++) {
        lua_getfield(lua, -1, *name);
        lua_setfield(lua, -3, *name);
    }
    lua_pop(lua, 1);
}

/* A variable's fields live behind it, so that `v.value = x`, which would change nothing, can be refused. */
static int assign_field(lua_State *lua) {
    if (lua_type(lua, 2) == LUA_TSTRING &&
        (text_equal(lua_tostring(lua, 2), "value") || text_equal(lua_tostring(lua, 2), "grad")))
        return luaL_error(lua, "assigning to v.%s would not change it; use v.%s:set(...)", lua_tostring(lua, 2),
                          lua_tostring(lua, 2));
    lua_rawset(lua, 1);
    return 0;
}

/* The engine keeps its own references in the stash: for variable i, its tensor at 2i + 1 and its options at 2i + 2. */
static void push_variable(lua_State *lua, int stash, int i) {
    Script *script = script_of(lua);
    const ScriptVariable *variable = &script->variables[i];
    lua_newtable(lua);
    lua_pushstring(lua, variable->name);
    lua_setfield(lua, -2, "name");
    lua_pushboolean(lua, variable->is_complex);
    lua_setfield(lua, -2, "complex");
    lua_newtable(lua);
    lua_setfield(lua, -2, "state");
    push_options(lua);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, stash, 2 * i + 2);
    lua_setfield(lua, -2, "options");
    for (int upper = 0; upper < 2; upper++) {
        gp_value *bound = upper ? variable->max : variable->min;
        bound ? (void)tensor_push(lua, bound) : lua_pushnil(lua);
        lua_setfield(lua, -2, upper ? "max" : "min");
    }

    lua_newtable(lua); /* its metatable */
    lua_newtable(lua);
    script->values[i] = tensor_push_lent(lua, variable->value, STORAGE_VARIABLE);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, stash, 2 * i + 1);
    lua_setfield(lua, -2, "value");
    script->gradients[i] = tensor_push_lent(lua, (Stored){variable->value.type, variable->gradient}, STORAGE_GRADIENT);
    lua_setfield(lua, -2, "grad");
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, assign_field);
    lua_setfield(lua, -2, "__newindex");
    lua_setmetatable(lua, -2);
}

static int begin(lua_State *lua) {
    Script *script = script_of(lua);
    lua_newtable(lua);
    int stash = lua_gettop(lua);
    push_options(lua);
    lua_rawseti(lua, stash, 0);
    script_push_problem(lua);
    lua_newtable(lua);
    for (int i = 0; i < script->variable_count; i++) {
        push_variable(lua, stash, i);
        lua_rawseti(lua, -2, i + 1);
    }
    lua_setfield(lua, -2, "variables");
    script->problem = luaL_ref(lua, LUA_REGISTRYINDEX);
    script->stash = luaL_ref(lua, LUA_REGISTRYINDEX);
    lua_newtable(lua);
    script->state = luaL_ref(lua, LUA_REGISTRYINDEX);
    if (script->host->resumable)
        script_name_contents(lua);
    return 0;
}

bool script_begin(Script *script, const ScriptVariable *variables, int count) {
    script->variables = variables;
    script->variable_count = count;
    script->values = NEW_ARRAY(script->arena, Tensor *, count);
    script->gradients = NEW_ARRAY(script->arena, Tensor *, count);
    return script_protect(script, begin, NULL) == BUILT;
}

typedef struct {
    int64_t step;
    const OptionValue *options;
    int count;
} StepRequest;

static void set_option(lua_State *lua, int stash, const OptionValue *value) {
    Script *script = script_of(lua);
    lua_rawgeti(lua, stash, 2 * value->variable + 2);
    if (value->text)
        lua_pushstring(lua, value->text);
    else if (value->tensor)
        tensor_push(lua, value->tensor);
    else
        script_push_numbers(lua, &value->type, value->numbers);
    lua_setfield(lua, -2, script->option_names.items[value->option]);
    lua_pop(lua, 1);
}

static int step(lua_State *lua) {
    const StepRequest *request = lua_touserdata(lua, 1);
    Script *script = script_of(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->stash);
    int stash = lua_gettop(lua);
    for (int i = 0; i < request->count; i++)
        set_option(lua, stash, &request->options[i]);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->module);
    lua_getfield(lua, -1, "step");
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->problem);
    lua_pushinteger(lua, request->step);
    lua_setfield(lua, -2, "step");
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->state);
    lua_rawgeti(lua, stash, 0);
    lua_call(lua, 3, 0);
    return 0;
}

Outcome script_step(Script *script, int64_t step_number, const OptionValue *options, int count) {
    script->instructions = 0;
    script->limit = NULL;
    lineage_begin_step(script);
    return script_protect(script, step, &(StepRequest){step_number, options, count});
}

typedef struct {
    const ScriptVariable *variable;
    gp_value *value, *clamped, *moved;
} Clamp;

static void build_clamp(void *context) {
    Clamp *clamp = context;
    clamp->clamped = clamp->variable->min ? gp_binary(GP_MAXIMUM, clamp->value, clamp->variable->min) : clamp->value;
    clamp->clamped =
        clamp->variable->max ? gp_binary(GP_MINIMUM, clamp->clamped, clamp->variable->max) : clamp->clamped;
    clamp->moved = gp_reduce(GP_SUM, gp_binary(GP_NOT_EQUAL, clamp->clamped, clamp->value), GP_ALL_AXES, false);
}

/* Of the variable on top of the stack. */
static const Clamp *clamp_of(lua_State *lua, const ScriptVariable *variable) {
    Script *script = script_of(lua);
    Clamp clamp = {variable, tensor_value(script, lua_touserdata(lua, -1))};
    TableEntry *entry = table_entry(&script->results, &clamp, offsetof(Clamp, clamped));
    if (!entry->value) {
        script_build(lua, build_clamp, &clamp);
        entry->value = arena_copy(script->arena, &clamp, sizeof clamp);
    }
    return entry->value;
}

/* Whether a value was made as the engine makes `clamped`: by these same `bounds`, applied last. */
static bool is_clamped_alike(const gp_value *value, const gp_value *clamped, int bounds) {
    for (; value && bounds > 0; bounds--) {
        const Node *ours = clamped->actual->node;
        const Node *theirs = value->actual->node;
        if (ours->kind != NODE_FUNCTION || theirs->kind != NODE_FUNCTION || ours->code != theirs->code ||
            ours->input_count != 2 || ours->inputs[1]->actual != theirs->inputs[1]->actual)
            return false;
        value = theirs->inputs[0];
        clamped = ours->inputs[0];
    }
    return value != NULL;
}

static bool is_outside(lua_State *lua, const ScriptVariable *variable) {
    if (is_clamped_alike(tensor_test(lua, -1)->storage->written, clamp_of(lua, variable)->clamped,
                         (variable->min != NULL) + (variable->max != NULL)))
        return false;
    int64_t moved;
    tensor_push(lua, clamp_of(lua, variable)->moved);
    tensor_download(lua, lua_gettop(lua), &moved);
    lua_pop(lua, 1);
    return moved > 0;
}

static int finish_step(lua_State *lua) {
    const Bounding *bounding = lua_touserdata(lua, 1);
    Script *script = script_of(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script->stash);
    bool check = *bounding == CLAMP_IF_OUTSIDE && !session_is_dry(script->session);
    for (int i = 0; check && i < script->variable_count; i++) {
        lua_rawgeti(lua, -1, 2 * i + 1);
        check = !tensor_test(lua, -1)->value; /* a pending write makes the evaluation stale anyway */
        lua_pop(lua, 1);
    }
    for (int i = 0; *bounding != NO_CLAMP && i < script->variable_count; i++) {
        const ScriptVariable *variable = &script->variables[i];
        lua_rawgeti(lua, -1, 2 * i + 1);
        if ((variable->min || variable->max) && (!check || is_outside(lua, variable)))
            tensor_assign(lua, -1, clamp_of(lua, variable)->clamped);
        lua_pop(lua, 1);
    }
    trace_flush(lua);
    return 0;
}

Outcome script_flush(Script *script, Bounding bounding) {
    return script_protect(script, finish_step, &bounding);
}
