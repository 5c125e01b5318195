#include "exec/batch_loop.h"

#include "comm/one_rank.h"
#include "core/clock.h"
#include "device/staging.h"
#include "exec/feed.h"
#include "exec/launch_run.h"
#include "exec/shares.h"
#include "ir/collect.h"

#include <assert.h>

static const double SECONDS_BETWEEN_WAITS = 0.1;

struct BatchLoop {
    Arena *arena;
    Session *session;
    const Node *node;
    const CollectLoop *loop;
    PartialResults *partials;
    const Ranks *ranks;
    Batches rounds; /* each has one batch for each rank, as a shard */
    Table substitutions;
    gp_value *counter, *total;
    void *counter_cell, *result; /* the last batch's, or the total so far */
    Feed *feed;
    Launch *launches[BATCH_KINDS];
    int64_t *counts[BATCH_KINDS]; /* on the device: each plan's notices, [notice, round] */
    VECTOR(void *) bound;         /* the inputs that the plans have been recorded with */

    /* Where ranks reduce, their plans only make the terms, and this one joins this rank's share of each. */
    Launch *join; /* NULL if that share is empty */
    Shares shares;
    void *term, *arrived;  /* this rank's, and the share that is being joined */
    char *gathered;        /* on the host: a round's results, by rank */
    char *spare;           /* with one rank, it has the round before */
    int64_t running, held; /* the round on the device, and the one on the host; or -1 */
};

static bool reduces(const BatchLoop *b) {
    return b->node->code != COLLECT_CONCATENATE;
}

static int64_t batch_count(const BatchLoop *b) {
    return collect_batch_count(b->node);
}

static int64_t round_count(const BatchLoop *b) {
    return batches_per_epoch(&b->rounds);
}

/* The most bytes of a batch's result. */
static int64_t batch_room(const BatchLoop *b) {
    const int64_t first = collect_batch_bytes(b->node, 0);
    const int64_t last = collect_batch_bytes(b->node, batch_count(b) - 1);
    return MAX(first, last);
}

static Target joined(const BatchLoop *b, gp_value *term) {
    const gp_function join = b->node->code == COLLECT_SUM   ? GP_ADD
                             : b->node->code == COLLECT_MIN ? GP_MINIMUM
                                                            : GP_MAXIMUM;
    gp_value *is_first = gp_with_integer(GP_EQUAL, b->counter, 0);
    return (Target){gp_where(is_first, term, gp_binary(join, b->total, term)), b->total};
}

static Launch *launch_for(BatchLoop *b, Target target) {
    b->session->nested_runs = b->node->outputs->depends & VARYING ? 0 : round_count(b);
    return launch_require(b->arena, b->session, &target, 1, PLAN_NESTED);
}

static void *own_share(const BatchLoop *b) {
    return (char *)b->result + b->shares.start;
}

static void build_join(BatchLoop *b) {
    Session *session = b->session;
    const gp_dtype dtype = b->node->outputs->type.dtype;
    b->shares = shares_create(b->arena, session->device, b->ranks, batch_room(b), 1);
    const gp_type type = {dtype, 1, {(b->shares.end - b->shares.start) / gp_dtype_size(dtype)}};
    b->arrived = device_allocate(session->device, b->arena, type_bytes(&type));
    graph_require(session->graph, session_check_device(session));
    b->total = session_new_slot(session, &type, own_share(b));
    b->join = type.shape[0] > 0 ? launch_for(b, joined(b, session_new_slot(session, &type, b->arrived))) : NULL;
}

