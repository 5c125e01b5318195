#include "solve/shards.h"

#include "exec/launch_run.h"
#include "ir/leaves.h"

#include <assert.h>

enum { ALIGNMENT = 256 };
enum { WEIGHT = -2, IS_FIRST = -3 }; /* places of numbers; the evaluation has -1 */

struct Shards {
    char *record;                /* on the device */
    void **parts;                /* within it, by output */
    int64_t scalar_bytes, bytes; /* of a record without its gradients, and with them */
    Launch *join[2];             /* the same two */
    gp_value *weight, *is_first;
    char *waiting; /* on the host: this rank's records, and room for another's */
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

void shards_build(Evaluation *e) {
    assert(e->batches->shards > 1 && e->feed);
    Session *session = e->solver->session;
    Graph *graph = session->graph;
    const int count = e->outputs.count;
    const Target *made = e->workloads[FULL_BATCH].targets.items;
    Shards *s = e->shards = NEW(e->arena, Shards);
    int64_t *offsets = NEW_ARRAY(graph->scratch, int64_t, count);
    for (int i = 0; i < count; i++) {
        offsets[i] = s->bytes;
        s->bytes += (type_bytes(&made[i].value->type) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        s->scalar_bytes = i <= e->scalars ? s->bytes : s->scalar_bytes;
    }
    s->record = device_allocate(session->device, e->arena, s->bytes);
    s->parts = NEW_ARRAY(e->arena, void *, count);
    graph_require(graph, session_check_device(session));
    device_fill(session->device, s->record, 0, s->bytes);
    s->weight = graph_slot(graph, SLOT_NUMBER, WEIGHT, &(gp_type){GP_FLOAT64}, true);
    s->is_first = graph_slot(graph, SLOT_NUMBER, IS_FIRST, &(gp_type){GP_BOOL}, true);
    graph->label = "shards";
    Target *targets = NEW_ARRAY(e->arena, Target, count);
    for (int i = 0; i < count; i++) {
        s->parts[i] = session_is_dry(session) ? s->record : s->record + offsets[i];
        gp_value *total = session_new_slot(session, &e->merged.items[i], e->outputs.items[i]);
        targets[i] = (Target){joined(e, i, total, session_new_slot(session, &made[i].value->type, s->parts[i])), total};
    }
    for (int with_gradients = 0; with_gradients < 2; with_gradients++)
        s->join[with_gradients] =
            launch_require(e->arena, session, targets, with_gradients ? count : e->scalars + 1, PLAN_REPEATED);
    const int64_t own = first_own(e, e->solver->ranks->rank + 1) - first_own(e, e->solver->ranks->rank);
    if (e->solver->ranks->count > 1)
        s->waiting = arena_alloc(e->arena, (size_t)((own + 1) * s->bytes));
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
    return launch_run(s->join[with_gradients], e->outputs.items);
}

/* `count` shards have items. */
static bool run_on_ranks(Evaluation *e, int64_t count, bool with_gradients) {
    const Shards *s = e->shards;
    const Ranks *ranks = e->solver->ranks;
    Device *device = e->solver->session->device;
    const int64_t bytes = with_gradients ? s->bytes : s->scalar_bytes;
    const int64_t first = first_own(e, ranks->rank);
    for (int64_t shard = first; shard < first_own(e, ranks->rank + 1) && shard < count; shard++) {
        if (!make_record(e, shard, with_gradients))
            return false;
        device_download(device, s->waiting + (1 + shard - first) * bytes, s->record, bytes);
    }
    if (!session_finish(e->solver->session, NULL))
        return false;
    for (int shard = 0, owner = 0; shard < count; shard++) {
        while (first_own(e, owner + 1) <= shard)
            owner++;
        char *record = s->waiting + (owner == ranks->rank ? 1 + shard - first : 0) * bytes;
        ranks_broadcast(ranks, record, bytes, owner);
        device_upload(device, s->record, record, bytes);
        if (!join_record(e, shard, with_gradients))
            return false;
    }
    return true;
}

bool shards_run(Evaluation *e, bool with_gradients) {
    const int64_t items = batches_size_at(e->batches, e->solver->state->step_now);
    const int64_t count = MIN(e->batches->shards, items);
    if (e->solver->ranks->count > 1)
        return run_on_ranks(e, count, with_gradients);
    for (int64_t shard = 0; shard < count; shard++)
        if (!make_record(e, shard, with_gradients) || !join_record(e, shard, with_gradients))
            return false;
    return true;
}
