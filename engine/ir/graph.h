/* The one graph that recipes, scripts and gradients all build. Nodes are immutable and interned: building the
 * same thing twice finds the first. A node is made after everything it refers to, so ids are a topological order. */
#ifndef IR_GRAPH_H
#define IR_GRAPH_H

#include "core/diagnostics.h"
#include "core/readable.h"

typedef struct gp_graph Graph;
typedef struct Node Node;
typedef VECTOR(gp_value *) Values;

/* Inputs of elementwise nodes have the output's shape: broadcasting is a view. */
typedef enum {
    NODE_LITERAL,     /* detail: the elements */
    NODE_SLOT,        /* detail: a Slot; bound to memory while running */
    NODE_READ,        /* detail: a FileWindow */
    NODE_FILE_GATHER, /* indices; detail: a FileGather; see file_gather.h */
    NODE_IOTA,        /* 0, 1, 2, ... */

    NODE_FUNCTION,    /* code: a gp_function */
    NODE_CAST,        /* between real dtypes */
    NODE_SELECT,      /* condition, if true, if false */
    NODE_CHECK_INDEX, /* code: the length */
    NODE_PART,        /* code: 0 real, 1 imaginary */
    NODE_COMPLEX,     /* real, imaginary */
    NODE_TAKE,        /* source, index */

    NODE_VIEW,     /* detail: an AxisMap for each axis of the input */
    NODE_RESHAPE,  /* the same memory */
    NODE_NOTICE,   /* value, count; says the text in `detail` if count is not 0; code: a gp_severity */
    NODE_REDUCE,   /* code: a Reduce */
    NODE_IDENTITY, /* equals its input; code: an IdentityKind; detail: a name */
    NODE_COLLECT,  /* code: a Joining; see collect.h */
    NODE_CALL,     /* detail: a Bound for each parameter of `op`; code: 1 if it is rewritten */
    NODE_BACKWARD, /* detail: a Backward */

    /* These only give a gradient to the values that they equal. */
    NODE_COLLECTED,  /* the body as it was written; a collect has only what is really computed */
    NODE_EMBED,      /* detail: the AxisMaps of the view that gives the input back */
    NODE_DERIVATIVE, /* detail: a Backward; see autodiff/second_order.h */
    NODE_SOLUTION    /* detail: a LinearSystem; see linear_solve.h */
} NodeKind;

typedef enum {
    IDENTITY_NAMED,    /* keeps `grad(y, name)` apart from equal values */
    IDENTITY_DETACHED, /* has no gradient */
    IDENTITY_MARKED,   /* see gp_mark */
    IDENTITY_TRACED,   /* see value_traced_to */
    IDENTITY_ARGUMENT, /* of a block that differentiates */
    IDENTITY_DISTINCT  /* see graph_distinct */
} IdentityKind;

/* A slot is a placeholder, to which a session gives memory or a number. */
typedef enum {
    SLOT_VARIABLE,
    SLOT_START, /* a variable as the stage began */
    SLOT_STEP,
    SLOT_ITEM,     /* the indices of a batch */
    SLOT_ARGUMENT, /* a script's tensor */
    SLOT_NUMBER,   /* a scalar that is passed to kernels by value */
    SLOT_LOOP      /* a loop's own memory, such as a running total */
} SlotKind;

typedef struct {
    int32_t kind, index;
    gp_value *marked_start; /* a variable's first value, if gp_trace can find a mark by way of it */
} Slot;

typedef struct {
    const Readable *source;
    Window window;
} FileWindow;

/* The input's index on this axis is start + step * (the output's index on `axis`); just start if axis < 0. */
typedef struct {
    int64_t axis, start, step;
} AxisMap;

typedef union {
    struct {
        gp_reduction reduction;
        uint32_t axes;
    };
    int64_t code;
} Reduce;

