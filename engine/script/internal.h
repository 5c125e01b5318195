/* What the parts of the Lua binding share. Functions that take a lua_State may raise a Lua error. */
#ifndef SCRIPT_INTERNAL_H
#define SCRIPT_INTERNAL_H

#include "ir/graph.h"
#include "ir/value_map.h"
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

/* A value of one trace. The same value may mean something else in another. */
typedef struct {
    int64_t trace;
    gp_value *value;
} Origin;

/* A leaf of a trace, and something that it was computed from. */
typedef struct {
    Origin leaf, source;
    bool same; /* it is just that, stored */
} Link;

/* A Lua tensor. Graph values are immutable, so `set` only points a tensor at another. */
typedef struct {
    gp_value *value; /* NULL while its storage holds it */
    Storage *storage;
    bool listed;   /* among the pending */
    Origin origin; /* where this step first had its present content */
    int64_t trace; /* the last that it was part of */
} Tensor;

/* What the next flush puts in the stage's memory: a logged number, or a product's input. */
typedef struct {
    void *data;
    gp_value *value;
} Write;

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
    Table launches;
    VECTOR(Target) targets;
    VECTOR(void *) outputs;
    VECTOR(Write) lent_writes;

    /* See lineage.h. */
    bool has_own_code;   /* so it may take derivatives, which no shipped script does */
    int64_t first_trace; /* of this step */
    VECTOR(Link) links;  /* in the order of their leaves' traces */
    ValueMap equals;
    VECTOR(Origin) sources_given; /* to the product that is being applied */

    VECTOR(const char *) option_names;
    VECTOR(OptionKind) option_kinds;
    const ScriptVariable *variables;
    int variable_count;
    Tensor **values, **gradients; /* by variable */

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

#endif
