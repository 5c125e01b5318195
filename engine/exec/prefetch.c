#include "exec/prefetch.h"

#include "core/worker.h"
#include "ir/file_gather.h"
#include "ir/walk.h"

#include <assert.h>
#include <stdlib.h>

/* A chunk of many rows is inflated for every load that touches it, so those loads are larger. */
enum { LOAD_BYTES = 16 << 20, CHUNKY_LOAD_BYTES = 96 << 20, TESTING_LOAD_BYTES = 2048, MOST_LOAD_ROWS = 1 << 14 };

typedef struct {
    const Node *node;
    const FileGather *gather;
    int64_t row_bytes; /* packed */
    char *staging;     /* on the host: two loads */
    char *pool;        /* on the device: two loads, or every item */
    void *batch;
} GatherStream;

typedef struct {
    Arena *arena;
    const struct Prefetch *owner;
    int64_t number, first_step, rows;
    int64_t *stored_at;    /* of the rows, from the order of their use to that of the file */
    ReadRequest *requests; /* by stream */
    int failed;            /* the stream, or -1 */
    Event *sent;
} Load;

struct Prefetch {
    Arena *arena;
    Session *session;
    Batches batches;
    int64_t steps, first_shard, end_shard; /* the shards that this rank reads */
    int64_t load_steps;
    const int64_t *items;
    VECTOR(GatherStream) streams;
    Worker *worker;
    Load loads[2]; /* by the parity of their number */
    bool started;
    int64_t begun, arrived; /* loads */
    Event *pool_free;       /* once the device is past it, the load before the present one is spent */
    PoolRow *homes;         /* by place among the items, if the pool keeps them all */
    int64_t kept_from;      /* the step from which it has them all */
    int64_t *places;
    PoolRow *rows, *rows_on_device; /* of one step */
};

/* The most rows that a step reads. A stage's batch counts whole, as the order of its shuffle follows from this. */
static int64_t step_rows(const Prefetch *p) {
    return p->batches.shard_size ? p->batches.shard_size : p->batches.size;
}

static int64_t load_rows(const Prefetch *p) {
    const int64_t rows = p->load_steps * step_rows(p);
    const int64_t count = batches_item_count(&p->batches);
    return MIN(rows, count);
}

/* What this rank reads of a step's batch. */
static Shard own_part(const Prefetch *p, int64_t step) {
    const int64_t first = batches_shard(&p->batches, step, p->first_shard).first;
    return (Shard){first, batches_shard(&p->batches, step, p->end_shard).first - first};
}

/* ---- Setting up ---- */

static void follow_item(void *context, gp_value *value, Arena *arena, Values *next) {
    if (value->depends & ON_ITEM)
        follow_actual_inputs(NULL, value, arena, next);
}

/* The full and the short batch share a stream. */
static const GatherStream *stream_of(Prefetch *p, const Node *node) {
    FOR_EACH_ADDRESS (const GatherStream *stream, p->streams)
        if (stream->gather == node->detail)
            return stream;
    const FileGather *gather = node->detail;
    const gp_dtype dtype = node->outputs->type.dtype;
    const int64_t row = gather->outer * gather->inner;
    PUSH(p->arena, p->streams,
         (GatherStream){node, gather, row * packed_size(gather->reading.source->packing, dtype),
                        .batch = device_allocate(p->session->device, p->arena,
                                                 batches_size(&p->batches, FULL_BATCH) * row * gp_dtype_size(dtype))});
    return &LAST(p->streams);
}

static void find_streams(Prefetch *p, const Values *roots, Table *substitutions) {
    Graph *graph = p->session->graph;
    Values actual = {0};
    FOR_EACH (gp_value *value, *roots)
        PUSH(graph->scratch, actual, value->actual);
    const Values used = graph_walk(graph->scratch, actual.items, actual.count, follow_item, NULL);
    FOR_EACH (gp_value *value, used) {
        const Node *node = value->node;
        const Slot *index = node->kind == NODE_FILE_GATHER ? slot_of(node->inputs[0]->actual) : NULL;
        if (index && index->kind == SLOT_ITEM)
            table_set_pointer(substitutions, node->outputs,
                              session_new_slot(p->session, &node->outputs->type, stream_of(p, node)->batch));
    }
}