/* What a value depends on. */
enum { ON_VARIABLE = 1, ON_STEP = 2, ON_START = 4, ON_ITEM = 8, VARYING = ON_VARIABLE | ON_STEP | ON_ITEM };
enum { LARGEST_ON_HOST = 4096 /* elements */, MOST_INLINE_COST = 48 /* operations */ };

struct gp_value {
    Node *node;
    gp_value *same_as; /* an equal value that an expansion or folding made, or NULL */
    gp_value *actual;  /* what is really computed: the end of that chain, this value, or its twin */
    int id;
    int uses;          /* as an input of nodes that are really computed */
    int inline_cost;   /* if not 0, simple arithmetic on broadcasts: cheaper to redo than to load */
    int visit;         /* the last graph_walk that reached it */
    float count_bound; /* if not 0, it is made from a file's narrow integers, and no element is larger; see counts.h */
    uint8_t depends;   /* ON_ flags; 0 for a constant */
    bool weak;         /* like a Python number in NumPy, it takes the dtype of what it meets */
    bool named;        /* it is, or is made from, a value that a recipe can take a derivative by */
    bool on_host;      /* a small constant made from numbers alone */
    bool stage_local;  /* derived from the variables at the stage's start; freed when the stage ends */
    gp_type type;      /* last, as its shape is long: what walks read then stays together */
};

/* What a rule replaced. */
typedef struct {
    Node *chain; /* the same call, as it was before */
    int count;
    gp_value **bypassed; /* intermediates, which the replacement gives no gradient */
} Rewrite;

/* A real constant that a call took as a setting, or as a table. No input leads back to it. */
typedef struct FixedArgument {
    gp_value *value;
    const char *name;
    const struct FixedArgument *next;
} FixedArgument;

/* How an op's `backward` is differentiated; see gp_set_tangent. */
typedef struct {
    void (*decompose)(gp_call *call);
    void (*tangent)(gp_call *call);
    void (*second_tangent)(gp_call *call);
} SecondOrder;

struct Node {
    NodeKind kind;
    int id, input_count, output_count;
    int64_t code;
    const void *detail; /* interned, so equal details are equal pointers */
    const gp_op *op;
    const Rewrite *rewrite;
    const Rewrite *replaces;         /* of a kernel that a rule put in place of a chain */
    const FixedArgument *fixed;      /* of those that had names */
    const SecondOrder *second_order; /* NULL if it has none */
    gp_value **inputs; /* NULL for what a node lacks; of those that are computed, only a backward one does */
    gp_value *outputs;
    Graph *graph;
    Location where;
    const char *label;              /* the recipe's name for what it is part of */
    const char *origin;             /* the op, as the user called it, whose value or gradient it is part of */
    bool backward;                  /* it was made for a gradient */
    int first_remark, remark_count; /* among the graph's: what building this call gave */
};

typedef enum { BUILT, BUILD_FAILED, BUILD_UNKNOWN } Outcome;

/* A warning or a note, as an op gave it. */
typedef struct {
    const char *text;
    bool is_warning;
} Remark;

struct gp_graph {
    Arena *arena;
    Arena *scratch; /* lasts until the outermost graph_try returns */
    Diagnostics *diagnostics;
    const gp_catalog *catalog;
    gp_dtype precision;
    bool rewrites;    /* ops' rules are applied */
    bool guesses;     /* see gp_refuse_guess */
    bool has_caller;  /* it is a program's, whose inputs are the SLOT_ARGUMENTs from 0 on */
    bool streams_all; /* for tests: the smallest inputs and outputs too, in tiny loads */
    Table interned, details, ops;
    Table computed; /* the first `indexed` nodes that are really computed, by their inputs' actual values */
    int indexed;
    bool has_copies; /* of values, made only to take derivatives by */
    VECTOR(Node *) nodes;
    Values values;
    int visits;
    VECTOR(Remark) remarks;