static void build_plans(void *context) {
    BatchLoop *b = context;
    Session *session = b->session;
    Device *device = session->device;
    const CollectLoop *loop = b->loop;
    const gp_type *type = &b->node->outputs->type;
    const int kinds = batches_kinds(&loop->batches);
    const bool joins_apart = reduces(b) && b->ranks->count > 1;
    session->graph->where = b->node->where;
    session->graph->label = b->node->label;
    b->result = device_allocate(device, b->arena, batch_room(b));
    b->total = session_new_slot(session, type, b->result);
    b->term = joins_apart ? device_allocate(device, b->arena, batch_room(b)) : b->result;
    b->counter_cell = device_allocate(device, b->arena, sizeof(int64_t));
    b->counter = session_new_slot(session, &(gp_type){GP_INT64}, b->counter_cell);
    const Values bodies = {(gp_value **)loop->bodies, kinds};
    b->feed =
        feed_create(b->arena, session, &b->rounds, b->ranks, b->counter, round_count(b), &bodies, &b->substitutions);
    for (int i = 0; i < b->node->input_count; i++) {
        table_set_pointer(&b->substitutions, loop->captured[i],
                          session_new_slot(session, &loop->captured[i]->type, NULL));
        PUSH(b->arena, b->bound, NULL);
    }
    for (int kind = 0; kind < kinds; kind++) {
        gp_value *term = gp_cast(loop->bodies[kind], type->dtype);
        b->launches[kind] = launch_for(b, reduces(b) && !joins_apart ? joined(b, term) : (Target){term});
        b->counts[kind] = device_allocate(
            device, b->arena, b->launches[kind]->plan->notices.count * round_count(b) * (int64_t)sizeof(int64_t));
    }
    Launch *all[BATCH_KINDS + 1];
    memcpy(all, b->launches, sizeof b->launches);
    if (joins_apart)
        build_join(b);
    all[kinds] = b->join;
    graph_require(session->graph, launches_share_scratch(all, kinds + (b->join != NULL)));
}

BatchLoop *batch_loop_create(Arena *arena, Session *session, const Node *node, PartialResults *partials) {
    assert(node->kind == NODE_COLLECT);
    BatchLoop *b = NEW_WITH(arena, BatchLoop, arena, session, node, node->detail, partials,
                            partials ? partials->ranks : &ONE_RANK, .substitutions = {.arena = arena});
    b->rounds = batches_in_rounds(&b->loop->batches, b->ranks->count);
    const Table *outer = session->substitutions;
    session->substitutions = &b->substitutions;
    Outcome outcome = graph_try(session->graph, build_plans, b);
    session->substitutions = outer;
    return outcome == BUILT ? b : NULL;
}

void batch_loop_bind(BatchLoop *b, const Scalar *inputs) {
    b->running = b->held = -1;
    feed_rewind(b->feed);
    for (int kind = 0; b->partials && kind < batches_kinds(&b->loop->batches); kind++) /* it may skip rounds */
        device_fill(b->session->device, b->counts[kind], 0,
                    b->launches[kind]->plan->notices.count * round_count(b) * (int64_t)sizeof(int64_t));
    for (int i = 0; i < b->node->input_count; i++) {
        if (b->bound.items[i] == inputs[i].pointer)
            continue;
        b->bound.items[i] = inputs[i].pointer;
        session_bind(b->session, table_get_pointer(&b->substitutions, b->loop->captured[i]), inputs[i].pointer, true);
        for (int kind = 0; kind < batches_kinds(&b->loop->batches); kind++)
            b->launches[kind]->recorded_scratch = NULL;
    }
}

/* Queues this rank's batch of a round, if it has one. */
static bool run_round(BatchLoop *b, int64_t round) {
    assert(round < round_count(b));
    Device *device = b->session->device;
    const Shard own = batches_shard(&b->rounds, round, b->ranks->rank);
    b->running = round;
    if (own.size == 0)
        return true;
    device_upload(device, b->counter_cell, &round, sizeof round);
    Launch *launch = b->launches[own.kind];
    if (!feed_advance(b->feed, round) || !feed_select(b->feed, round, b->ranks->rank) || !launch_run(launch, &b->term))
        return false;
    for (int i = 0; i < launch->plan->notices.count; i++)
        device_copy(device, b->counts[own.kind] + i * round_count(b) + round, launch->notice_counts[i],
                    sizeof(int64_t));
    return true;
}

/* Brings this rank's batch of a round to the host, if it has one, and queues that of the next. */
static bool download_round(BatchLoop *b, int64_t round, void *host) {
    if (!session_check_device(b->session) || (b->running != round && !run_round(b, round)))
        return false;
    const int64_t own = round * b->ranks->count + b->ranks->rank;
    if (own < batch_count(b))
        device_download(b->session->device, host, b->term, collect_batch_bytes(b->node, own));
    return session_finish(b->session, NULL) && (round + 1 == round_count(b) || run_round(b, round + 1));
}

