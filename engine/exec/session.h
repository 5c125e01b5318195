/* The values of a graph on one device. Work is done at the rate at which its inputs change: what depends on no
 * live slot is fixed, and is computed once and kept; the rest runs in plans.
 *
 * Sessions come in pairs. The host's computes the small constants that shapes and settings are made of, and the
 * device's all others; each gets from its peer what it does not own. In a dry pass the host's owns everything. */
#ifndef EXEC_SESSION_H
#define EXEC_SESSION_H

#include "core/debug.h"
#include "plan/plan.h"

typedef struct Session Session;

/* What a session holds of one value. */
typedef struct {
    void *data;       /* on the device */
    const void *host; /* a copy */
    Arena *owner;     /* of both; NULL for a slot's memory */
    Scalar number;    /* of a SLOT_NUMBER */
    int served;       /* how many of its uses have been computed */
    bool live;        /* it changes between the runs of a plan */
    bool pinned;      /* it is kept even after its last use */
    bool computed;    /* at least once, so its inputs' uses have been counted */
} ValueState;

/* The times of one step of a plan. */
typedef struct {
    const char *phase, *label;
    int64_t bytes;          /* the least that it moves */
    bool once;              /* it makes a constant */
    VECTOR(double) seconds; /* of each timed run */
} Timing;

struct Session {
    Arena *arena;
    Graph *graph;
    Device *device;
    Session *peer;
    bool is_host;
    Debug debug;
    VECTOR(ValueState) states; /* by value id */
    int classified;            /* `live` is up to date for the value ids below this */
    const char *phase;         /* what the run is doing, for profiles and printed plans */
    bool timing;               /* plans run eagerly and time each step */
    VECTOR(Timing *) timings;
    void (*observe)(void *observer, const char *phase, const Plan *plan); /* sees each new plan */
    void *observer;
    const Table *substitutions; /* what the plans of the present loop compute in place of some values; may be NULL */
    int64_t expected_runs;      /* of each of those plans, if that is known to be few; otherwise 0 */
    int64_t nested_runs;        /* likewise, of the plans of the collect that is being planned */
    struct PartialResults *partials; /* NULL where no checkpoint can be made */
    int slots_made;
    int computing; /* how many computations of constants are under way, one within another */

    Arena *scratch_owner;
    char *scratch; /* shared by all plans, as none keeps anything there between runs */
    int64_t scratch_bytes;
};

/* Makes the device's session, with its peer, and has the graph evaluate constants there. */
Session *session_create(Arena *arena, Graph *graph, Device *device, Debug debug);

static inline bool session_is_dry(const Session *session) {
    return session->device->dry;
}

ValueState *session_state(Session *session, const gp_value *value); /* moves when the graph grows */
bool session_is_live(Session *session, const gp_value *value);
bool session_owns(const Session *session, const gp_value *value);

/* Gives a slot its memory. A live one changes between the runs of a plan. */
void session_bind(Session *session, gp_value *slot, void *data, bool live);
gp_value *session_new_slot(Session *session, const gp_type *type, void *data); /* a live one; inside graph_try */
/* Forgets what was computed from slots, after they have changed. */
void session_forget_derived(Session *session);
void session_forget_from(Session *session, int first_value_id);
bool session_reserve_scratch(Session *session, int64_t bytes); /* a negative size releases it */

/* Puts fixed values on the device, and keeps them there. False after reporting an error. */
bool session_compute(Session *session, gp_value *const *values, int count);
/* Unless they are pinned, constants are released once all their uses have been computed. */
bool session_provide(Session *session, gp_value *const *values, int count, bool pin);
bool session_compute_into(Session *session, gp_value *value, void *data); /* and keeps no copy without need */
/* Computes a fixed value, and points to it on the host. BUILD_UNKNOWN if a dry pass finds that too costly. */
Outcome session_fetch(Session *session, gp_value *value, const void **host);
/* Waits for the device, and reports its error or a kernel's fault. `halt` may be NULL. */
bool session_finish(Session *session, int32_t *halt);
bool session_check_device(Session *session); /* without waiting */
void session_report_fault(Session *session, gp_fault fault);

#endif
