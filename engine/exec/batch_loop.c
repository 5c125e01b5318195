#include "exec/batch_loop.h"

#include "core/clock.h"
#include "exec/feed.h"
#include "plan/plan.h"

static const double SECONDS_BETWEEN_WAITS = 0.1;

struct Collection {
    Arena *arena;
    Session *session;
    const Node *node;
    const CollectLoop *loop;
    Journal *journal;
    const Ranks *ranks;
    Batches rounds; /* each has one batch for each rank, as a shard */
    Table stand_ins;
    gp_value *counter, *total;
    void *counter_cell, *result; /* the last batch's, or the total so far */
    Feed *feed;
    Plan *plans[BATCH_KINDS];
    int64_t *counts[BATCH_KINDS]; /* on the device: each plan's notices, [notice, round] */
    VECTOR(void *) bound;         /* the inputs that the plans have been recorded with */

    /* Where ranks reduce, their plans only make the terms, and this one joins them. */
    Plan *join;
    void *term, *arrived;  /* this rank's, and the one that is being joined */
    char *gathered;        /* on the host: a round's results, by rank */
    int64_t running, held; /* the round on the device, and the one in `gathered`; or -1 */
};

static bool reduces(const Collection *c) {
    return c->node->code != COLLECT_CONCATENATE;
}

static int64_t batch_count(const Collection *c) {
    return collect_batch_count(c->node);
}

static int64_t round_count(const Collection *c) {
    return batches_per_epoch(&c->rounds);
}

/* The most bytes of a batch's result. */
static int64_t batch_room(const Collection *c) {
    const int64_t first = collect_batch_bytes(c->node, 0), last = collect_batch_bytes(c->node, batch_count(c) - 1);
    return first > last ? first : last;
}

static Target joined(const Collection *c, gp_value *term) {
    const gp_function join = c->node->code == COLLECT_SUM   ? GP_ADD
                             : c->node->code == COLLECT_MIN ? GP_MINIMUM
                                                            : GP_MAXIMUM;
    gp_value *is_first = gp_with_integer(GP_EQUAL, c->counter, 0);
    return (Target){gp_where(is_first, term, gp_binary(join, c->total, term)), c->total};
}

static Plan *plan_for(Collection *c, Target target, PlanMode mode) {
    c->session->nested_runs = c->node->outputs->depends & VARYING ? 0 : round_count(c);
    Plan *plan = plan_create(c->arena, c->session, &target, 1, mode);
    if (!plan)
        graph_escape(c->session->graph, BUILD_FAILED);
    return plan;
}

static void build_plans(void *context) {
    Collection *c = context;
    Session *session = c->session;
    Device *device = session->device;
    const CollectLoop *loop = c->loop;
    const gp_type *type = &c->node->outputs->type;
    const int kinds = batches_kinds(&loop->batches);
    const bool joins_apart = reduces(c) && c->ranks->count > 1;
    session->graph->where = c->node->where, session->graph->label = c->node->label;
    c->result = device_allocate(device, c->arena, batch_room(c));
    c->total = session_new_slot(session, type, c->result);
    c->term = joins_apart ? device_allocate(device, c->arena, batch_room(c)) : c->result;
    c->counter_cell = device_allocate(device, c->arena, sizeof(int64_t));
    c->counter = session_new_slot(session, &(gp_type){GP_INT64}, c->counter_cell);
    const Values bodies = {(gp_value **)loop->bodies, kinds};
    c->feed = feed_create(c->arena, session, &c->rounds, c->ranks, c->counter, round_count(c), &bodies, &c->stand_ins);
    for (int i = 0; i < c->node->input_count; i++) {
        table_set_pointer(&c->stand_ins, loop->captured[i], session_new_slot(session, &loop->captured[i]->type, NULL));
        PUSH(c->arena, c->bound, NULL);
    }
    for (int kind = 0; kind < kinds; kind++) {
        gp_value *term = gp_cast(loop->bodies[kind], type->dtype);
        c->plans[kind] = plan_for(c, reduces(c) && !joins_apart ? joined(c, term) : (Target){term}, PLAN_NESTED);
        c->counts[kind] = device_allocate(device, c->arena,
                                          c->plans[kind]->notices.count * round_count(c) * (int64_t)sizeof(int64_t));
    }
    Plan *all[BATCH_KINDS + 1];
    memcpy(all, c->plans, sizeof c->plans);
    if (joins_apart) {
        c->arrived = device_allocate(device, c->arena, batch_room(c));
        all[kinds] = c->join = plan_for(c, joined(c, session_new_slot(session, type, c->arrived)), PLAN_NESTED);
    }
    if (!plans_share_scratch(all, kinds + joins_apart))
        graph_escape(session->graph, BUILD_FAILED);
}

