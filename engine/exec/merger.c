#include "exec/merger.h"

#include "device/staging.h"
#include "exec/compaction.h"
#include "ir/call.h"

#include <assert.h>

/* A piece is small enough to be pinned quickly and to stay in a cache, but its messages must be worth sending. */
enum { PIECE_BYTES = 2 << 20, LEAST_MESSAGE_BYTES = 128 << 10, ALIGNMENT = 64 };

/* Those of pointers have one for each output. */
struct Merger {
    Arena *arena;
    Device *device;
    const Node *node;
    gp_call *call;
    int64_t size, piece; /* elements of each output, and of a full piece */
    void **staged[2];    /* pieces take these in turn */
    void **incoming;     /* this rank's share of a piece, from each rank */
    void **into;         /* room for the arguments of the op */
    const void **from;
    Compaction *compaction;
};

typedef struct {
    int64_t first, count;
    void *const *data;
    Event *fetched;
} StagedPiece;

/* Unless the op merges elementwise, each whole output counts as one element. */
static int64_t bytes_of(const Merger *m, int output, int64_t elements) {
    const gp_type *type = &m->node->outputs[output].type;
    return elements * (m->node->op->merges_elementwise ? gp_dtype_size(type->dtype) : type_bytes(type));
}

static char *element_of(const Merger *m, void *const *outputs, int output, int64_t element) {
    return (char *)outputs[output] + bytes_of(m, output, element);
}

static char *on_device(const Merger *m, int output, int64_t element) {
    return (char *)gp_output_data(m->call, output) + bytes_of(m, output, element);
}

static void **take_piece(const Merger *m, char **memory) {
    void **outputs = NEW_ARRAY(m->arena, void *, m->node->output_count);
    for (int i = 0; *memory && i < m->node->output_count; i++) {
        outputs[i] = *memory;
        *memory += roundup(bytes_of(m, i, m->piece), ALIGNMENT);
    }
    return outputs;
}

Merger *merger_create(Arena *arena, Device *device, const Node *node, gp_call *call, int ranks) {
    Merger *m = NEW_WITH(arena, Merger, arena, device, node, call, .size = 1, .piece = 1);
    int64_t element_bytes = 0;
    for (int i = 0; i < node->output_count; i++) {
        assert(!node->op->merges_elementwise || gp_size(&node->outputs[i].type) == gp_size(&node->outputs->type));
        element_bytes += bytes_of(m, i, 1);
    }
    if (node->op->merges_elementwise) {
        const int64_t most = MAX(PIECE_BYTES, (int64_t)LEAST_MESSAGE_BYTES * ranks) / MAX(element_bytes, 1);
        m->size = gp_size(&node->outputs->type);
        m->piece = roundup(MAX(MIN(m->size, most), 1), ranks);
    }
    const int64_t bytes = m->piece * element_bytes + (int64_t)node->output_count * ALIGNMENT;
    char *staging = staging_allocate(device, arena, 2 * bytes);
    char *incoming = arena_alloc(arena, (size_t)bytes);
    m->staged[0] = take_piece(m, &staging);
    m->staged[1] = take_piece(m, &staging);
    m->incoming = take_piece(m, &incoming);
    m->into = NEW_ARRAY(arena, void *, node->output_count);
    m->from = NEW_ARRAY(arena, const void *, node->output_count);
    m->compaction = compaction_create(arena, m->piece, ranks);
    return m;
}

/* Puts `count` elements of `from`, from `start` on, into those of `into` from `place` on; or merges them with those. */
static void absorb(const Merger *m, void *const *into, int64_t place, void *const *from, int64_t start, int64_t count,
                   bool merges) {
    for (int i = 0; i < m->node->output_count; i++) {
        m->into[i] = element_of(m, into, i, place);
        m->from[i] = element_of(m, from, i, start);
        if (!merges)
            memcpy(m->into[i], m->from[i], (size_t)bytes_of(m, i, count));
    }
    m->call->merged_elements = count;
    if (merges && count > 0)
        m->node->op->merge(m->call, m->into, m->from);
}

