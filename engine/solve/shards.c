#include "solve/shards.h"

#include "device/staging.h"
#include "exec/launch_run.h"
#include "exec/shares.h"
#include "ir/leaves.h"

#include <assert.h>

enum { WEIGHT = -2, IS_FIRST = -3 }; /* places of numbers; the evaluation has -1 */

/* The elements of one output that are in this rank's share of a record. */
typedef struct {
    int64_t offset, bytes; /* in the record, and of the total */
} Segment;

/* How records join the outputs: only their scalars, or their gradients too. */
typedef struct {
    int outputs;
    int64_t bytes; /* of so much of a record */
    Shares shares;
    VECTOR(Segment) segments;
    VECTOR(void *) totals; /* by segment, within the outputs */
    Launch *launch;        /* NULL if there is no segment */
} Join;

struct Shards {
    char *record;     /* on the device */
    int64_t *offsets; /* within it, by output; and last its end */
    void **parts;     /* those places */
    Join joins[2];    /* without the gradients, and with them */
    gp_value *weight, *is_first;
};

static int64_t first_own(const Evaluation *e, int rank) {
    return ranks_share_start(e->solver->ranks, rank, e->batches->shards);
}

/* Flags are joined so that `until` must hold in every shard, and one that is not finite is enough. */
static gp_value *joined(const Evaluation *e, int output, gp_value *total, gp_value *part) {
    const Shards *s = e->shards;
    const bool is_flag = output >= e->logged && output <= e->scalars;
    gp_value *term = is_flag ? part : gp_multiply(gp_cast(part, total->type.dtype), s->weight);
    return gp_where(s->is_first, term,
                    gp_binary(!is_flag              ? GP_ADD
                              : output < e->scalars ? GP_AND
                                                    : GP_OR,
                              total, term));
}

static void *within(const Session *session, void *data, int64_t offset) {
    return session_is_dry(session) ? data : (char *)data + offset;
}

/* Joining is elementwise, so its bits do not depend on where the shares end. */
static void build_join(Evaluation *e, Join *join, int outputs) {
    Session *session = e->solver->session;
    const Shards *s = e->shards;
    *join = (Join){outputs, s->offsets[outputs]};
    join->shares = shares_create(e->arena, session->device, e->solver->ranks, join->bytes, first_own(e, 1));
    graph_require(session->graph, session_check_device(session));
    VECTOR(Target) targets = {0};
    for (int i = 0; i < outputs; i++) {
        const gp_type *made = &e->workloads[FULL_BATCH].targets.items[i].value->type;
        const int64_t start = MAX(join->shares.start, s->offsets[i]);
        const int64_t end = MIN(join->shares.end, s->offsets[i] + type_bytes(made));
        if (start >= end)
            continue;
        const gp_type part_type = {made->dtype, 1, {(end - start) / gp_dtype_size(made->dtype)}};
        const gp_type total_type = type_make(e->merged.items[i].dtype, 1, part_type.shape); /* a scalar's may differ */
        PUSH(e->arena, join->segments, (Segment){start, type_bytes(&total_type)});
        PUSH(e->arena, join->totals, within(session, e->outputs.items[i], start - s->offsets[i]));
        gp_value *total = session_new_slot(session, &total_type, LAST(join->totals));
        gp_value *part = session_new_slot(session, &part_type, within(session, s->record, start));
        PUSH(e->arena, targets, (Target){joined(e, i, total, part), total});
    }
    if (targets.count > 0)
        join->launch = launch_require(e->arena, session, targets.items, targets.count, PLAN_REPEATED);
}

void shards_build(Evaluation *e) {
    assert(e->batches->shards > 1 && e->feed);
    Session *session = e->solver->session;
    Graph *graph = session->graph;
    const int count = e->outputs.count;
    const Target *made = e->workloads[FULL_BATCH].targets.items;
    Shards *s = e->shards = NEW(e->arena, Shards);
    s->offsets = NEW_ARRAY(e->arena, int64_t, count + 1);
    for (int i = 0; i < count; i++)
        s->offsets[i + 1] = s->offsets[i] + roundup(type_bytes(&made[i].value->type), SHARE_ALIGNMENT);
    s->record = device_allocate(session->device, e->arena, s->offsets[count]);
    graph_require(graph, session_check_device(session));
    device_fill(session->device, s->record, 0, s->offsets[count]);
    s->parts = NEW_ARRAY(e->arena, void *, count);
    for (int i = 0; i < count; i++)
        s->parts[i] = within(session, s->record, s->offsets[i]);
    s->weight = graph_slot(graph, SLOT_NUMBER, WEIGHT, &(gp_type){GP_FLOAT64}, true);
    s->is_first = graph_slot(graph, SLOT_NUMBER, IS_FIRST, &(gp_type){GP_BOOL}, true);
    graph->label = "shards";
    build_join(e, &s->joins[false], e->scalars + 1);
    build_join(e, &s->joins[true], count);
}

