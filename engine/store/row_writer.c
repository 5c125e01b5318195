#include "store/row_writer.h"

#include "core/clock.h"
#include "exec/batch_loop.h"
#include "io/fingerprint.h"
#include "store/checkpoint.h"

enum { SMALL_BYTES = 64 << 20 };
enum { SAVED_BATCHES, SAVED_HASH, SAVED_LENGTH }; /* a journal entry's tensor */

struct Spool {
    Arena *arena;
    Run *run;
    gp_value *value;
    SpoolFiles files;
    Fingerprint *fingerprint;
    const char *data; /* rows `first` to `end` */
    int64_t first, end, row_bytes;
    bool failed;

    Collection *collection; /* NULL if the value is held whole */
    int64_t batches, done;
    VECTOR(uint64_t) hashes; /* of the rows up to the end of each batch */
    Meter meter;

    /* The first batches may be in the result that an earlier attempt left unfinished. */
    int64_t salvaged;
    const Readable *salvage;
    void *copy; /* of one batch */
};

static const Node *node_of(const Spool *s) {
    return s->value->actual->node;
}

static int64_t batch_rows(const Spool *s, int64_t batch) {
    return collect_batch_bytes(node_of(s), batch) / s->row_bytes;
}

bool spool_suits(Session *session, const gp_value *value) {
    const Node *node = value->actual->node;
    return node->kind == NODE_COLLECT && node->code == COLLECT_CONCATENATE && hdf5_suits_rows(&value->type) &&
           gp_size(&value->type) > 1 && (type_bytes(&value->type) > SMALL_BYTES || session->graph->streams_all) &&
           !session_held(session, value->actual)->data;
}

/* ---- Checkpoints ---- */

static const char *read_salvaged(Spool *s, int64_t batch) {
    Window window = {0};
    for (int axis = 0; axis < s->value->type.rank; axis++)
        window.step[axis] = 1, window.count[axis] = s->value->type.shape[axis];
    window.start[0] = batch * batch_rows(s, 0), window.count[0] = batch_rows(s, batch);
    return window.count[0] ? readable_read(s->arena, s->salvage, &window, s->copy) : NULL;
}

/* A kill may have damaged the file, so its rows count only if they have the hash that was saved. */
static int64_t find_salvage(Spool *s) {
    const Checkpoints *c = s->run->checkpoints;
    const JournalEntry *entry = journal_find(&c->journal, node_of(s), true);
    const int64_t *saved = journal_tensor(entry, 0, &(gp_type){GP_INT64, 1, {SAVED_LENGTH}});
    if (!saved || entry->file == c->result_number || saved[SAVED_BATCHES] > s->batches)
        return 0;
    const char *why;
    const Hdf5File *file = hdf5_open(s->arena, unfinished_result(s->arena, c->directory, entry->file), &why);
    s->salvage = file ? hdf5_unfinished_dataset(file, s->files.path, &s->value->type) : NULL;
    const int64_t last = batch_rows(s, s->batches - 1), most = batch_rows(s, 0) > last ? batch_rows(s, 0) : last;
    s->copy = arena_alloc(s->arena, (size_t)(most * s->row_bytes));
    Fingerprint *found = fingerprint_begin(s->arena);
    for (int64_t batch = 0; s->salvage && batch < saved[SAVED_BATCHES] && !read_salvaged(s, batch); batch++)
        fingerprint_add(found, s->copy, batch_rows(s, batch) * s->row_bytes);
    if (fingerprint_so_far(found) == (uint64_t)saved[SAVED_HASH])
        return saved[SAVED_BATCHES];
    report_warning(s->run->graph->diagnostics, NOWHERE,
                   "the saved part of %s is damaged or gone, so it is computed again", s->files.path);
    return 0;
}

/* Rows that wait for the rest of their chunk do not count. Until more is safe here, the salvage stays the source. */
static bool note_in_journal(Spool *s) {
    Checkpoints *c = s->run->checkpoints;
    const int64_t rows = s->files.result ? hdf5_secure_rows(s->files.result) : 0;
    const int64_t batches = rows == s->end ? s->done : rows / batch_rows(s, 0);
    if (rows > 0 && batches > 0 && batches >= s->salvaged) {
        int64_t *saved = journal_add(journal_begin(&c->journal, node_of(s), c->result_number),
                                     &(gp_type){GP_INT64, 1, {SAVED_LENGTH}});
        saved[SAVED_BATCHES] = batches, saved[SAVED_HASH] = (int64_t)s->hashes.items[batches - 1];
    }
    return rows >= 0;
}