/* It is queued after the upload of the piece that had this memory before, so its event stands for both. */
static StagedPiece fetch(const Merger *m, Arena *events, int64_t first, bool is_on_device) {
    StagedPiece piece = {first, MIN(m->size - first, m->piece), m->staged[first / m->piece % 2]};
    for (int i = 0; is_on_device && piece.count > 0 && i < m->node->output_count; i++)
        device_copy(m->device, piece.data[i], on_device(m, i, first), bytes_of(m, i, piece.count));
    piece.fetched = m->device->ops->record_event(m->device, events);
    return piece;
}

static void merge_shares(const Merger *m, const Ranks *ranks, const bool *have_any, void *const *data, int64_t total) {
    const int64_t stride = howmany(total, ranks->count);
    const int64_t start = stride * ranks->rank;
    const int64_t count = MAX(MIN(total - start, stride), 0);
    for (int i = 0; i < m->node->output_count; i++)
        ranks_all_to_all(ranks, data[i], m->incoming[i], bytes_of(m, i, stride));
    for (int rank = 0, merged = 0; rank < ranks->count; rank++)
        if (have_any[rank])
            absorb(m, data, start, m->incoming, stride * rank, count, merged++ > 0);
    for (int i = 0; i < m->node->output_count; i++)
        ranks_gather(ranks, data[i], bytes_of(m, i, stride));
}

static void merge_packed(const Merger *m, const Ranks *ranks, const bool *have_any, const StagedPiece *piece) {
    compaction_begin(m->compaction, piece->count);
    for (int i = 0; have_any[ranks->rank] && i < m->node->output_count; i++)
        compaction_mark(m->compaction, piece->data[i], bytes_of(m, i, 1));
    const int64_t kept = compaction_agree(m->compaction, ranks);
    for (int i = 0; i < m->node->output_count; i++)
        compaction_pack(m->compaction, piece->data[i], bytes_of(m, i, 1));
    merge_shares(m, ranks, have_any, piece->data, kept);
    for (int i = 0; i < m->node->output_count; i++)
        compaction_unpack(m->compaction, piece->data[i], bytes_of(m, i, 1));
}

/* Whole outputs have no shares. Each rank sends what it has merged so far, so all end with the last one's. */
static void merge_wholes(const Merger *m, const Ranks *ranks, const bool *have_any, const StagedPiece *piece) {
    for (int rank = 0; rank < ranks->count; rank++) {
        const bool is_own = rank == ranks->rank;
        for (int i = 0; have_any[rank] && i < m->node->output_count; i++)
            ranks_broadcast(ranks, is_own ? piece->data[i] : m->incoming[i], bytes_of(m, i, 1), rank);
        if (have_any[rank] && !is_own)
            absorb(m, piece->data, 0, m->incoming, 0, 1, have_any[ranks->rank] && rank < ranks->rank);
    }
}

void merger_run(Merger *m, const Ranks *ranks, OutputPlaces found, OutputPlaces wanted) {
    Arena *arena = arena_create(m->arena);
    bool *have_any = NEW_ARRAY(arena, bool, ranks->count);
    have_any[ranks->rank] = found.on_device || found.on_host;
    ranks_gather(ranks, have_any, sizeof *have_any);
    for (StagedPiece next = fetch(m, arena, 0, found.on_device); next.count > 0;) {
        const StagedPiece piece = next;
        next = fetch(m, arena, piece.first + m->piece, found.on_device);
        staging_wait(m->device, piece.fetched);
        if (m->device->error) /* the other ranks must not go on with what has not arrived */
            break;
        if (found.on_host)
            absorb(m, piece.data, 0, found.on_host, piece.first, piece.count, found.on_device);
        if (ranks->count > 1)
            (m->node->op->merges_elementwise ? merge_packed : merge_wholes)(m, ranks, have_any, &piece);
        if (wanted.on_host)
            absorb(m, wanted.on_host, piece.first, piece.data, 0, piece.count, false);
        for (int i = 0; wanted.on_device && i < m->node->output_count; i++)
            device_copy(m->device, on_device(m, i, piece.first), piece.data[i], bytes_of(m, i, piece.count));
    }
    device_finish(m->device);
    arena_destroy(arena);
}