/* It depends on the files and the batch alone, so every device sees the same order. */
static void choose_loads(Prefetch *p) {
    int64_t row_bytes = 0;
    int64_t block = 1;
    FOR_EACH_ADDRESS (const GatherStream *stream, p->streams) {
        row_bytes += stream->row_bytes;
        block = MAX(gather_rows_in_chunk(stream->gather), block);
    }
    const int64_t bytes = p->session->graph->streams_all ? TESTING_LOAD_BYTES
                          : block > 1                    ? CHUNKY_LOAD_BYTES
                                                         : LOAD_BYTES;
    const int64_t rows = row_bytes > 0 && bytes / row_bytes < MOST_LOAD_ROWS ? bytes / row_bytes : MOST_LOAD_ROWS;
    p->load_steps = rows > step_rows(p) ? rows / step_rows(p) : 1;
    if (p->batches.shuffled && block > 1 && load_rows(p) < batches_item_count(&p->batches)) {
        p->batches.span = load_rows(p);
        p->batches.block = block < load_rows(p) / 2 ? block : (load_rows(p) + 1) / 2;
    }
}

Prefetch *prefetch_create(Arena *arena, Session *session, Batches *batches, const Ranks *ranks, int64_t steps,
                          const Values *roots, Table *substitutions) {
    Device *device = session->device;
    Prefetch *p = NEW_WITH(arena, Prefetch, arena, session, *batches, steps, 0, 1);
    if (batches->shards) {
        p->first_shard = ranks_share_start(ranks, ranks->rank, batches->shards);
        p->end_shard = ranks_share_start(ranks, ranks->rank + 1, batches->shards);
    }
    find_streams(p, roots, substitutions);
    if (p->streams.count == 0)
        return NULL;
    choose_loads(p);
    *batches = p->batches;
    FOR_EACH_ADDRESS (GatherStream *stream, p->streams) {
        const int64_t bytes = 2 * load_rows(p) * stream->row_bytes;
        stream->pool = device_allocate(device, arena, bytes);
        stream->staging = device->ops->pin ? device->ops->pin(device, arena, bytes) : stream->pool;
    }
    p->rows_on_device = device_allocate(device, arena, batches->size * (int64_t)sizeof(PoolRow));
    if (!session_check_device(session) ||
        (!device->dry && session_fetch(session, batches->items, (const void **)&p->items) != BUILT))
        graph_escape(session->graph, BUILD_FAILED);
    p->places = NEW_ARRAY(arena, int64_t, batches->size);
    p->rows = NEW_ARRAY(arena, PoolRow, batches->size);
    return p;
}

/* With several epochs ahead, a GPU keeps every row if it has the room to spare. */
static void try_to_keep_all(Prefetch *p) {
    Device *device = p->session->device;
    const int64_t count = batches_item_count(&p->batches);
    int64_t bytes = 0;
    FOR_EACH_ADDRESS (const GatherStream *stream, p->streams)
        bytes += (count * stream->row_bytes + 255) / 256 * 256;
    const bool wanted = device->ops->borrow && p->steps > batches_per_epoch(&p->batches) && !p->session->debug.uncached;
    char *room = wanted ? device->ops->borrow(device, p->arena, bytes) : NULL;
    if (!room)
        return;
    p->homes = NEW_ARRAY(p->arena, PoolRow, count);
    p->first_shard = 0;
    p->end_shard = batches_shard_count(&p->batches); /* a later shuffle may give it any row */
    FOR_EACH_ADDRESS (GatherStream *stream, p->streams) {
        stream->pool = room;
        room += (count * stream->row_bytes + 255) / 256 * 256;
    }
}

