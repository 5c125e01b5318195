/* What the parts of the Lua binding share. Functions that take a lua_State may raise a Lua error. */
#ifndef SCRIPT_INTERNAL_H
#define SCRIPT_INTERNAL_H

#include "plan/plan.h"
#include "script/script.h"

#include <lauxlib.h>
#include <lua.h>

typedef struct Page Page;

/* Device memory that one tensor owns, or that the stage lends. */
typedef struct Storage {
    Stored stored;
    bool weak;
    enum { STORAGE_POOLED, STORAGE_FREE, STORAGE_VARIABLE, STORAGE_GRADIENT } kind;
    gp_value *argument; /* stands for it in the trace numbered `trace` */
    int64_t trace;
    gp_value *written; /* what a flush last put there */
    Page *page;        /* that it is a cell of, if it holds one number */
    int place;         /* in the table of owners */
    struct Storage *next_free;
} Storage;

/* A Lua tensor. Graph values are immutable, so `set` only points a tensor at another. */
typedef struct {
    gp_value *value; /* NULL while its storage holds it */
    Storage *storage;
    bool listed; /* among the pending */
} Tensor;

typedef struct {
    void *cell;
    gp_value *value;
} Log;

/* A call on tensors and numbers alone, and what it built. */
typedef struct {
    const gp_op *op;
    gp_value *operands[3], *result;
} KnownCall;

enum { SPARE_GRAIN = 16, SPARE_CLASSES = 9, RECENT_CALLS = 2048 };

struct Script {
    Arena *arena, *call_arena;
    const gp_op *power;
    Session *session;
    Graph *graph;
    const ScriptHost *host;
    lua_State *lua;
    Table sources; /* by chunk name */

    /* References into Lua's registry. `pending` and `owners` hold their tensors weakly. */
    int pending, owners, metatable, module, problem, state, stash, persistence;
    ScriptState *persisted; /* that is being saved or restored */

    int64_t trace;
    int pending_count, argument_count, number_count, operations;
    Values arguments, numbers[3]; /* the slots last used at each place; numbers by bool, integer and float */
    VECTOR(Storage *) owned;
    Table free_storage; /* by size */
    int64_t writes;     /* plans run; a page's copy lasts until the next */
    Table results;      /* of calls that have no settings */
    KnownCall *recent;  /* [RECENT_CALLS], a quicker way to some of those */
    Table plans;
    VECTOR(Target) targets;
    VECTOR(void *) outputs;
    VECTOR(Log) logs;

    VECTOR(const char *) option_names;
    VECTOR(OptionKind) option_kinds;
    const ScriptVariable *variables;
    int variable_count;

    uint64_t random_key;
    int64_t draws;
    size_t lua_bytes;
    void *spares[SPARE_CLASSES]; /* lists of freed blocks, by their size in grains */
    int spare_count;
    int64_t instructions;
    Outcome stopped;   /* once it is not BUILT, errors cannot be caught */
    const char *limit; /* that was passed */
    Location failed_at;
};

static inline Script *script_of(lua_State *lua) {
    return *(Script **)lua_getextraspace(lua);
}

/* memory.c */
void *script_reallocate(void *context, void *block, size_t old_size, size_t size);
void script_release_spares(Script *script);

/* sandbox.c */
bool script_open_lua(Script *script);
Outcome script_protect(Script *script, lua_CFunction function, void *argument); /* passed as light userdata */
void script_install_sandbox(lua_State *lua);
void script_run_source(lua_State *lua, const Source *source, int arguments); /* leaves one result */
bool script_is_engine(const Source *source);                                 /* it may be NULL */
Location script_location(lua_State *lua);
void script_check(lua_State *lua, Outcome outcome); /* ends the script unless it is BUILT */
void script_build(lua_State *lua, void (*build)(void *), void *context);

/* persist.c */
void script_install_persistence(lua_State *lua);
void script_name_contents(lua_State *lua); /* before the first step */

/* storage.c */
bool storage_is_short(Script *script, const Tensor *tensor); /* a full collection should come before it gets any */
void storage_acquire(lua_State *lua, Tensor *tensor);        /* which is on top of the stack */
void storage_release_dead(lua_State *lua, bool thoroughly);
void storage_download(Script *script, const Storage *storage, void *host);

/* trace.c */
Tensor *tensor_test(lua_State *lua, int index); /* NULL if it is not one */
Tensor *tensor_check(lua_State *lua, int index);
Tensor *tensor_push_blank(lua_State *lua);
Tensor *tensor_push(lua_State *lua, gp_value *value);
Tensor *tensor_push_lent(lua_State *lua, Stored stored, int kind); /* follows the memory as it changes */
void tensor_push_snapshot(lua_State *lua, Stored stored);          /* keeps what the memory holds now */
gp_value *tensor_value(Script *script, Tensor *tensor);
void tensor_assign(lua_State *lua, int index, gp_value *value);
const gp_type *tensor_type(const Tensor *tensor);
void tensor_download(lua_State *lua, int index, void *host);
gp_value *trace_number(Script *script, gp_dtype dtype, Scalar number);
void trace_flush(lua_State *lua);

/* functions.c */
void script_install_tensors(lua_State *lua);
void script_push_numbers(lua_State *lua, const gp_type *type, const void *data);           /* one, or a table */
gp_value *script_convert(lua_State *lua, gp_value *value, const gp_type *type, bool weak); /* cast and broadcast */

#endif