Collection *collection_create(Arena *arena, Session *session, const Node *node, Journal *journal) {
    static const Ranks alone = {0, 1};
    Collection *c = NEW(arena, Collection);
    *c = (Collection){
        arena, session, node, node->detail, journal, journal ? journal->ranks : &alone, .stand_ins = {.arena = arena}};
    c->rounds = batches_in_rounds(&c->loop->batches, c->ranks->count);
    const Table *outer = session->stand_ins;
    session->stand_ins = &c->stand_ins;
    Outcome outcome = graph_try(session->graph, build_plans, c);
    session->stand_ins = outer;
    return outcome == BUILT ? c : NULL;
}

void collection_bind(Collection *c, const Scalar *inputs) {
    Device *device = c->session->device;
    c->running = c->held = -1;
    feed_rewind(c->feed);
    for (int kind = 0; c->journal && kind < batches_kinds(&c->loop->batches); kind++) /* it may skip rounds */
        device->ops->fill(device, c->counts[kind], 0,
                          c->plans[kind]->notices.count * round_count(c) * (int64_t)sizeof(int64_t));
    for (int i = 0; i < c->node->input_count; i++) {
        if (c->bound.items[i] == inputs[i].pointer)
            continue;
        c->bound.items[i] = inputs[i].pointer;
        session_bind(c->session, table_get_pointer(&c->stand_ins, c->loop->captured[i]), inputs[i].pointer, true);
        for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++)
            c->plans[kind]->recorded_scratch = NULL;
    }
}

/* Queues this rank's batch of a round, if it has one. */
static bool run_round(Collection *c, int64_t round) {
    Device *device = c->session->device;
    const Shard own = batches_shard(&c->rounds, round, c->ranks->rank);
    c->running = round;
    if (own.size == 0)
        return true;
    device->ops->upload(device, c->counter_cell, &round, sizeof round);
    Plan *plan = c->plans[own.kind];
    if (!feed_advance(c->feed, round) || !feed_select(c->feed, round, c->ranks->rank) || !plan_run(plan, &c->term))
        return false;
    for (int i = 0; i < plan->notices.count; i++)
        device->ops->copy(device, c->counts[own.kind] + i * round_count(c) + round, plan->notices.items[i].count,
                          sizeof(int64_t));
    return true;
}

const void *collection_fetch(Collection *c, int64_t batch) {
    Device *device = c->session->device;
    const int64_t round = batch / c->ranks->count, room = batch_room(c), all = room * c->ranks->count;
    if (!c->gathered)
        c->gathered = device->ops->pin ? device->ops->pin(device, c->arena, all) : arena_alloc(c->arena, (size_t)all);
    if (c->held != round) {
        if (!session_check_device(c->session) || (c->running != round && !run_round(c, round)))
            return NULL;
        const int64_t own = round * c->ranks->count + c->ranks->rank;
        if (own < batch_count(c))
            device->ops->download(device, c->gathered + c->ranks->rank * room, c->term,
                                  collect_batch_bytes(c->node, own));
        if (!session_finish(c->session, NULL) || (round + 1 < round_count(c) && !run_round(c, round + 1)))
            return NULL;
        ranks_gather(c->ranks, c->gathered, room);
        c->held = round;
    }
    return c->gathered + batch % c->ranks->count * room;
}

/* The count of a notice over all batches. The short batch has it as another node, with the same text and place. */
static int64_t count_in_all(const Collection *c, Arena *arena, const Node *notice) {
    Device *device = c->session->device;
    int64_t total = 0, *counts = NEW_ARRAY(arena, int64_t, round_count(c));
    for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++) {
        for (int i = 0; i < c->plans[kind]->notices.count; i++) {
            const Node *other = c->plans[kind]->notices.items[i].node;
            if (other->detail != notice->detail || other->where.offset != notice->where.offset)
                continue;
            device->ops->download(device, counts, c->counts[kind] + i * round_count(c),
                                  round_count(c) * (int64_t)sizeof *counts);
            for (int64_t round = 0; round < round_count(c); round++) {
                const Shard own = batches_shard(&c->rounds, round, c->ranks->rank);
                total += own.size > 0 && own.kind == kind ? counts[round] : 0;
            }
        }
    }
    return ranks_sum(c->ranks, total);
}

bool collection_report_notices(const Collection *c, gp_severity least) {
    Arena *arena = arena_create(c->arena);
    bool ok = true;
    for (int kind = 0; kind < batches_kinds(&c->loop->batches); kind++) {
        for (int i = 0; i < c->plans[kind]->notices.count; i++) {
            const Node *notice = c->plans[kind]->notices.items[i].node;
            ok &= notice->code < least || notice_report(arena, notice, count_in_all(c, arena, notice));
        }
    }
    arena_destroy(arena);
    return ok;
}

/* ---- A whole output ---- */

