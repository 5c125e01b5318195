/* A plan is a schedule that computes some values of the graph: fused into kernels, put in order, and with every buffer
 * placed. It never changes once it is made, and owns no device memory. exec/launch.h runs one. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "device/device.h"
#include "ir/graph.h"

/* What a plan is asked to compute. */
typedef struct {
    gp_value *value;
    gp_value *overwrites; /* a slot whose memory this output will be given, or NULL */
} Target;

typedef enum {
    PLAN_ONCE,     /* of fixed values */
    PLAN_REPEATED, /* of live values; what is fixed is computed now, and taken as given */
    PLAN_REPLAYED, /* the same, with the same pointers on every run: one CUDA graph launch */
    PLAN_NESTED,   /* as replayed, but within a step of another plan; see launches_share_scratch */
    PLAN_CALLED,   /* as repeated, but each run brings its own memory; see engine/api */
    PLAN_UPDATE    /* as repeated, but it overwrites nothing once the device's halt flag is set */
} PlanMode;

typedef enum { BUFFER_SCRATCH, BUFFER_INPUT, BUFFER_OUTPUT } BufferKind;

/* Memory that a step reads or writes. Steps are named by their place in the plan. */
typedef struct {
    BufferKind kind;
    gp_value *value; /* what it first holds; NULL for a workspace */
    int output;      /* which, if it is one */
    int64_t bytes;
    int64_t offset; /* within the scratch memory */
    int last_step;  /* to use it; -1 if none does */
    int written_at;
    int crossed_at; /* the last step to read it at other places than it writes */
    bool placed;
} Buffer;

/* An argument of a step: a buffer, a SLOT_NUMBER, or a constant. */
typedef struct {
    Buffer *buffer;
    gp_value *number;
    Scalar constant;
    bool written;
} StepOperand;

typedef struct {
    Kernel *kernel; /* a fused kernel; NULL for an op's own, a read or a collect */

    VECTOR(const Node *) nodes;   /* what it computes */
    VECTOR(StepOperand) operands; /* an op's are its node's inputs, then its outputs */
    Buffer workspace;
    int64_t bytes; /* the least that it moves */

} Step;

typedef struct {
    PlanMode mode;
    VECTOR(Step *) steps;
    Values inputs;                /* what it takes as given, from memory */
    VECTOR(const Node *) notices; /* their counts are outputs, which follow the targets */
    int target_count;
    int64_t scratch_bytes;
    bool needs_host; /* at some step, to read a file or to loop over batches */
} Plan;

/* All that the planner knows of where the plan will run. */
typedef struct {
    Device *device;
    bool is_host;               /* it computes the small constants that shapes are made of */
    bool unfused;               /* for tests */
    const Table *substitutions; /* from a value to what is computed in its place; may be NULL */

    void *context;
    bool (*is_live)(void *context, const gp_value *value);  /* it changes between the plan's runs */
    bool (*is_held)(void *context, const gp_value *value);  /* it is in the device's memory already */
    bool (*is_owned)(void *context, const gp_value *value); /* this device is the one to compute it */
    Outcome (*fetch)(void *context, gp_value *constant, const void **host);
} PlanEnvironment;

/* NULL after reporting an error. */
const Plan *plan_create(Arena *arena, const PlanEnvironment *environment, const Target *targets, int count,
                        PlanMode mode);

static inline bool step_is_collect(const Step *step) {
    return !step->kernel && step->nodes.items[0]->kind == NODE_COLLECT;
}

/* Whether it can be captured as one CUDA graph. */
static inline bool plan_is_recorded(const Plan *plan) {
    return (plan->mode == PLAN_REPLAYED || plan->mode == PLAN_NESTED || plan->mode == PLAN_CALLED) && !plan->needs_host;
}

static inline bool buffer_dies_at(const Buffer *buffer, int step) {
    return buffer->kind == BUFFER_SCRATCH && buffer->last_step == step;
}

#endif
