/* What persist.lua needs of Lua's insides, and of tensors. */
#ifndef SCRIPT_PERSIST_H
#define SCRIPT_PERSIST_H

#include "script/internal.h"

void script_install_persistence(lua_State *lua);
void script_name_contents(lua_State *lua); /* before the first step */
#endif