static bool after_batch(Spool *s) {
    Journal *journal = s->run->session->journal;
    PUSH(s->arena, s->hashes, fingerprint_so_far(s->fingerprint));
    const gp_progress now = {s->files.name,
                             s->done,
                             s->batches,
                             .seconds = clock_seconds() - s->meter.start,
                             .finished = s->done == s->batches,
                             .units = "batches",
                             .first = s->salvaged};
    if (s->meter.listener->progress && now.seconds > 1 && s->done > s->salvaged)
        s->meter.listener->progress(s->meter.listener->context, &now);
    if (now.finished)
        return (s->salvaged == s->batches || collection_report_notices(s->collection, GP_NOTE)) &&
               (now.seconds < journal->worth_keeping || note_in_journal(s));
    const Urge urge = s->done % journal->ranks->count == 0 ? journal_agree(journal) : CARRY_ON;
    return urge == CARRY_ON || (collection_report_notices(s->collection, urge == SAVE ? GP_ERROR : GP_NOTE) &&
                                note_in_journal(s) && journal->save(journal->owner, urge));
}

/* ---- Rows ---- */

static bool begin_collection(Spool *s) {
    Session *session = s->run->session;
    const Node *node = node_of(s);
    if (!session_compute(session, node->inputs, node->input_count) ||
        !(s->collection = collection_create(s->arena, session, node, session->journal)))
        return false;
    if (session->device->dry)
        return true;
    Scalar *inputs = NEW_ARRAY(s->arena, Scalar, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i].pointer = session_held(session, node->inputs[i]->actual)->data;
    collection_bind(s->collection, inputs);
    s->batches = collect_batch_count(node);
    s->salvaged = ranks_max(s->run->ranks, s->files.result ? find_salvage(s) : 0);
    s->meter = (Meter){session->graph->diagnostics->listener, s->files.name, clock_seconds()};
    return true;
}

Spool *spool_open(Arena *arena, Run *run, gp_value *value, const SpoolFiles *files) {
    Spool *s = arena_copy(arena, &(Spool){arena, run, value, *files, fingerprint_begin(arena)}, sizeof *s);
    s->row_bytes = type_bytes(&value->type) / value->type.shape[0];
    return !spool_suits(run->session, value) || begin_collection(s) ? s : NULL;
}

static bool fetch_batch(Spool *s) {
    const int64_t batch = s->done++;
    s->end += batch_rows(s, batch);
    if (batch >= s->salvaged)
        return (s->data = collection_fetch(s->collection, batch));
    s->data = s->copy;
    return !s->salvage || !read_salvaged(s, batch);
}

static bool fetch_whole(Spool *s) {
    s->end = s->value->type.shape[0];
    return session_fetch(s->run->session, s->value, (const void **)&s->data) == BUILT;
}

static bool advance(Spool *s) {
    Hdf5Rows *const datasets[] = {s->files.own, s->files.result};
    s->first = s->end;
    bool ok = s->collection ? fetch_batch(s) : fetch_whole(s);
    if (ok && s->run->ranks->rank == 0)
        fingerprint_add(s->fingerprint, s->data, (s->end - s->first) * s->row_bytes);
    const int64_t length = s->row_bytes / gp_dtype_size(s->value->type.dtype);
    if (ok && s->files.portrait)
        portrait_feed(s->files.portrait, s->first * length, (s->end - s->first) * length, s->data);
    for (int i = 0; ok && i < COUNT_OF(datasets); i++)
        ok = !datasets[i] || hdf5_append(datasets[i], s->data, s->end - s->first);
    return ok && (!s->collection || after_batch(s));
}

const void *spool_row(Spool *s, int64_t row) {
    while (!s->failed && row >= s->end)
        s->failed = !advance(s);
    return s->failed ? NULL : s->data + (row - s->first) * s->row_bytes;
}

const char *spool_finish(Spool *s) {
    while (!s->failed && (s->end < s->value->type.shape[0] || s->done < s->batches))
        s->failed = !advance(s);
    return s->failed ? NULL : fingerprint_end(s->arena, s->fingerprint);
}
