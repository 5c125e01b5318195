#include "store/row_writer.h"

#include "core/clock.h"
#include "exec/batch_loop.h"
#include "io/hdf5_dataset.h"
#include "ir/collect.h"
#include "ir/index.h"
#include "store/checkpoint.h"

#include <assert.h>

enum { SMALL_BYTES = 64 << 20 };
enum { THREADED_BATCH_BYTES = 256 << 10 };        /* a smaller one is written sooner than a thread wakes */
enum { SAVED_BATCHES, SAVED_HASH, SAVED_LENGTH }; /* the elements of its partial result */

struct RowWriter {
    Arena *arena;
    RunDirectory *run_dir;
    gp_value *value;
    RowDestinations files;
    RowSink *sink;    /* NULL on the ranks that do not write */
    const char *data; /* rows `first` to `end` */
    int64_t first, end, row_bytes;
    bool failed;

    BatchLoop *batch_loop; /* NULL if the value is held whole, as one batch */
    int64_t batches, done;
    ProgressMeter meter;

    /* The first batches may be in the result that an earlier process left unfinished. */
    int64_t salvaged;
    const Readable *salvage;
    void *copy; /* of one batch */
};

static const Node *node_of(const RowWriter *w) {
    return w->value->actual->node;
}

static int64_t batch_rows(const RowWriter *w, int64_t batch) {
    return collect_batch_bytes(node_of(w), batch) / w->row_bytes;
}

static bool is_large(const gp_value *value) {
    return hdf5_suits_rows(&value->type) && gp_size(&value->type) > 1 &&
           (type_bytes(&value->type) > SMALL_BYTES || gp_owner(value)->streams_all);
}

gp_value *row_writer_in_batches(gp_value *value) {
    if (value->actual->node->kind != NODE_READ || !is_large(value))
        return value;
    const int64_t rows = value->type.shape[0];
    const int64_t fitting = SMALL_BYTES / (type_bytes(&value->type) / rows);
    const Batches batches = {gp_positions(gp_owner(value), &(gp_type){GP_INT64, 1, {rows}}, 0),
                             MIN(MAX(fitting, 1), rows)};
    gp_value *bodies[BATCH_KINDS] = {0};
    for (int kind = 0; kind < batches_kinds(&batches); kind++) {
        const Term item = term_of(batches_item(&batches, kind));
        bodies[kind] = term_index(value, &item, 1);
    }
    return graph_collect(&batches, bodies, COLLECT_CONCATENATE);
}

bool row_writer_streams(Session *session, const gp_value *value) {
    const Node *node = value->actual->node;
    return node->kind == NODE_COLLECT && node->code == COLLECT_CONCATENATE && is_large(value) &&
           !session_state(session, value->actual)->data;
}

static bool drain(const RowWriter *w) {
    return !w->sink || row_sink_drain(w->sink);
}

/* ---- Checkpoints ---- */

static const char *read_salvaged(RowWriter *w, int64_t batch) {
    Window window = window_of_all(&w->value->type);
    window.start[0] = batch * batch_rows(w, 0);
    window.count[0] = batch_rows(w, batch);
    return window.count[0] ? readable_read(w->arena, w->salvage, &window, w->copy) : NULL;
}

/* A kill may have damaged the file, so its rows count only if they have the hash that was saved. */
static int64_t find_salvage(RowWriter *w) {
    const Checkpoints *c = w->run_dir->checkpoints;
    const PartialResult *entry = partials_find(&c->partials, node_of(w), true);
    const int64_t *saved = partial_tensor(entry, 0, &(gp_type){GP_INT64, 1, {SAVED_LENGTH}});
    if (!saved || entry->file == c->result_number || saved[SAVED_BATCHES] > w->batches)
        return 0;
    const char *why;
    const Hdf5File *file = hdf5_open(w->arena, unfinished_result(w->arena, c->run_dir->path, entry->file), &why);
    w->salvage = file ? hdf5_unfinished_dataset(file, w->files.path, &w->value->type) : NULL;
    const int64_t last = batch_rows(w, w->batches - 1);
    const int64_t most = MAX(batch_rows(w, 0), last);
    w->copy = arena_alloc(w->arena, (size_t)(most * w->row_bytes));
    Fingerprint *found = fingerprint_begin(w->arena);
    for (int64_t batch = 0; w->salvage && batch < saved[SAVED_BATCHES] && !read_salvaged(w, batch); batch++)
        fingerprint_add(found, w->copy, batch_rows(w, batch) * w->row_bytes);
    if (fingerprint_so_far(found) == (uint64_t)saved[SAVED_HASH])
        return saved[SAVED_BATCHES];
    report_warning(w->run_dir->diagnostics, NOWHERE, "the saved part of %s is damaged or gone, so it is computed again",
                   w->files.path);
    return 0;
}

