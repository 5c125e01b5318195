/* The Lua state: its limits, its library, and how its errors reach the user. */
#ifndef SCRIPT_SANDBOX_H
#define SCRIPT_SANDBOX_H

#include "script/internal.h"

bool script_open_lua(Script *script);
Outcome script_protect(Script *script, lua_CFunction function, void *argument); /* passed as light userdata */
void script_install_sandbox(lua_State *lua);
void script_run_source(lua_State *lua, const Source *source, int arguments); /* leaves one result */
bool script_is_engine(const Source *source);                                 /* it may be NULL */
Location script_location(lua_State *lua);
void script_check(lua_State *lua, Outcome outcome); /* ends the script unless it is BUILT */
void script_build(lua_State *lua, void (*build)(void *), void *context);

#endif
