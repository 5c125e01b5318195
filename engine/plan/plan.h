/* A plan computes some values of the graph: fused, scheduled, with every buffer placed beforehand. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "exec/session.h"

typedef struct {
    gp_value *value;
    gp_value *overwrites; /* a slot whose memory this output will be given, or NULL */
} Target;

typedef enum {
    PLAN_ONCE,     /* of fixed values */
    PLAN_REPEATED, /* of live values; what is fixed is computed now, and taken as given */
    PLAN_REPLAYED, /* the same, with the same pointers on every run: one CUDA graph launch */
    PLAN_NESTED,   /* as replayed, but within a step of another plan; see plans_share_scratch */
    PLAN_UPDATE    /* as repeated, but it overwrites nothing once the device's halt flag is set */
} PlanMode;

typedef enum { BUFFER_SCRATCH, BUFFER_INPUT, BUFFER_OUTPUT } BufferKind;

typedef struct {
    BufferKind kind;
    gp_value *value; /* what it first holds; NULL for a workspace */
    int output;
    int64_t bytes, offset;
    int last_step; /* to use it; -1 if none does */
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
    bool interpreted;
    struct BatchLoop *batch_loop;
    VECTOR(const Node *) nodes;   /* what it computes */
    VECTOR(StepOperand) operands; /* an op's are its node's inputs, then its outputs */
    Buffer workspace;
    int64_t bytes; /* the least that it moves */
    Timing *timing;
} Step;

typedef struct {
    const Node *node;
    void *count; /* int64, on the device */
} Notice;

typedef struct Plan {
    Arena *arena;
    Session *session;
    PlanMode mode;
    VECTOR(Step *) steps;
    VECTOR(Notice) notices; /* outputs that follow the caller's */
    int target_count;
    int64_t scratch_bytes;
    char *own_scratch;
    bool needs_host;   /* at some step, so that it cannot be recorded */
    Scalar *arguments; /* room for any step's */
    int64_t runs;
    Recording *recording;
    const char *recorded_scratch;
} Plan;

/* Builds and compiles it, and reserves its memory. NULL after reporting an error. */
Plan *plan_create(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode);
bool plans_share_scratch(Plan *const *nested, int count); /* gives them theirs; false after reporting an error */
/* Queues it. Outputs must overlap no input, except as their targets said. */
bool plan_run(Plan *plan, void *const *outputs);
bool plan_report_notices(Plan *plan);                                /* of the last run; waits for it */
bool notice_report(Arena *arena, const Node *notice, int64_t count); /* false if it is an error */

/* The parts of plan_run. */
void *plan_address(const Plan *plan, const Buffer *buffer, void *const *outputs);
bool plan_run_step(const Plan *plan, int index, void *const *outputs);
Recording *plan_record(const Plan *plan, void *const *outputs);

static inline bool plan_is_recorded(const Plan *plan) {
    return (plan->mode == PLAN_REPLAYED || plan->mode == PLAN_NESTED) && !plan->needs_host;
}

static inline bool buffer_dies_at(const Buffer *buffer, int step) {
    return buffer->kind == BUFFER_SCRATCH && buffer->last_step == step;
}

const char *step_label(Arena *arena, const Step *step); /* "misfit, loss: subtract multiply sum" */
void plan_print_text(const Plan *plan, Text *text);
void plan_print_dot(const Plan *plan, const char *title, Text *text); /* as one cluster */

#endif