/* ---- Loads ---- */

static int64_t loads_per_epoch(const Prefetch *p) {
    return (batches_per_epoch(&p->batches) + p->load_steps - 1) / p->load_steps;
}

static int64_t first_step_of(const Prefetch *p, int64_t load) {
    return load / loads_per_epoch(p) * batches_per_epoch(&p->batches) + load % loads_per_epoch(p) * p->load_steps;
}

static int64_t pool_start(const Prefetch *p, const Load *load) {
    return load->number % (p->homes ? loads_per_epoch(p) : 2) * load_rows(p);
}

static void read_load(void *context) {
    Load *load = context;
    for (int i = 0; i < load->owner->streams.count && load->failed < 0 && load->rows > 0; i++) {
        const Readable *readable = load->owner->streams.items[i].gather->reading.source;
        if (!readable->read(readable, &load->requests[i]))
            load->failed = i;
    }
}

static void wait_for_reader(void *worker) {
    worker_wait(worker);
}

typedef struct {
    int64_t index, use;
} Wanted;

static int by_index(const void *a, const void *b) {
    const int64_t first = ((const Wanted *)a)->index;
    const int64_t second = ((const Wanted *)b)->index;
    return (first > second) - (first < second);
}

/* In the order of the file. */
static Wanted *list_rows(Prefetch *p, Load *load) {
    Wanted *wanted = NEW_ARRAY(load->arena, Wanted, load_rows(p));
    for (int64_t step = load->first_step; step < first_step_of(p, load->number + 1) && step < p->steps; step++) {
        batches_places(&p->batches, step, p->places);
        const Shard own = own_part(p, step);
        for (int64_t i = own.first; i < own.first + own.size; i++, load->rows++)
            wanted[load->rows] = (Wanted){p->items[p->places[i]], load->rows};
    }
    assert(load->rows <= load_rows(p));
    qsort(wanted, (size_t)load->rows, sizeof *wanted, by_index);
    load->stored_at = NEW_ARRAY(load->arena, int64_t, load->rows);
    for (int64_t rank = 0; rank < load->rows; rank++)
        load->stored_at[wanted[rank].use] = rank;
    return wanted;
}

static bool begin_next_load(Prefetch *p) {
    Device *device = p->session->device;
    const int64_t number = p->begun;
    const int64_t first_step = first_step_of(p, number);
    if (first_step >= p->steps || first_step >= p->kept_from)
        return true;
    Load *load = &p->loads[p->begun++ % 2];
    if (load->sent) /* timing the event waits for it: its half of the staging must have left */
        device->ops->seconds_between(device, load->sent, load->sent);
    arena_destroy(load->arena);
    *load = (Load){arena_create(p->arena), p, number, first_step, .failed = -1};
    const Wanted *wanted = list_rows(p, load);
    int64_t *indices = NEW_ARRAY(load->arena, int64_t, load->rows);
    load->requests = NEW_ARRAY(load->arena, ReadRequest, p->streams.count);
    for (int i = 0; i < p->streams.count; i++) {
        const GatherStream *stream = &p->streams.items[i];
        for (int64_t row = 0; row < load->rows; row++)
            indices[row] = wanted[row].index;
        if (!gather_check_indices(stream->node, indices, load->rows))
            return false;
        load->requests[i] = gather_request(load->arena, stream->gather, indices, load->rows);
        load->requests[i].out = stream->staging + number % 2 * load_rows(p) * stream->row_bytes;
        load->requests[i].packed = true;
        if (device->ops->send && load->requests[i].threads > 3)
            load->requests[i].threads--; /* one feeds the GPU */
    }
    arena_defer(load->arena, wait_for_reader, p->worker);
    worker_start(p->worker, read_load, load);
    return true;
}

