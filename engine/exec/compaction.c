#include "exec/compaction.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { RUN = 16 }; /* elements: a cache line of float32 */

typedef struct {
    int64_t first, count, packed_first;
} KeptSpan;

struct Compaction {
    int64_t count, kept;
    uint8_t *own;   /* a bit for each run that is not zero */
    uint8_t *marks; /* the same from each rank */
    KeptSpan *spans;
    int64_t span_count;
};

static int64_t mark_bytes(int64_t count) {
    return howmany(count, RUN * CHAR_BIT);
}

Compaction *compaction_create(Arena *arena, int64_t most_elements, int ranks) {
    Compaction *c = NEW(arena, Compaction);
    c->own = NEW_ARRAY(arena, uint8_t, mark_bytes(most_elements));
    c->marks = NEW_ARRAY(arena, uint8_t, ranks * mark_bytes(most_elements));
    c->spans = NEW_ARRAY(arena, KeptSpan, howmany(most_elements, 2 * RUN));
    return c;
}

void compaction_begin(Compaction *c, int64_t count) {
    c->count = count;
    memset(c->own, 0, (size_t)mark_bytes(count));
}

/* Bytes are all zero if the first is, and each equals the next. */
static bool are_zero(const char *data, int64_t bytes) {
    return data[0] == 0 && memcmp(data, data + 1, (size_t)bytes - 1) == 0;
}

static int64_t run_length(const Compaction *c, int64_t run) {
    return MIN(c->count - run * RUN, RUN);
}

void compaction_mark(Compaction *c, const char *data, int64_t element_bytes) {
    for (int64_t run = 0; run * RUN < c->count; run++)
        if (isclr(c->own, run) && !are_zero(data + run * RUN * element_bytes, run_length(c, run) * element_bytes))
            setbit(c->own, run);
}

static void keep_run(Compaction *c, int64_t run) {
    const bool starts_span = run == 0 || isclr(c->own, run - 1);
    const int64_t count = run_length(c, run);
    if (starts_span)
        c->spans[c->span_count++] = (KeptSpan){.first = run * RUN, .packed_first = c->kept};
    c->spans[c->span_count - 1].count += count;
    c->kept += count;
}

int64_t compaction_agree(Compaction *c, const Ranks *ranks) {
    const int64_t bytes = mark_bytes(c->count);
    memcpy(c->marks + ranks->rank * bytes, c->own, (size_t)bytes);
    ranks_gather(ranks, c->marks, bytes);
    for (int rank = 0; rank < ranks->count; rank++)
        for (int64_t i = 0; i < bytes; i++)
            c->own[i] |= c->marks[rank * bytes + i];
    c->kept = 0;
    c->span_count = 0;
    for (int64_t run = 0; run * RUN < c->count; run++)
        if (isset(c->own, run))
            keep_run(c, run);
    return c->kept;
}

void compaction_pack(const Compaction *c, char *data, int64_t element_bytes) {
    for (const KeptSpan *span = c->spans; span < c->spans + c->span_count; span++)
        memmove(data + span->packed_first * element_bytes, data + span->first * element_bytes,
                (size_t)(span->count * element_bytes));
}

/* From the end, so that no span is overwritten before it has moved. */
void compaction_unpack(const Compaction *c, char *data, int64_t element_bytes) {
    int64_t done_from = c->count;
    for (int64_t i = c->span_count - 1; i >= 0; i--) {
        const KeptSpan span = c->spans[i];
        const int64_t end = span.first + span.count;
        memmove(data + span.first * element_bytes, data + span.packed_first * element_bytes,
                (size_t)(span.count * element_bytes));
        memset(data + end * element_bytes, 0, (size_t)((done_from - end) * element_bytes));
        done_from = span.first;
    }
    memset(data, 0, (size_t)(done_from * element_bytes));
}
