/* Calling ops: binding a recipe's or a script's arguments to a descriptor, and what an op sees of them. */
#ifndef IR_CALL_H
#define IR_CALL_H

#include "ir/graph.h"

typedef enum {
    TERM_NULL,
    TERM_TENSOR,
    TERM_TEXT,
    TERM_LIST,
    TERM_SLICE,
    TERM_ELLIPSIS,
    TERM_RECORD,
    TERM_GROUP
} TermKind;

/* What an expression evaluates to. */
typedef struct Term {
    TermKind kind;
    int count;          /* of items */
    gp_value *tensor;   /* a record of an op's outputs has one too: its first */
    const char *text;   /* for a group, its path */
    struct Term *items; /* of a list or a record; a slice has three */
    const char **names; /* of a record's items */
    gp_file *file;      /* of a group, and of a record that a file gave */
} Term;

static inline Term term_of(gp_value *tensor) {
    return (Term){tensor ? TERM_TENSOR : TERM_NULL, .tensor = tensor};
}

const char *term_description(const Term *term); /* "a text", "a record", ... */
/* A list becomes a tensor as in numpy.array. `what` names it in an error. */
gp_value *term_tensor(Graph *graph, const Term *term, const char *what);
int64_t term_integer(Graph *graph, const Term *term, const char *what);
double term_real(Graph *graph, const Term *term, const char *what);
bool term_flag(Graph *graph, const Term *term, const char *what);
const int64_t *term_integers(Graph *graph, const Term *term, const char *what, int *count);  /* interned */
const double *term_reals(Graph *graph, const Term *term, const char *what, int *count);      /* interned */
const char *const *term_texts(Graph *graph, const Term *term, const char *what, int *count); /* interned */

/* x[indices], as in NumPy. Null adds an axis. */
gp_value *term_index(gp_value *x, const Term *indices, int count);

typedef struct {
    const char *name; /* NULL if it is given by position */
    Term term;
    Location name_at, value_at; /* NOWHERE falls back to the call's */
} Argument;

/* One parameter of a call. It has no padding, as it is interned. */
typedef struct {
    int32_t first, count; /* a port's tensors among the inputs; count is -1 if the parameter was omitted */
    union {
        int64_t integer;
        double real;
        const int64_t *integers;
        const char *text;
        const double *reals;
        const char *const *texts;
        gp_file *input;
        gp_file *const *inputs;
    };
} Bound;

/* A backward node's inputs are those of `forward`, its outputs, their cotangents, and for each input the
 * gradient to add to; NULL where not needed. Its outputs are the wanted gradients, then forward's if it gives them. */
typedef struct {
    const Node *forward;
    bool wanted[]; /* by input */
} Backward;

struct gp_call {
    Graph *graph;
    const gp_op *op;
    const Bound *bound;
    gp_value **inputs;
    int input_count, output_count;
    Result *results;       /* while building */
    Values bypassed;       /* while rewriting: what gp_producer has looked through */
    gp_value *outputs;     /* after it */
    const bool *wanted;    /* by input; NULL unless differentiating */
    gp_value **cotangents; /* by output */
    gp_value **gradients;  /* by input */
    const Node *backward;  /* in a backward pass */
    const gp_stream *stream;
    void *const *data; /* the running node's inputs, then its outputs */
    void *workspace;
    const void *(*row_of)(void *rows, int64_t row); /* of a writer's first port, if that comes row by row */
    void *rows;
};

int op_parameter_count(const gp_op *op);
int op_output_count(const gp_op *op);
const char *op_output_name(const gp_op *op, int output);
/* Its place, or -1. `*number` is set to the N of a numbered port's name_N. */
int op_find_parameter(const gp_op *op, const char *name, int *number);
_Noreturn void op_refuse_name(Graph *graph, const gp_op *op, const char *name);
int call_parameter_of(const Node *call, int input); /* the port that an input belongs to; -1 for the random key */

static inline bool parameter_is_port(const gp_parameter *parameter) {
    return parameter->kind <= GP_PORT_NUMBERED;
}

/* Checks and converts the arguments. The call lives in the graph's scratch memory. */
gp_call call_bind(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key);
Node *call_op(Graph *graph, const gp_op *op, const Argument *arguments, int count, gp_value *random_key);
Node *call_rewritten(Node *last);       /* what its op's rule makes of it, or itself */
gp_call call_of_node(const Node *node); /* a call or a backward node */
Term term_of_call(Arena *arena, const Node *call);

#endif
