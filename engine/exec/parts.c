#include "exec/parts.h"

#include "comm/one_rank.h"
#include "core/clock.h"
#include "exec/merger.h"
#include "ir/call.h"

#include <assert.h>
#include <math.h>

/* Ranks meet this often, so that they notice a signal that only one of them got. */
static const double SECONDS_BETWEEN_MEETINGS = 5;
static const double WORK_FOR_EACH_MEETING = 50; /* but they work at least so many times as long as a meeting takes */

typedef struct {
    Arena *arena;
    Session *session;
    PartialResults *partials;
    const Node *node;
    gp_call *call;
    gp_type done_type; /* of `done` */
    uint8_t *done;     /* by part */
    int64_t left;
    void **held;     /* on the host: the outputs of this rank's earlier spans; NULL if there are none */
    Merger *merger;  /* NULL until it is needed */
    double meeting;  /* when the next is due */
    double last_met; /* when the last span of any rank had ended */
} PartedCall;

static bool pause_is_due(void *context) {
    const PartedCall *d = context;
    return checkpoint_action(d->partials) != CARRY_ON || clock_seconds() >= d->meeting;
}

static int64_t output_bytes(const PartedCall *d, int output) {
    return type_bytes(&d->node->outputs[output].type);
}

static void **host_outputs(const PartedCall *d) {
    void **outputs = NEW_ARRAY(d->arena, void *, d->node->output_count);
    for (int i = 0; i < d->node->output_count; i++)
        outputs[i] = arena_alloc(d->arena, (size_t)output_bytes(d, i));
    return outputs;
}

static Merger *merger_of(PartedCall *d) {
    if (!d->merger)
        d->merger = merger_create(d->arena, d->session->device, d->node, d->call, d->partials->ranks->count);
    return d->merger;
}

static void restore(PartedCall *d) {
    const PartialResult *entry = partials_find(d->partials, d->node, false);
    const uint8_t *done = partial_tensor(entry, 0, &d->done_type);
    for (int i = 0; i < d->node->output_count; i++)
        done = partial_tensor(entry, 1 + i, &d->node->outputs[i].type) ? done : NULL;
    if (!done)
        return;
    for (int64_t part = 0; part < d->done_type.shape[0]; part++)
        d->left -= d->done[part] = done[part] != 0;
    d->held = host_outputs(d);
    for (int i = 0; i < d->node->output_count; i++)
        memcpy(d->held[i], entry->tensors.items[1 + i].data, (size_t)output_bytes(d, i));
}

/* Returns the room for its outputs. */
static void **begin_partial_result(const PartedCall *d) {
    PartialResult *entry = partials_begin(d->partials, d->node, 0);
    memcpy(partial_add_tensor(entry, &d->done_type), d->done, (size_t)d->done_type.shape[0]);
    void **outputs = NEW_ARRAY(entry->arena, void *, d->node->output_count);
    for (int i = 0; i < d->node->output_count; i++)
        outputs[i] = partial_add_tensor(entry, &d->node->outputs[i].type);
    return outputs;
}

/* The first run of parts in this rank's share of those that are left. It may be empty. */
static gp_span own_span(const PartedCall *d) {
    const Ranks *ranks = d->partials->ranks;
    int64_t skipped = ranks_share_start(ranks, ranks->rank, d->left);
    const int64_t share = ranks_share_start(ranks, ranks->rank + 1, d->left) - skipped;
    const int64_t count = d->done_type.shape[0];
    gp_span span = {0};
    while (span.first < count && (d->done[span.first] || skipped-- > 0))
        span.first++;
    for (span.end = span.first; span.end < count && span.end - span.first < share && !d->done[span.end];)
        span.end++;
    return span;
}

/* Returns the parts that the op did before it paused. */
static gp_span work_on(PartedCall *d, gp_span span) {
    ProgressMeter *meter = d->call->stream->meter;
    meter->span = span;
    meter->pause_is_due = pause_is_due;
    meter->context = d;
    meter->done_before = 1 - (double)d->left / (double)d->done_type.shape[0];
    meter->ranks = d->partials->ranks->count;
    if (span.first < span.end)
        d->node->op->forward(d->call);
    d->session->device->ops->check_launches(d->session->device, d->node->op->name);
    return meter->span;
}