static bool make_record(Evaluation *e, int64_t shard, bool with_gradients) {
    e->work = &e->workloads[batches_shard(e->batches, e->solver->state->step_now, shard).kind];
    return feed_select(e->feed, e->solver->state->step_now, shard) && workload_run(e, with_gradients, e->shards->parts);
}

static bool join_record(Evaluation *e, int64_t shard, bool with_gradients) {
    const Shards *s = e->shards;
    const int64_t step = e->solver->state->step_now;
    session_state(e->solver->session, s->weight)->number.f64 =
        (double)batches_shard(e->batches, step, shard).size / (double)batches_size_at(e->batches, step);
    session_state(e->solver->session, s->is_first)->number.b = shard == 0;
    return launch_run(s->joins[with_gradients].launch, s->joins[with_gradients].totals.items);
}

/* Each round sends one record of every rank, while the device makes the next. `count` shards have items. */
static bool exchange_records(Evaluation *e, int64_t count, bool with_gradients) {
    const Join *join = &e->shards->joins[with_gradients];
    Device *device = e->solver->session->device;
    const int64_t first = first_own(e, e->solver->ranks->rank);
    const int64_t end = MIN(first_own(e, e->solver->ranks->rank + 1), count);
    Arena *events = arena_create(e->arena);
    bool ok = first >= end || make_record(e, first, with_gradients);
    for (int64_t round = 0; ok && round < first_own(e, 1); round++) { /* no rank has more shards than the first */
        if (first + round < end)
            device_copy(device, join->shares.whole, e->shards->record, join->bytes);
        Event *copied = device->ops->record_event(device, events);
        ok = first + round + 1 >= end || make_record(e, first + round + 1, with_gradients);
        staging_wait(device, copied);
        if (ok)
            shares_exchange(&join->shares, round);
    }
    arena_destroy(events);
    return ok;
}

static bool join_own_share(Evaluation *e, int64_t count, bool with_gradients) {
    const Join *join = &e->shards->joins[with_gradients];
    const Shares *shares = &join->shares;
    for (int shard = 0, owner = 0; join->launch && shard < count; shard++) {
        while (first_own(e, owner + 1) <= shard)
            owner++;
        device_copy(e->solver->session->device, e->shards->record + shares->start,
                    shares_received(shares, shard - first_own(e, owner), owner), shares->end - shares->start);
        if (!join_record(e, shard, with_gradients))
            return false;
    }
    return true;
}

static bool gather_totals(Evaluation *e, const Join *join) {
    Device *device = e->solver->session->device;
    char *whole = join->shares.whole;
    for (int k = 0; k < join->segments.count; k++)
        device_copy(device, whole + join->segments.items[k].offset, join->totals.items[k],
                    join->segments.items[k].bytes);
    if (!session_finish(e->solver->session, NULL))
        return false;
    shares_gather(&join->shares);
    for (int i = 0; i < join->outputs; i++)
        device_copy(device, e->outputs.items[i], whole + e->shards->offsets[i], type_bytes(&e->merged.items[i]));
    return true;
}

bool shards_run(Evaluation *e, bool with_gradients) {
    const int64_t items = batches_size_at(e->batches, e->solver->state->step_now);
    const int64_t count = MIN(e->batches->shards, items);
    if (e->solver->ranks->count > 1)
        return exchange_records(e, count, with_gradients) && join_own_share(e, count, with_gradients) &&
               gather_totals(e, &e->shards->joins[with_gradients]);
    for (int64_t shard = 0; shard < count; shard++)
        if (!make_record(e, shard, with_gradients) || !join_record(e, shard, with_gradients))
            return false;
    return true;
}
