/* The device memory of a script's tensors. Lua's collector cannot see it, so tensors own none through Lua: a weak
 * table of owners shows whose memory is free again. A flush collects young objects only, which is enough to reuse
 * most memory; before more is taken from the device, it collects all.
 *
 * Single numbers are cells of a page, which is fetched whole: reading many costs one wait for the device. */
#ifndef SCRIPT_STORAGE_H
#define SCRIPT_STORAGE_H

#include "script/internal.h"

bool storage_is_short(Script *script, const Tensor *tensor); /* a full collection should come before it gets any */
void storage_acquire(lua_State *lua, Tensor *tensor);        /* which is on top of the stack */
void storage_release_dead(lua_State *lua, bool thoroughly);
void storage_download(Script *script, const Storage *storage, void *host);

#endif
