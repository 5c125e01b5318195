#include "run/spool.h"

#include "graph/collect.h"
#include "io/fingerprint.h"

enum { SMALL_BYTES = 64 << 20 };

struct Spool {
    Arena *arena;
    Session *session;
    gp_value *value;
    Hdf5Rows *const *datasets;
    int dataset_count;
    Fingerprint *fingerprint;
    Collection *collection; /* NULL if the value is held whole */
    int64_t batch;          /* that the device is working on */
    void *copy;             /* of a batch, on the host */
    const char *data;       /* rows `first` to `end` */
    int64_t first, end, row_bytes;
    bool failed;
};

bool spool_suits(Session *session, const gp_value *value) {
    const Node *node = value->actual->node;
    return node->kind == NODE_COLLECT && node->code == COLLECT_CONCATENATE && hdf5_suits_rows(&value->type) &&
           gp_size(&value->type) > 1 && (type_bytes(&value->type) > SMALL_BYTES || session->graph->streams_all) &&
           !session_held(session, value->actual)->data;
}

static bool begin_collection(Spool *s) {
    Session *session = s->session;
    Device *device = session->device;
    const Node *node = s->value->actual->node;
    if (!session_compute(session, node->inputs, node->input_count) ||
        !(s->collection = collection_create(s->arena, session, node)))
        return false;
    if (device->dry)
        return true;
    Scalar *inputs = NEW_ARRAY(s->arena, Scalar, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i].pointer = session_held(session, node->inputs[i]->actual)->data;
    collection_bind(s->collection, inputs);
    const int64_t bytes = collection_batch_room(s->collection);
    s->copy = device->ops->pin ? device->ops->pin(device, s->arena, bytes) : arena_alloc(s->arena, (size_t)bytes);
    return collection_run_batch(s->collection, 0);
}

Spool *spool_open(Arena *arena, Session *session, gp_value *value, Hdf5Rows *const *datasets, int count) {
    Spool *s = arena_copy(arena, &(Spool){arena, session, value, datasets, count, fingerprint_begin(arena)}, sizeof *s);
    s->row_bytes = type_bytes(&value->type) / value->type.shape[0];
    return !spool_suits(session, value) || begin_collection(s) ? s : NULL;
}

static bool fetch_batch(Spool *s) {
    Device *device = s->session->device;
    int64_t bytes;
    const void *result = collection_result(s->collection, s->batch++, &bytes);
    device->ops->download(device, s->copy, result, bytes);
    s->data = s->copy, s->end += bytes / s->row_bytes;
    return session_finish(s->session, NULL) &&
           (s->batch < collect_batch_count(s->value->actual->node) ? collection_run_batch(s->collection, s->batch)
                                                                   : collection_report_notices(s->collection));
}

static bool fetch_whole(Spool *s) {
    s->end = s->value->type.shape[0];
    return session_fetch(s->session, s->value, (const void **)&s->data) == BUILT;
}

static bool advance(Spool *s) {
    s->first = s->end;
    bool ok = s->collection ? fetch_batch(s) : fetch_whole(s);
    if (ok)
        fingerprint_add(s->fingerprint, s->data, (s->end - s->first) * s->row_bytes);
    for (int i = 0; ok && i < s->dataset_count; i++)
        ok = hdf5_append(s->datasets[i], s->data, s->end - s->first);
    return ok;
}

const void *spool_row(Spool *s, int64_t row) {
    while (!s->failed && row >= s->end)
        s->failed = !advance(s);
    return s->failed ? NULL : s->data + (row - s->first) * s->row_bytes;
}

const char *spool_finish(Spool *s) {
    return spool_row(s, s->value->type.shape[0] - 1) ? fingerprint_end(s->arena, s->fingerprint) : NULL;
}
