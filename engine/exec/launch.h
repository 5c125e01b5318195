/* A plan made ready to run in a session: its kernels compiled, its inputs computed and its scratch memory reserved.
 * All that changes from one run of the plan to the next is here. launch_run.h runs one. */
#ifndef EXEC_LAUNCH_H
#define EXEC_LAUNCH_H

#include "exec/session.h"

typedef struct {
    bool interpreted;             /* it runs too seldom to be worth compiling */
    struct BatchLoop *batch_loop; /* of a collect, unless the plan runs once */
    Timing *timing;               /* NULL until it is timed */
} StepState;

typedef struct {
    Arena *arena;
    Session *session;
    const Plan *plan;
    Device *device;           /* the session's, or a copy of it for one run */
    const void *const *given; /* unless NULL, the memory of each SLOT_ARGUMENT, by its index */
    StepState *steps;
    void **notice_counts; /* int64, on the device */
    Scalar *arguments;    /* room for any step's */
    int most_operands;    /* that is so many */
    char *own_scratch;    /* NULL if it uses the session's */
    int64_t runs;
    Recording *recording;
    const char *recorded_scratch; /* the recording holds only while the scratch memory stays here */
} Launch;

/* Plans the targets, and makes the plan ready. NULL after reporting an error. */
Launch *launch_create(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode);
/* The same inside graph_try, from which an error escapes. */
Launch *launch_require(Arena *owner, Session *session, const Target *targets, int count, PlanMode mode);
/* Gives launches of PLAN_NESTED one block of scratch memory among them. False after reporting an error. */
bool launches_share_scratch(Launch *const *nested, int count);

#endif