static void mark_done(PartedCall *d, gp_span own) {
    const Ranks *ranks = d->partials->ranks;
    gp_span *spans = NEW_ARRAY(d->arena, gp_span, ranks->count);
    spans[ranks->rank] = own;
    ranks_gather(ranks, spans, sizeof own);
    for (const gp_span *span = spans; span < spans + ranks->count; span++) {
        memset(d->done + span->first, 1, (size_t)(span->end - span->first));
        d->left -= span->end - span->first;
        assert(d->left >= 0);
    }
}

/* The next span will overwrite the outputs on the device. */
static void hold_outputs(PartedCall *d) {
    const OutputPlaces found = {true, d->held};
    d->held = d->held ? d->held : host_outputs(d);
    merger_run(merger_of(d), &ONE_RANK, found, (OutputPlaces){.on_host = d->held});
}

/* Each rank keeps what it holds, as merging that again changes nothing. */
static void merge_ranks(PartedCall *d, bool is_on_device, bool is_recorded) {
    const Ranks *ranks = d->partials->ranks;
    const OutputPlaces wanted = {d->left == 0, is_recorded && ranks->rank == 0 ? begin_partial_result(d) : NULL};
    merger_run(merger_of(d), ranks, (OutputPlaces){is_on_device, d->held}, wanted);
}

static bool work_through(PartedCall *d) {
    const Ranks *ranks = d->partials->ranks;
    const double began = clock_seconds();
    double between_meetings = ranks->count > 1 ? SECONDS_BETWEEN_MEETINGS : INFINITY;
    if (d->left == 0)
        merge_ranks(d, false, false);
    for (bool recorded = d->held; d->left > 0;) {
        d->meeting = clock_seconds() + between_meetings;
        const gp_span own = work_on(d, own_span(d));
        if (ranks->count > 1)
            merger_of(d); /* its memory is pinned while the device still works */
        if (!session_finish(d->session, NULL))
            return false;
        mark_done(d, own);
        d->last_met = clock_seconds();
        recorded |= d->last_met - began >= d->partials->worth_keeping;
        if (d->left == 0 && ranks->count == 1 && !d->held && !recorded)
            return true; /* the outputs are where they belong */
        const CheckpointAction action = checkpoint_action_agreed(d->partials);
        recorded |= action != CARRY_ON;
        if (own.first < own.end && d->left > 0)
            hold_outputs(d);
        if (action != CARRY_ON || d->left == 0)
            merge_ranks(d, own.first < own.end && d->left == 0, recorded);
        between_meetings = fmax(between_meetings, WORK_FOR_EACH_MEETING * (clock_seconds() - d->last_met));
        if (!session_check_device(d->session) || (action != CARRY_ON && !d->partials->save(d->partials->owner, action)))
            return false;
    }
    return session_check_device(d->session);
}

static void note_merging_time(Session *session, double seconds) {
    Timing *timing = NEW_WITH(session->arena, Timing, session->phase, "merging among ranks", .once = true);
    PUSH(session->arena, timing->seconds, seconds);
    PUSH(session->arena, session->timings, timing);
}

bool parts_run(Session *session, PartialResults *partials, const Node *node, gp_call *call) {
    assert(node->op->parts && !call->backward);
    const int64_t count = node->op->parts(call);
    Arena *arena = arena_create(session->arena);
    PartedCall d = {arena, session, partials, node, call, {GP_BOOL, 1, {count}}, NEW_ARRAY(arena, uint8_t, count),
                    count};
    if (partials->ranks->rank == 0)
        restore(&d);
    ranks_broadcast(partials->ranks, d.done, count, 0);
    ranks_broadcast(partials->ranks, &d.left, sizeof d.left, 0);
    call->stream->meter->done_at_start = 1 - (double)d.left / (double)count;
    d.last_met = clock_seconds();
    const bool ok = work_through(&d);
    arena_destroy(arena);
    if (session->timing && partials->ranks->count > 1)
        note_merging_time(session, clock_seconds() - d.last_met);
    return ok;
}
