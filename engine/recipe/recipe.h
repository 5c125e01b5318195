/* A recipe with its includes merged: keys checked, expressions parsed, nothing evaluated. */
#ifndef RECIPE_RECIPE_H
#define RECIPE_RECIPE_H

#include "recipe/expression.h"
#include "recipe/sources.h"

typedef VECTOR(ExprItem) Bindings; /* named expressions, in the order written */

typedef enum {
    PARAM_INT,
    PARAM_FLOAT,
    PARAM_BOOL,
    PARAM_STRING,
    PARAM_PATH,
    PARAM_LIST,
    PARAM_SLICE,
    PARAM_RANGE,
    PARAM_PATHS,
    PARAM_UNTYPED
} ParamType;

extern const char *const PARAM_TYPE_NAMES[];

typedef struct {
    ParamType type;
    const char *help, *environment;
    const Doc *preset, *choices, *min, *max; /* NULL if not given; a required param has no preset */
    bool each, optional;
} ParamSpec;

typedef struct {
    const Doc *file, *dataset;
    const Expr *dtype, *gaps;
    Bindings settings;
    bool is_array; /* it has no file, so the caller must give it */
} InputSpec;

typedef struct {
    const Expr *init, *shape, *dtype, *min, *max;
} VariableSpec;

typedef enum {
    DEFINES_PARAM,
    DEFINES_INPUT,
    DEFINES_VARIABLE,
    DEFINES_NODE,
    DEFINES_ARGUMENT,
    DEFINES_PREFIX
} DefinitionKind;

typedef struct Definition {
    DefinitionKind kind;
    const char *name;
    Location where;
    int index; /* in its namespace */
    union {
        ParamSpec param;
        InputSpec input;
        VariableSpec variable;
        struct {
            const Expr *value; /* of a node; an argument's default, or NULL */
            const char *help;
            bool has_no_gradient;
        };
        VECTOR(const struct Definition *) members; /* the names that a dotted prefix begins */
    };
} Definition;

typedef VECTOR(const Definition *) Definitions;

typedef struct {
    Table by_name;
    VECTOR(Definition *) all;
} Namespace;

typedef struct {
    const char *name, *help, *example;
    Location where;
    Namespace names; /* its arguments come first */
    int argument_count;
    const Expr *result;
    bool shipped; /* it sees no outer names, and its errors point at its caller */
} Block;

typedef struct {
    const Expr *name, *when;
    Bindings options;
} Trained;

typedef enum { STAGE_OPTIMISE, STAGE_ITERATE, STAGE_ASSIGN, STAGE_REPEAT, STAGE_SPLIT } StageKind;
typedef VECTOR(struct Stage *) Stages;

typedef struct Stage {
    StageKind kind;
    const char *name;
    Location where;
    const Expr *when, *minimize, *steps, *until, *may_rise, *log_every, *repeat, *split;
    const Expr *epochs, *items, *batch, *shuffle, *shards, *preview, *preview_seconds;
    const Doc *optimizer, *counter;
    Bindings options, assignments, logs, keep;
    bool lists_variables;
    VECTOR(Trained) variables;
    Stages stages;
} Stage;

typedef struct {
    const char *name;
    Location where;
    const Expr *value, *when, *like, *compressed, *headings, *captions;
    const Doc *file, *format, *show;
    Bindings ports;
} Output;

typedef struct {
    const Source *source;
    const char *description;
    const char *memory_advice; /* what to change if it does not fit; may be NULL */
    const Doc *seed;
    Namespace names;
    Table blocks_by_name;
    VECTOR(Block *) blocks;
    Stages stages;
    VECTOR(const Doc *) counters; /* the names that its repeats give them */
    VECTOR(Output) outputs;
} Recipe;

/* `name` is a path, or the bare name of a shipped recipe. Mistakes are reported, and what is sound is kept so
 * that more can be found. NULL if there is nothing to go on. */
Recipe *recipe_load(Sources *sources, const char *name);
Recipe *recipe_load_library(Arena *arena, Diagnostics *diagnostics); /* the shipped blocks */

#endif