const void *batch_loop_fetch(BatchLoop *b, int64_t batch) {
    assert(batch >= 0 && batch < batch_count(b));
    Device *device = b->session->device;
    const int64_t round = batch / b->ranks->count;
    const int64_t room = batch_room(b);
    const int64_t all = room * b->ranks->count;
    if (b->ranks->count == 1 && b->held != round) {
        char *last = b->gathered;
        b->gathered = b->spare;
        b->spare = last;
    }
    if (!b->gathered)
        b->gathered = staging_allocate(device, b->arena, all);
    if (b->held != round) {
        if (!download_round(b, round, b->gathered + b->ranks->rank * room))
            return NULL;
        ranks_gather(b->ranks, b->gathered, room);
        b->held = round;
    }
    return b->gathered + batch % b->ranks->count * room;
}

/* The count of a notice over all batches. The short batch has it as another node, with the same text and place. */
static int64_t count_in_all(const BatchLoop *b, Arena *arena, const Node *notice) {
    int64_t total = 0;
    int64_t *counts = NEW_ARRAY(arena, int64_t, round_count(b));
    for (int kind = 0; kind < batches_kinds(&b->loop->batches); kind++) {
        for (int i = 0; i < b->launches[kind]->plan->notices.count; i++) {
            const Node *other = b->launches[kind]->plan->notices.items[i];
            if (other->detail != notice->detail || other->where.offset != notice->where.offset)
                continue;
            device_download(b->session->device, counts, b->counts[kind] + i * round_count(b),
                            round_count(b) * (int64_t)sizeof *counts);
            for (int64_t round = 0; round < round_count(b); round++) {
                const Shard own = batches_shard(&b->rounds, round, b->ranks->rank);
                total += own.size > 0 && own.kind == kind ? counts[round] : 0;
            }
        }
    }
    return ranks_sum(b->ranks, total);
}

bool batch_loop_report_notices(const BatchLoop *b, gp_severity least) {
    Arena *arena = arena_create(b->arena);
    bool ok = true;
    for (int kind = 0; kind < batches_kinds(&b->loop->batches); kind++) {
        for (int i = 0; i < b->launches[kind]->plan->notices.count; i++) {
            const Node *notice = b->launches[kind]->plan->notices.items[i];
            ok &= notice->code < least || notice_report(arena, notice, count_in_all(b, arena, notice));
        }
    }
    arena_destroy(arena);
    return ok;
}

/* ---- A whole output ---- */

/* What the first `batches` have made of the output. */
static gp_type type_so_far(const BatchLoop *b, int64_t batches) {
    gp_type type = b->node->outputs->type;
    if (!reduces(b) && batches < batch_count(b))
        type.shape[0] = batches * b->loop->bodies[FULL_BATCH]->type.shape[0];
    return type;
}

/* Returns the batches that an earlier run had done. */
static int64_t restore(const BatchLoop *b, void *out) {
    const PartialResult *entry = b->ranks->rank == 0 ? partials_find(b->partials, b->node, false) : NULL;
    const int64_t *noted = partial_tensor(entry, 0, &(gp_type){GP_INT64});
    int64_t done = noted && *noted > 0 && *noted <= batch_count(b) ? *noted : 0;
    gp_type type = type_so_far(b, done);
    void *data = (void *)partial_tensor(entry, 1, &type);
    done = ranks_max(b->ranks, data ? done : 0);
    type = type_so_far(b, done);
    if (done == 0)
        return 0;
    Arena *arena = arena_create(b->arena);
    data = data ? data : arena_alloc(arena, (size_t)type_bytes(&type));
    ranks_broadcast(b->ranks, data, type_bytes(&type), 0);
    device_upload(b->session->device, out, data, type_bytes(&type));
    arena_destroy(arena);
    return done;
}

static void keep_partial_result(const BatchLoop *b, int64_t done, const void *out) {
    if (b->ranks->rank > 0)
        return;
    const gp_type type = type_so_far(b, done);
    PartialResult *entry = partials_begin(b->partials, b->node, 0);
    *(int64_t *)partial_add_tensor(entry, &(gp_type){GP_INT64}) = done;
    device_download(b->session->device, partial_add_tensor(entry, &type), out, type_bytes(&type));
}

