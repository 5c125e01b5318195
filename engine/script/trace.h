/* Lazy tensors. A trace is the work since the last flush. Stored tensors and Lua numbers enter it as slots numbered
 * in the order of their use, so a step that repeats finds the same graph nodes, and then the same plan.
 *
 * A flush collects garbage, and then sees in a weak table which pending tensors are alive and must be computed. */
#ifndef SCRIPT_TRACE_H
#define SCRIPT_TRACE_H

#include "script/internal.h"

Tensor *tensor_test(lua_State *lua, int index); /* NULL if it is not one */
Tensor *tensor_check(lua_State *lua, int index);
Tensor *tensor_push_blank(lua_State *lua);
Tensor *tensor_push(lua_State *lua, gp_value *value);
Tensor *tensor_push_lent(lua_State *lua, Stored stored, int kind); /* follows the memory as it changes */
gp_value *tensor_push_snapshot(lua_State *lua, Stored stored);     /* keeps what is there now; returns its slot */
gp_value *tensor_value(Script *script, Tensor *tensor);
void tensor_assign(lua_State *lua, int index, gp_value *value);
const gp_type *tensor_type(const Tensor *tensor);
void tensor_download(lua_State *lua, int index, void *host);
gp_value *trace_number(Script *script, gp_dtype dtype, Scalar number);
void trace_write(Script *script, Write write); /* in place of an earlier one to the same memory */
void trace_flush(lua_State *lua);

#endif
