#include "exec/parts.h"

#include "core/clock.h"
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
    void **merged, **other; /* outputs on the host, from first use on */
    bool has_merged;
    double meeting; /* when the next is due */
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

/* Where more outputs are to go, before `absorb` takes them in. */
static void **room_for_more(PartedCall *d) {
    void ***room = d->has_merged ? &d->other : &d->merged;
    return *room ? *room : (*room = host_outputs(d));
}

static void absorb(PartedCall *d) {
    if (d->has_merged)
        d->node->op->merge(d->call, d->merged, (const void *const *)d->other);
    d->has_merged = true;
}

static void absorb_from_device(PartedCall *d) {
    void **room = room_for_more(d);
    for (int i = 0; i < d->node->output_count; i++)
        device_download(d->session->device, room[i], gp_output_data(d->call, i), output_bytes(d, i));
    absorb(d);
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
    for (int i = 0; i < d->node->output_count; i++)
        memcpy(room_for_more(d)[i], entry->tensors.items[1 + i].data, (size_t)output_bytes(d, i));
    absorb(d);
}

static void keep_partial_result(const PartedCall *d) {
    assert(d->has_merged);
    PartialResult *entry = partials_begin(d->partials, d->node, 0);
    memcpy(partial_add_tensor(entry, &d->done_type), d->done, (size_t)d->done_type.shape[0]);
    for (int i = 0; i < d->node->output_count; i++)
        memcpy(partial_add_tensor(entry, &d->node->outputs[i].type), d->merged[i], (size_t)output_bytes(d, i));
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

/* Up a binomial tree to rank 0. The others keep what they have, as merging it again changes nothing. */
static void merge_ranks(PartedCall *d) {
    const Ranks *ranks = d->partials->ranks;
    for (int step = 1; step < ranks->count && ranks->rank % step == 0; step *= 2) {
        const int partner = ranks->rank ^ step;
        bool any = d->has_merged;
        if (partner < ranks->rank) {
            ranks->ops->send(ranks, &any, sizeof any, partner);
            for (int i = 0; any && i < d->node->output_count; i++)
                ranks->ops->send(ranks, d->merged[i], output_bytes(d, i), partner);
        } else if (partner < ranks->count) {
            ranks->ops->receive(ranks, &any, sizeof any, partner);
            for (int i = 0; any && i < d->node->output_count; i++)
                ranks->ops->receive(ranks, room_for_more(d)[i], output_bytes(d, i), partner);
            if (any)
                absorb(d);
        }
    }
}

static void hand_out(PartedCall *d) {
    void **outputs = d->has_merged ? d->merged : room_for_more(d);
    for (int i = 0; i < d->node->output_count; i++) {
        ranks_broadcast(d->partials->ranks, outputs[i], output_bytes(d, i), 0);
        device_upload(d->session->device, gp_output_data(d->call, i), outputs[i], output_bytes(d, i));
    }
}

static bool work_through(PartedCall *d) {
    const Ranks *ranks = d->partials->ranks;
    const double began = clock_seconds();
    double between_meetings = ranks->count > 1 ? SECONDS_BETWEEN_MEETINGS : INFINITY;
    for (bool recorded = d->has_merged; d->left > 0;) {
        d->meeting = clock_seconds() + between_meetings;
        const gp_span own = work_on(d, own_span(d));
        if (!session_finish(d->session, NULL))
            return false;
        mark_done(d, own);
        const double met = clock_seconds();
        recorded |= met - began >= d->partials->worth_keeping;
        if (d->left == 0 && ranks->count == 1 && !d->has_merged && !recorded)
            return true; /* the outputs are where they belong */
        if (own.first < own.end)
            absorb_from_device(d);
        const CheckpointAction action = checkpoint_action_agreed(d->partials);
        if (action != CARRY_ON || d->left == 0)
            merge_ranks(d);
        between_meetings = fmax(between_meetings, WORK_FOR_EACH_MEETING * (clock_seconds() - met));
        recorded |= action != CARRY_ON;
        if (ranks->rank == 0 && recorded && (action != CARRY_ON || d->left == 0))
            keep_partial_result(d);
        if (action != CARRY_ON && !d->partials->save(d->partials->owner, action))
            return false;
    }
    hand_out(d);
    return true;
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
    const bool ok = work_through(&d);
    arena_destroy(arena);
    return ok;
}
