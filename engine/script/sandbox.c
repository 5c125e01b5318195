#include "script/sandbox.h"

#include "core/hash.h"
#include "core/shipped.h"
#include "script/functions.h"
#include "script/memory.h"

#include <lualib.h>
#include <stdlib.h>

enum { MOST_INSTRUCTIONS = 1000000000, INSTRUCTIONS_BETWEEN_CHECKS = 100000 };

static const char SANDBOX[] = "engine/script/sandbox.lua";

static void count_instructions(lua_State *lua, lua_Debug *frame) {
    Script *script = script_of(lua);
    script->instructions += INSTRUCTIONS_BETWEEN_CHECKS;
    if (script->host->carry_on)
        script_check(lua, script->host->carry_on(script->host->context));
    if (script->instructions <= MOST_INSTRUCTIONS)
        return;
    report_mistake(script->graph->diagnostics, script_location(lua),
                   "the script is beyond its limit of 10^9 instructions in one step");
    script_check(lua, BUILD_FAILED);
}

static void close_lua(void *context) {
    Script *script = context;
    lua_close(script->lua);
    script_release_spares(script);
}

bool script_open_lua(Script *script) {
    script->lua = lua_newstate(script_reallocate, script);
    if (!script->lua) {
        script_release_spares(script);
        report_failure(script->graph->diagnostics, NOWHERE, "out of memory");
        return false;
    }
    arena_defer(script->arena, close_lua, script);
    *(Script **)lua_getextraspace(script->lua) = script;
    lua_gc(script->lua, LUA_GCGEN, 100, 100); /* as seldom as it allows, since each flush collects */
    lua_sethook(script->lua, count_instructions, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
    return true;
}

bool script_is_engine(const Source *source) {
    static const char folder[] = "engine/script/";
    return source && !source->directory && strncmp(source->name, folder, strlen(folder)) == 0;
}

/* The innermost line of a script, as opposed to the sandbox. */
Location script_location(lua_State *lua) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame); level++) {
        const Source *source = table_get_text(&script_of(lua)->sources, frame.source);
        if (source && !script_is_engine(source) && frame.currentline > 0)
            return location_of_line(source, frame.currentline);
    }
    return script_of(lua)->failed_at;
}

void script_check(lua_State *lua, Outcome outcome) {
    if (outcome == BUILT)
        return;
    script_of(lua)->stopped = outcome;
    lua_pushliteral(lua, "stopped");
    lua_error(lua);
}

void script_build(lua_State *lua, void (*build)(void *), void *context) {
    Graph *graph = script_of(lua)->graph;
    const Location where = graph->where;
    graph->where = script_location(lua);
    graph->in_script = true;
    Outcome outcome = graph_try(graph, build, context);
    graph->in_script = false;
    graph->where = where;
    script_check(lua, outcome);
}

static int note_location(lua_State *lua) {
    script_of(lua)->failed_at = script_location(lua);
    return 1;
}

/* Lua starts a message with "chunk:line: ", which the location replaces. Returns that line in `*line`. */
static const char *without_place(const char *message, int *line) {
    for (const char *colon = strchr(message, ':'); colon; colon = strchr(colon + 1, ':')) {
        char *end;
        long number = strtol(colon + 1, &end, 10);
        if (end > colon + 1 && colon[1] != ' ' && strncmp(end, ": ", 2) == 0) {
            *line = (int)number;
            return end + 2;
        }
    }
    return message;
}

static void report_raised(Script *script, Location where, const char *message) {
    if (text_equal(message, "not enough memory") && !script->limit) /* Lua's words for a failed allocation */
        report_failure(script->graph->diagnostics, where, "out of memory on the host");
    else
        report_mistake(script->graph->diagnostics, where, "%s", script->limit ? script->limit : message);
}