static bool join_share(BatchLoop *b, int64_t batch) {
    Device *device = b->session->device;
    const int64_t round = batch / b->ranks->count;
    if (b->held != round) {
        if (!download_round(b, round, b->shares.whole))
            return false;
        shares_exchange(&b->shares, 0);
        b->held = round;
    }
    if (!b->join)
        return true;
    device_copy(device, b->arrived, shares_received(&b->shares, 0, (int)(batch % b->ranks->count)),
                b->shares.end - b->shares.start);
    device_upload(device, b->counter_cell, &batch, sizeof batch);
    return launch_run(b->join, &(void *){own_share(b)});
}

/* Waits for the device, and gives every rank the whole of a total so far. */
static bool finish_batches(const BatchLoop *b) {
    const Shares *shares = &b->shares;
    if (!shares->whole)
        return session_finish(b->session, NULL);
    device_copy(b->session->device, shares->whole + shares->start, own_share(b), shares->end - shares->start);
    if (!session_finish(b->session, NULL))
        return false;
    shares_gather(shares);
    device_copy(b->session->device, b->result, shares->whole, batch_room(b));
    return true;
}

static bool take_batch(BatchLoop *b, int64_t batch, char *out) {
    Device *device = b->session->device;
    const int64_t bytes = collect_batch_bytes(b->node, batch);
    char *place = out + (reduces(b) ? 0 : batch * collect_batch_bytes(b->node, 0));
    if (b->ranks->count == 1) {
        const bool ok = run_round(b, batch);
        if (ok && !reduces(b))
            device_copy(device, place, b->result, bytes);
        return ok;
    }
    if (reduces(b))
        return join_share(b, batch);
    const void *result = batch_loop_fetch(b, batch);
    if (result)
        device_upload(device, place, result, bytes);
    return result != NULL;
}

static bool run_resumably(BatchLoop *b, char *out) {
    ProgressMeter meter = {b->session->graph->diagnostics->listener, b->node->label ? b->node->label : "collect",
                           clock_seconds()};
    gp_stream stream = b->session->device->stream;
    const int64_t first = restore(b, out);
    const int64_t count = batch_count(b);
    stream.meter = &meter;
    meter.done_before = meter.done_at_start = (double)first / (double)count;
    double waited = meter.start;
    bool recorded = false;
    for (int64_t done = first + 1, stride = 1; done <= count; done++) {
        if (!take_batch(b, done - 1, out))
            return false;
        if (done % stride == 0 || done == count) { /* this keeps the host from running far ahead of the device */
            gp_advance(&stream, done - first, count, "batches");
            stride *= clock_seconds() - waited < SECONDS_BETWEEN_WAITS ? 2 : 1;
            waited = clock_seconds();
        }
        const CheckpointAction action =
            done % b->ranks->count == 0 && done < count ? checkpoint_action_agreed(b->partials) : CARRY_ON;
        if (action == CARRY_ON)
            continue;
        if (!finish_batches(b) || !batch_loop_report_notices(b, action == SAVE ? GP_ERROR : GP_NOTE))
            return false;
        keep_partial_result(b, done, out);
        recorded = true;
        if (!b->partials->save(b->partials->owner, action))
            return false;
    }
    if (!finish_batches(b) || !batch_loop_report_notices(b, GP_NOTE))
        return false;
    if (first < count && (first > 0 || recorded || clock_seconds() - meter.start >= b->partials->worth_keeping))
        keep_partial_result(b, count, out);
    return true;
}

bool batch_loop_run(BatchLoop *b, const Scalar *arguments) {
    char *out = arguments[b->node->input_count].pointer;
    char *growing = reduces(b) ? b->result : out;
    batch_loop_bind(b, arguments);
    bool ok = !b->partials || run_resumably(b, growing);
    for (int64_t batch = 0; ok && !b->partials && batch < batch_count(b); batch++)
        ok = take_batch(b, batch, growing);
    if (ok && reduces(b))
        device_copy(b->session->device, out, b->result, type_bytes(&b->node->outputs->type));
    return ok && (b->partials || batch_loop_report_notices(b, GP_NOTE));
}
