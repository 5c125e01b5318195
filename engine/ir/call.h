/* A call of an op, as its descriptor's callbacks see it. */
#ifndef IR_CALL_H
#define IR_CALL_H

#include "ir/graph.h"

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
    Result *results;                /* while building */
    gp_value *outputs;              /* once it is built */
    Values bypassed;                /* while rewriting: what gp_producer has looked through */
    SecondOrder second_order;       /* while building */
    gp_value *const *directions[2]; /* by input, in a tangent */
    const bool *wanted;             /* by input; NULL unless differentiating */
    gp_value **cotangents;          /* by output */
    bool *heeded;                   /* by output: `gradient` has asked for its cotangent */
    gp_value **gradients;           /* by input */
    const Node *backward;           /* in a backward pass */
    const gp_stream *stream;
    void *const *data; /* the running node's inputs, then its outputs */
    void *workspace;
    int64_t merged_elements;
    const void *(*row_of)(void *rows, int64_t row); /* of a writer's first port, if that comes row by row */
    void *rows;
};

int op_parameter_count(const gp_op *op);
int op_output_count(const gp_op *op);
bool op_name_is_derivative(const char *name); /* grad, vjp or jvp */
const char *op_output_name(const gp_op *op, int output);
int call_parameter_of(const Node *call, int input); /* the port that an input belongs to; -1 for the random key */

const gp_parameter *call_port_of(const Node *call, int input);

static inline bool op_output_is_hidden(const gp_op *op, int output) {
    return op->outputs && op->outputs[output].hidden;
}

static inline bool parameter_is_port(const gp_parameter *parameter) {
    return parameter->kind <= GP_PORT_NUMBERED;
}

const Backward *call_backward_detail(const Node *call, const bool *wanted, int count); /* interned */
gp_call call_of_node(const Node *node);                                                /* a call or a backward node */

#endif