Outcome script_protect(Script *script, lua_CFunction function, void *argument) {
    lua_State *lua = script->lua;
    lua_pushcfunction(lua, note_location);
    lua_pushcfunction(lua, function);
    lua_pushlightuserdata(lua, argument);
    if (lua_pcall(lua, 1, 0, 1) != LUA_OK && script->stopped == BUILT) {
        const char *message =
            lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "the script raised an error that is not a text";
        report_raised(script, script->failed_at, without_place(message, &(int){0}));
        script->stopped = BUILD_FAILED;
    }
    lua_settop(lua, 0);
    return script->stopped;
}

static void push_chunk(lua_State *lua, const Source *source) {
    Script *script = script_of(lua);
    const char *name = text_format(script->arena, "@%s", source->name);
    table_set_text(&script->sources, name, source);
    script->has_own_code |= source->directory != NULL;
    if (luaL_loadbufferx(lua, source->text, (size_t)source->length, name, "t") == LUA_OK)
        return;
    int line = 1;
    const char *message = without_place(lua_tostring(lua, -1), &line);
    report_raised(script, location_of_line(source, line), message);
    script_check(lua, BUILD_FAILED);
}

void script_run_source(lua_State *lua, const Source *source, int arguments) {
    push_chunk(lua, source);
    lua_insert(lua, -1 - arguments);
    lua_call(lua, arguments, 1);
}

static int find_module(lua_State *lua) {
    const ScriptHost *host = script_of(lua)->host;
    const char *name = luaL_checkstring(lua, 1);
    const Source *source = host->find_module(host->context, name, script_location(lua));
    if (!source)
        return luaL_error(lua, "there is no module '%s' beside the script or the recipe, and none is shipped", name);
    push_chunk(lua, source);
    return 1;
}

static int print(lua_State *lua) {
    const Script *script = script_of(lua);
    if (!session_is_dry(script->session))
        report_note(script->graph->diagnostics, "%s", luaL_checkstring(lua, 1));
    return 0;
}

static int random_bits(lua_State *lua) {
    Script *script = script_of(lua);
    lua_pushinteger(lua, (lua_Integer)hash_number(script->random_key, (uint64_t)script->draws++));
    return 1;
}

static int reseed(lua_State *lua) {
    Script *script = script_of(lua);
    double seed = luaL_optnumber(lua, 1, 0);
    script->random_key = hash_bytes(0, &seed, sizeof seed);
    script->draws = 0;
    return 0;
}

/* Passes on the results of a pcall, unless it caught what no script may. */
static int unless_stopped(lua_State *lua) {
    Script *script = script_of(lua);
    if (script->stopped == BUILT && script->limit && !lua_toboolean(lua, 1)) {
        report_mistake(script->graph->diagnostics, script_location(lua), "%s", script->limit);
        script->stopped = BUILD_FAILED;
    }
    script_check(lua, script->stopped);
    return lua_gettop(lua);
}

static int call_upvalue(lua_State *lua) {
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

/* Wraps a function of the sandbox. A tail call to C keeps the caller's frame, and so the place that it came from. */
static int keeping_caller(lua_State *lua) {
    lua_pushcclosure(lua, call_upvalue, 1);
    return 1;
}

void script_install_sandbox(lua_State *lua) {
    static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                         {LUA_MATHLIBNAME, luaopen_math},
                                         {LUA_STRLIBNAME, luaopen_string},
                                         {LUA_TABLIBNAME, luaopen_table}};
    static const luaL_Reg engine[] = {{"find_module", find_module},
                                      {"print", print},
                                      {"random_bits", random_bits},
                                      {"reseed", reseed},
                                      {"unless_stopped", unless_stopped},
                                      {"keeping_caller", keeping_caller},
                                      {NULL, NULL}};
    for (int i = 0; i < COUNT_OF(libraries); i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
        lua_pop(lua, 1);
    }
    script_install_tensors(lua);
    luaL_newlib(lua, engine);
    script_run_source(lua, shipped_file(SANDBOX), 1);
    lua_pop(lua, 1);
}