/* What the first `batches` have made of the output. */
static gp_type type_so_far(const Collection *c, int64_t batches) {
    gp_type type = c->node->outputs->type;
    if (!reduces(c) && batches < batch_count(c))
        type.shape[0] = batches * c->loop->bodies[FULL_BATCH]->type.shape[0];
    return type;
}

/* Returns the batches that an earlier run had done. */
static int64_t restore(const Collection *c, void *out) {
    const JournalEntry *entry = c->ranks->rank == 0 ? journal_find(c->journal, c->node, false) : NULL;
    const int64_t *noted = journal_tensor(entry, 0, &(gp_type){GP_INT64});
    int64_t done = noted && *noted > 0 && *noted <= batch_count(c) ? *noted : 0;
    gp_type type = type_so_far(c, done);
    void *data = (void *)journal_tensor(entry, 1, &type);
    done = ranks_max(c->ranks, data ? done : 0), type = type_so_far(c, done);
    if (done == 0)
        return 0;
    Arena *arena = arena_create(c->arena);
    data = data ? data : arena_alloc(arena, (size_t)type_bytes(&type));
    ranks_broadcast(c->ranks, data, type_bytes(&type), 0);
    c->session->device->ops->upload(c->session->device, out, data, type_bytes(&type));
    arena_destroy(arena);
    return done;
}

static void note_in_journal(const Collection *c, int64_t done, const void *out) {
    if (c->ranks->rank > 0)
        return;
    const gp_type type = type_so_far(c, done);
    JournalEntry *entry = journal_begin(c->journal, c->node, 0);
    *(int64_t *)journal_add(entry, &(gp_type){GP_INT64}) = done;
    c->session->device->ops->download(c->session->device, journal_add(entry, &type), out, type_bytes(&type));
}

static bool take_batch(Collection *c, int64_t batch, char *out) {
    Device *device = c->session->device;
    const int64_t bytes = collect_batch_bytes(c->node, batch);
    char *place = out + (reduces(c) ? 0 : batch * collect_batch_bytes(c->node, 0));
    if (c->ranks->count == 1) {
        const bool ok = run_round(c, batch);
        if (ok && !reduces(c))
            device->ops->copy(device, place, c->result, bytes);
        return ok;
    }
    const void *result = collection_fetch(c, batch);
    if (result && !reduces(c))
        device->ops->upload(device, place, result, bytes);
    if (!result || !reduces(c))
        return result != NULL;
    device->ops->upload(device, c->arrived, result, bytes);
    device->ops->upload(device, c->counter_cell, &batch, sizeof batch);
    return plan_run(c->join, &c->result);
}

static bool run_with_journal(Collection *c, char *out) {
    Meter meter = {c->session->graph->diagnostics->listener, c->node->label ? c->node->label : "collect",
                   clock_seconds()};
    gp_stream stream = c->session->device->stream;
    const int64_t first = restore(c, out), count = batch_count(c);
    stream.meter = &meter, meter.done_before = meter.done_at_start = (double)first / (double)count;
    double waited = meter.start;
    bool recorded = false;
    for (int64_t done = first + 1, stride = 1; done <= count; done++) {
        if (!take_batch(c, done - 1, out))
            return false;
        if (done % stride == 0 || done == count) { /* this keeps the host from running far ahead of the device */
            gp_advance(&stream, done - first, count, "batches");
            stride *= clock_seconds() - waited < SECONDS_BETWEEN_WAITS ? 2 : 1;
            waited = clock_seconds();
        }
        const Urge urge = done % c->ranks->count == 0 && done < count ? journal_agree(c->journal) : CARRY_ON;
        if (urge == CARRY_ON)
            continue;
        if (!session_finish(c->session, NULL) || !collection_report_notices(c, urge == SAVE ? GP_ERROR : GP_NOTE))
            return false;
        note_in_journal(c, done, out), recorded = true;
        if (!c->journal->save(c->journal->owner, urge))
            return false;
    }
    if (!session_finish(c->session, NULL) || !collection_report_notices(c, GP_NOTE))
        return false;
    if (first < count && (first > 0 || recorded || clock_seconds() - meter.start >= c->journal->worth_keeping))
        note_in_journal(c, count, out);
    return true;
}

bool collection_run(Collection *c, const Scalar *arguments) {
    char *out = arguments[c->node->input_count].pointer, *growing = reduces(c) ? c->result : out;
    collection_bind(c, arguments);
    bool ok = !c->journal || run_with_journal(c, growing);
    for (int64_t batch = 0; ok && !c->journal && batch < batch_count(c); batch++)
        ok = take_batch(c, batch, growing);
    if (ok && reduces(c))
        c->session->device->ops->copy(c->session->device, out, c->result, type_bytes(&c->node->outputs->type));
    return ok && (c->journal || collection_report_notices(c, GP_NOTE));
}