    /* What new nodes and errors are attributed to. */
    Location where;
    const char *label, *op_name;
    const char *origin; /* in a reverse pass */
    bool backward;
    bool in_script;       /* which knows better why a y is not made from its x */
    bool knows_variables; /* the op that is being built has read variables, so its literals are stage_local */

    Values *asked_for; /* unless NULL, it gets what should have been constant, and building escapes as BUILD_UNKNOWN */

    jmp_buf *escape;
    /* Computes a constant for gp_known. */
    Outcome (*evaluate)(void *evaluator, gp_value *constant, const void **data);
    void *evaluator;
};

Graph *graph_create(Arena *arena, Diagnostics *diagnostics, const gp_catalog *catalog, gp_dtype precision);
const gp_op *graph_find_op(const Graph *graph, const char *name); /* or NULL */

void graph_offer_ops(const Graph *graph, Guess *guess);

/* To put back what new nodes and errors are attributed to. */
typedef struct {
    Location where;
    const char *label, *op_name, *origin;
    bool backward;
} Attribution;

Attribution graph_attribution(const Graph *graph);
void graph_attribute(Graph *graph, const Attribution *attribution);

/* Building functions raise errors, and may be called only inside this. BUILD_FAILED has been reported;
 * BUILD_UNKNOWN means that a dry pass needed a constant that it will not compute. */
Outcome graph_try(Graph *graph, void (*build)(void *context), void *context);
_Noreturn void graph_escape(Graph *graph, Outcome outcome);

/* Where `value` varies and must not, before that is refused: see `asked_for`. */
void graph_ask_for_constant(Graph *graph, gp_value *value);

/* Escapes with BUILD_FAILED unless `ok`. Whatever failed has reported why. */
static inline void graph_require(Graph *graph, bool ok) {
    if (!ok)
        graph_escape(graph, BUILD_FAILED);
}

static inline Outcome outcome_of(bool ok) {
    return ok ? BUILT : BUILD_FAILED;
}

/* `keep` adds it to the graph's remarks, for the call that is being built. */
void graph_remark(Graph *graph, Remark remark, bool keep);

const void *graph_intern(Graph *graph, const void *detail, size_t bytes);
const char *graph_intern_text(Graph *graph, const char *text);

/* What identifies a node. */
typedef struct {
    NodeKind kind;
    int64_t code;
    const void *detail;
    const gp_op *op;
    gp_value *const *inputs;
    int input_count;
} NodeKey;

/* An output of a new node. */
typedef struct {
    gp_type type;
    bool weak;
    gp_value *same_as;
} Result;

/* A node of one output whose type its key does not imply. */
gp_value *graph_primitive(Graph *graph, NodeKey key, const Result *result);
Node *graph_find(Graph *graph, NodeKey key);
Node *graph_add(Graph *graph, NodeKey key, const Result *results, int count);

static inline const Slot *slot_of(const gp_value *value) {
    return value->node->kind == NODE_SLOT ? value->node->detail : NULL;
}

static inline bool value_is_argument(const gp_value *value) {
    return value->node->kind == NODE_IDENTITY && value->node->code == IDENTITY_ARGUMENT;
}

/* Whether to keep it would save no work. */
static inline bool value_is_free_to_redo(const gp_value *value) {
    return value->inline_cost || value->node->kind == NODE_VIEW || value->node->kind == NODE_RESHAPE;
}

static inline bool node_is_elementwise(const Node *node) {
    return node->kind >= NODE_FUNCTION && node->kind <= NODE_TAKE;
}

/* Whether it is a step of its own, which takes its inputs and gives its outputs in memory. */
static inline bool node_is_kernel(const Node *node) {
    return node->op || node->kind == NODE_READ || node->kind == NODE_FILE_GATHER || node->kind == NODE_COLLECT;
}

bool node_is_simple_arithmetic(const Node *node);
const char *node_operation(const Node *node); /* "multiply", "sum", "project", ... */

#endif