/* Rows that wait for the rest of their chunk do not count. Until more is safe here, the salvage stays the source. */
static bool keep_partial_result(RowWriter *w) {
    Checkpoints *c = w->run_dir->checkpoints;
    if (!drain(w))
        return false;
    const int64_t rows = w->files.stored.result ? hdf5_secure_rows(w->files.stored.result) : 0;
    const int64_t batches = rows == w->end ? w->done : rows / batch_rows(w, 0);
    if (rows > 0 && batches > 0 && batches >= w->salvaged) {
        int64_t *saved = partial_add_tensor(partials_begin(&c->partials, node_of(w), c->result_number),
                                            &(gp_type){GP_INT64, 1, {SAVED_LENGTH}});
        saved[SAVED_BATCHES] = batches;
        saved[SAVED_HASH] = (int64_t)row_sink_hash(w->sink, batches);
    }
    return rows >= 0;
}

static bool after_batch(RowWriter *w) {
    PartialResults *partials = w->run_dir->session->partials;
    const gp_progress now = {w->files.name,
                             w->done,
                             w->batches,
                             .seconds = clock_seconds() - w->meter.start,
                             .finished = w->done == w->batches,
                             .units = "batches",
                             .first = w->salvaged};
    if (w->meter.listener->progress && now.seconds > 1 && w->done > w->salvaged)
        w->meter.listener->progress(w->meter.listener->context, &now);
    if (now.finished)
        return (w->salvaged == w->batches || batch_loop_report_notices(w->batch_loop, GP_NOTE)) &&
               (now.seconds < partials->worth_keeping || keep_partial_result(w));
    const CheckpointAction action =
        w->done % partials->ranks->count == 0 ? checkpoint_action_agreed(partials) : CARRY_ON;
    return action == CARRY_ON || (batch_loop_report_notices(w->batch_loop, action == SAVE ? GP_ERROR : GP_NOTE) &&
                                  keep_partial_result(w) && partials->save(partials->owner, action));
}

/* ---- Rows ---- */

static bool begin_batch_loop(RowWriter *w) {
    Session *session = w->run_dir->session;
    const Node *node = node_of(w);
    if (!session_compute(session, node->inputs, node->input_count) ||
        !(w->batch_loop = batch_loop_create(w->arena, session, node, session->partials)))
        return false;
    if (session_is_dry(session))
        return true;
    Scalar *inputs = NEW_ARRAY(w->arena, Scalar, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i].pointer = session_state(session, node->inputs[i]->actual)->data;
    batch_loop_bind(w->batch_loop, inputs);
    w->batches = collect_batch_count(node);
    w->salvaged = ranks_max(w->run_dir->ranks, w->files.stored.result ? find_salvage(w) : 0);
    w->meter = (ProgressMeter){session->graph->diagnostics->listener, w->files.name, clock_seconds()};
    return true;
}

RowWriter *row_writer_open(Arena *arena, RunDirectory *run_dir, gp_value *value, const RowDestinations *files) {
    assert(hdf5_suits_rows(&value->type));
    RowWriter *w = NEW_WITH(arena, RowWriter, arena_create(arena), run_dir, value, *files, .batches = 1);
    w->row_bytes = type_bytes(&value->type) / value->type.shape[0];
    if (row_writer_streams(run_dir->session, value) && !begin_batch_loop(w))
        return NULL;
    const bool threaded = type_bytes(&value->type) / w->batches >= THREADED_BATCH_BYTES || run_dir->graph->streams_all;
    /* The sink is made last, so that its threads end before their batch is freed. */
    if (run_dir->ranks->rank == 0 && !session_is_dry(run_dir->session))
        w->sink = row_sink_create(arena, &files->stored, w->batches, threaded);
    return w;
}

static bool fetch_batch(RowWriter *w) {
    assert(w->done < w->batches);
    const int64_t batch = w->done++;
    w->end += batch_rows(w, batch);
    const bool overwrites_last = batch < w->salvaged || w->run_dir->ranks->count > 1;
    if (overwrites_last && !drain(w))
        return false;
    if (batch >= w->salvaged)
        return (w->data = batch_loop_fetch(w->batch_loop, batch));
    w->data = w->copy;
    return !w->salvage || !read_salvaged(w, batch);
}

static bool fetch_whole(RowWriter *w) {
    w->end = w->value->type.shape[0];
    w->done = w->batches;
    return session_fetch(w->run_dir->session, w->value, (const void **)&w->data) == BUILT;
}

static bool advance(RowWriter *w) {
    w->first = w->end;
    bool ok = w->batch_loop ? fetch_batch(w) : fetch_whole(w);
    ok = ok && (!w->sink || row_sink_put(w->sink, w->data, w->end - w->first, w->row_bytes));
    const int64_t length = w->row_bytes / gp_dtype_size(w->value->type.dtype);
    if (ok && w->files.thumbnails)
        thumbnails_feed(w->files.thumbnails, w->first * length, (w->end - w->first) * length, w->data);
    return ok && (!w->batch_loop || after_batch(w));
}

const void *row_writer_row(RowWriter *w, int64_t row) {
    assert(row < w->value->type.shape[0]);
    while (!w->failed && row >= w->end)
        w->failed = !advance(w);
    return w->failed ? NULL : w->data + (row - w->first) * w->row_bytes;
}

const char *row_writer_finish(RowWriter *w) {
    while (!w->failed && (w->end < w->value->type.shape[0] || w->done < w->batches))
        w->failed = !advance(w);
    if (w->failed || !drain(w))
        return NULL;
    return w->sink ? row_sink_fingerprint(w->arena, w->sink) : "";
}
