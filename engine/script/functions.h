/* gp.NAME, and the operators and methods of tensors. */
#ifndef SCRIPT_FUNCTIONS_H
#define SCRIPT_FUNCTIONS_H

#include "script/internal.h"

void script_install_tensors(lua_State *lua);
void script_push_numbers(lua_State *lua, const gp_type *type, const void *data); /* one, or a table */
gp_value *script_operand(lua_State *lua, int index); /* of a tensor or a number; else NULL */
gp_value *script_convert(lua_State *lua, gp_value *value, const gp_type *type, bool weak); /* cast and broadcast */

#endif
