/* Optimisers written in Lua. A script's arithmetic only adds to the graph; what it leaves alive is computed, fused,
 * when its result is needed. */
#ifndef SCRIPT_SCRIPT_H
#define SCRIPT_SCRIPT_H

#include "exec/session.h"
#include "ir/bind.h"

typedef struct Script Script;

/* A tensor in memory that the stage owns. */
typedef struct {
    gp_type type;
    void *data;
} Stored;

typedef struct {
    const char *name;
    Stored value; /* a complex variable as real pairs */
    void *gradient;
    gp_value *min, *max; /* constants, or NULL */
    bool is_complex;
} ScriptVariable;

static inline gp_type script_type_of_variable(gp_type type) {
    if (gp_is_complex(type.dtype)) {
        type.shape[type.rank++] = 2;
        type.dtype = gp_real_dtype(type.dtype);
    }
    return type;
}

typedef enum { PRODUCT_JVP, PRODUCT_VJP, PRODUCT_HVP, PRODUCT_KINDS } ProductKind;

/* The memory of a planned product. What goes with a complex variable is real pairs. */
typedef struct {
    VECTOR(Stored) inputs, results;
} ScriptProduct;

/* What a script may ask of its stage. Those that return an Outcome have reported any failure. */
typedef struct {
    void *context;
    Outcome (*evaluate)(void *context, bool with_gradient, Stored *loss);
    /* `reads` says, by variable, whether the value is computed from it. */
    Outcome (*value)(void *context, const char *name, Location asked_at, Stored *value, const bool **reads);
    Outcome (*find_product)(void *context, ProductKind kind, const char *name, Location asked_at,
                            ScriptProduct **product);
    Outcome (*run_product)(void *context, ScriptProduct *product); /* once its inputs are written */
    /* Where a logged float64 goes on the device; or with `number` given, takes that. False for a bad name. */
    bool (*log)(void *context, const char *name, const double *number, void **cell);
    void (*stop)(void *context, const char *reason);
    void (*changed)(void *context, bool variables); /* else a gradient was overwritten */
    Outcome (*wait)(void *context);                 /* for the device, before a number is trusted */
    Outcome (*carry_on)(void *context);             /* is asked every so many instructions; may be NULL */
    /* A shipped block's result, inside graph_try. */
    Term (*call_block)(void *context, Arena *arena, const char *name, const Argument *arguments, int count);
    const char *const *block_names;
    /* That of one of the recipe's own, which reads `variables` in place of the stage's. */
    Term (*call_own_block)(void *context, const char *name, const Argument *arguments, int count,
                           gp_value *const *variables);
    const char *const *own_block_names;                                               /* may be NULL */
    const Source *(*find_module)(void *context, const char *name, Location asked_at); /* or NULL */
    bool resumable;
} ScriptHost;

typedef enum { OPTION_NUMBER, OPTION_FLAG, OPTION_TEXT, OPTION_LIST } OptionKind;

/* Runs the script's top level. NULL after reporting why not. */
Script *script_load(Arena *arena, Session *session, const Source *source, const ScriptHost *host, uint64_t random_key);
const char *const *script_option_names(const Script *script);
OptionKind script_option_kind(const Script *script, int option);

/* An option's value. */
typedef struct {
    int option;
    int variable; /* -1 for the stage's */
    const char *text;
    gp_type type;
    const void *numbers; /* on the host */
    gp_value *tensor;    /* a constant, if it is not text or a few numbers */
} OptionValue;

bool script_begin(Script *script, const ScriptVariable *variables, int count);
/* Calls the script's `step`, after setting these options. What it has written may still be pending. */
Outcome script_step(Script *script, int64_t step, const OptionValue *options, int count);

/* Looking first waits for the device, but leaves the last evaluation valid if nothing is outside. */
typedef enum { NO_CLAMP, CLAMP, CLAMP_IF_OUTSIDE } Bounding;

/* Computes what is pending, with the variables clamped to their bounds as asked. */
Outcome script_flush(Script *script, Bounding bounding);

typedef struct {
    gp_type type;
    const void *data;
    bool on_device;
} ScriptTensor;

/* All that a script holds between two steps. Start one as {arena}. */
typedef struct {
    Arena *arena;
    const char *text; /* see persist.lua; NULL if there is an obstacle */
    const char *obstacle;
    VECTOR(ScriptTensor) tensors;
    int64_t random[2];
} ScriptState;

int64_t script_held_bytes(const Script *script); /* of its own tensors on the device; some may have died */
/* These need a host that is `resumable`, and return false after reporting an error. */
bool script_save(Script *script, ScriptState *state);
bool script_restore(Script *script, ScriptState *state); /* before its first step; the tensors are on the host */

#endif