static PoolRow pool_row(const Prefetch *p, const Load *load, int64_t use) {
    return (PoolRow){pool_start(p, load), load->rows, load->stored_at[use]};
}

static void note_homes(Prefetch *p, const Load *load) {
    for (int64_t step = load->first_step, use = 0; use < load->rows; step++) {
        batches_places(&p->batches, step, p->places);
        for (int64_t i = 0; i < batches_size_at(&p->batches, step); i++)
            p->homes[p->places[i]] = pool_row(p, load, use++);
    }
}

static bool receive_load(Prefetch *p) {
    assert(p->arrived < p->begun);
    Device *device = p->session->device;
    Load *load = &p->loads[p->arrived++ % 2];
    worker_wait(p->worker);
    if (load->failed >= 0)
        return gather_report_failure(p->streams.items[load->failed].node, &load->requests[load->failed]);
    if (device->ops->send) {
        Event *now = device->ops->record_event(device, load->arena);
        for (int i = 0; i < p->streams.count; i++) {
            const GatherStream *stream = &p->streams.items[i];
            load->sent = device->ops->send(device, load->arena, stream->pool + pool_start(p, load) * stream->row_bytes,
                                           load->requests[i].out, load->rows * stream->row_bytes,
                                           p->pool_free ? p->pool_free : now);
        }
        p->pool_free = now;
    }
    if (p->homes)
        note_homes(p, load);
    return begin_next_load(p);
}

/* Only the last step of an epoch is short, and no load goes beyond that. */
static void locate_rows(Prefetch *p, int64_t step, Shard shard) {
    assert(p->started && shard.size <= p->batches.size);
    const Load *load = &p->loads[(p->arrived - 1) % 2];
    const int64_t first_use =
        (step - load->first_step) * own_part(p, load->first_step).size + shard.first - own_part(p, step).first;
    if (p->homes)
        batches_places(&p->batches, step, p->places);
    for (int64_t i = 0; i < shard.size; i++)
        p->rows[i] = p->homes ? p->homes[p->places[shard.first + i]] : pool_row(p, load, first_use + i);
}

/* From the start of the load that holds the step. A pool that keeps every row has them after one whole epoch. */
static bool start(Prefetch *p, int64_t step) {
    const int64_t per_epoch = batches_per_epoch(&p->batches);
    const int64_t in_epoch = step % per_epoch / p->load_steps;
    if (!p->worker) {
        try_to_keep_all(p);
        p->worker = worker_create(p->arena);
    }
    p->started = true;
    p->pool_free = NULL;
    p->begun = p->arrived = step / per_epoch * loads_per_epoch(p) + in_epoch;
    p->kept_from = p->homes ? (step / per_epoch + 1 + (in_epoch > 0)) * per_epoch : INT64_MAX;
    return begin_next_load(p);
}

void prefetch_rewind(Prefetch *p) {
    p->started = false;
}

bool prefetch_advance(Prefetch *p, int64_t step) {
    if (session_is_dry(p->session))
        return true;
    if (!p->started && !start(p, step))
        return false;
    return p->arrived == p->begun || step < first_step_of(p, p->arrived) || receive_load(p);
}

bool prefetch_unpack(Prefetch *p, int64_t step, Shard shard) {
    Device *device = p->session->device;
    const int64_t count = shard.size;
    if (device->dry)
        return true;
    locate_rows(p, step, shard);
    device_upload(device, p->rows_on_device, p->rows, count * (int64_t)sizeof *p->rows);
    FOR_EACH_ADDRESS (const GatherStream *stream, p->streams) {
        const Readable *readable = stream->gather->reading.source;
        device->ops->unpack(device, &(Unpacking){stream->pool, p->rows_on_device, stream->gather->outer, count,
                                                 stream->gather->inner, readable->packing,
                                                 gp_dtype_size(readable->type.dtype), stream->batch});
    }
    return session_check_device(p->session);
}
