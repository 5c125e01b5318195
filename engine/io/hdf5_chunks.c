#include "io/hdf5_chunks.h"

#include "core/type.h"
#include "io/hdf5_file.h"

#include <stdlib.h>

enum { BUFFER_BUDGET = 192 << 20 }; /* for all threads together */
/* Small chunks are fetched several at a time, or the threads would do little but pass the library's lock around. */
enum { FETCH_BYTES = 512 << 10, MOST_FETCHED = 32 };

ChunkFilters hdf5_chunk_filters(hid_t creation) {
    ChunkFilters found = {H5Pget_nfilters(creation)};
    unsigned options = 0;
    if (found.count < 1 || found.count > COUNT_OF(found.filters) || H5Pget_chunk_opts(creation, &options) < 0 ||
        options)
        return (ChunkFilters){0};
    for (int i = 0; i < found.count; i++) {
        Filter *filter = &found.filters[i];
        filter->id = H5Pget_filter2(creation, (unsigned)i, &(unsigned){0}, &(size_t){FILTER_VALUES}, filter->values, 0,
                                    NULL, NULL);
        if (!filter_is_known(filter->id) || (i > 0 && found.filters[0].id != H5Z_FILTER_SHUFFLE))
            return (ChunkFilters){0};
    }
    return found;
}

/* A piece that has elements in a chunk. */
typedef struct {
    int64_t chunk; /* row-major, among `grid` */
    const Piece *piece;
} ChunkOverlap;

typedef struct {
    const Readable *readable;
    hid_t dataset;
    const ChunkFilters *filters;
    ReadRequest *request;
    int rank;
    int64_t grid[GP_MAX_RANK]; /* enough chunks to hold every piece */
    size_t element_bytes, chunk_bytes;
    ChunkOverlap *overlaps;
    int64_t overlap_count;
    int64_t fetch_overlaps; /* that a thread takes at once */
} ChunkReader;

/* Counts them, and lists them if there is room. */
static void find_overlaps(ChunkReader *r, const Piece *piece, int axis, int64_t chunk) {
    if (axis == r->rank) {
        if (r->overlaps)
            r->overlaps[r->overlap_count] = (ChunkOverlap){chunk, piece};
        r->overlap_count++;
        return;
    }
    const int64_t start = piece->window.start[axis];
    const int64_t step = piece->window.step[axis];
    const int64_t side = r->readable->chunk[axis];
    for (int64_t i = 0; i < piece->window.count[axis];) {
        const int64_t place = (start + i * step) / side;
        find_overlaps(r, piece, axis + 1, chunk * r->grid[axis] + place);
        i = ((place + 1) * side - start + step - 1) / step;
    }
}

static int by_chunk(const void *a, const void *b) {
    const int64_t first = ((const ChunkOverlap *)a)->chunk;
    const int64_t second = ((const ChunkOverlap *)b)->chunk;
    return (first > second) - (first < second);
}

static void list_overlaps(ChunkReader *r) {
    const ReadRequest *request = r->request;
    for (int axis = 0; axis < r->rank; axis++) {
        for (const Piece *piece = request->pieces; piece < request->pieces + request->count; piece++) {
            const Window *window = &piece->window;
            const int64_t last = window->start[axis] + (window->count[axis] - 1) * window->step[axis];
            if (last / r->readable->chunk[axis] >= r->grid[axis])
                r->grid[axis] = last / r->readable->chunk[axis] + 1;
        }
    }
    for (int64_t i = 0; i < request->count; i++)
        find_overlaps(r, &request->pieces[i], 0, 0);
    if (r->overlap_count == 0 || !(r->overlaps = malloc((size_t)r->overlap_count * sizeof *r->overlaps)))
        return;
    r->overlap_count = 0;
    for (int64_t i = 0; i < request->count; i++)
        find_overlaps(r, &request->pieces[i], 0, 0);
    qsort(r->overlaps, (size_t)r->overlap_count, sizeof *r->overlaps, by_chunk);
}

static void copy_overlap(const ChunkReader *r, const Piece *piece, const hsize_t *corner, const uint8_t *chunk) {
    const Window *window = &piece->window;
    const int64_t *side = r->readable->chunk;
    int64_t first[GP_MAX_RANK] = {0};
    int64_t count[GP_MAX_RANK] = {0};
    int64_t index[GP_MAX_RANK] = {0};
    for (int axis = 0; axis < r->rank; axis++) {
        const int64_t ahead = (int64_t)corner[axis] - window->start[axis];
        const int64_t step = window->step[axis];
        const int64_t end = (ahead + side[axis] + step - 1) / step;
        first[axis] = ahead > 0 ? (ahead + step - 1) / step : 0;
        count[axis] = MIN(end, window->count[axis]) - first[axis];
    }
    const bool packed = r->request->packed;
    const int64_t size = packed ? (int64_t)r->element_bytes : gp_dtype_size(r->readable->type.dtype);
    do {
        int64_t from = 0;
        int64_t to = 0;
        for (int axis = 0; axis < r->rank; axis++) {
            const int64_t i = first[axis] + index[axis];
            from = from * side[axis] + window->start[axis] + i * window->step[axis] - (int64_t)corner[axis];
            to = to * r->request->shape[axis] + piece->to[axis] + i;
        }
        unpack_row(packed ? UNPACKED : r->readable->packing, size, chunk + (size_t)from * r->element_bytes,
                   window->step[r->rank - 1], count[r->rank - 1], (char *)r->request->out + to * size);
    } while (box_next_row(r->rank, count, index));
}

/* A chunk that does not compress grows a little. */
static size_t buffer_bytes(const ChunkReader *r) {
    return (r->chunk_bytes + r->chunk_bytes / 8 + 1024) / 16 * 16;
}

/* A chunk as it is stored. */
typedef struct {
    const ChunkOverlap *first;
    hsize_t corner[GP_MAX_RANK], bytes;
    uint32_t skipped; /* a bit for each filter */
    uint8_t *data;
    uint8_t *oversize; /* the same, if it has outgrown its buffer; else NULL */
} Fetched;

static bool fetch(const ChunkReader *r, Fetched *chunk) {
    int64_t rest = chunk->first->chunk;
    for (int axis = r->rank - 1; axis >= 0; rest /= r->grid[axis--])
        chunk->corner[axis] = (hsize_t)(rest % r->grid[axis]) * (hsize_t)r->readable->chunk[axis];
    if (H5Dget_chunk_storage_size(r->dataset, chunk->corner, &chunk->bytes) < 0)
        return false;
    if (chunk->bytes > buffer_bytes(r))
        chunk->data = chunk->oversize = malloc(chunk->bytes);
    return chunk->data && H5Dread_chunk(r->dataset, H5P_DEFAULT, chunk->corner, &chunk->skipped, chunk->data) >= 0;
}

/* Inflates it, and serves all its overlaps. */
static bool deliver(const ChunkReader *r, const Fetched *chunk, uint8_t *spare) {
    uint8_t *in = chunk->data;
    uint8_t *out = spare;
    size_t bytes = chunk->bytes;
    for (int i = r->filters->count - 1; i >= 0; i--) {
        if (chunk->skipped >> i & 1)
            continue;
        bytes = filter_undo(&r->filters->filters[i], in, bytes, out, r->chunk_bytes);
        uint8_t *spent = in;
        in = out;
        out = spent;
    }
    if (bytes != r->chunk_bytes)
        return false;
    for (const ChunkOverlap *next = chunk->first;
         next < r->overlaps + r->overlap_count && next->chunk == chunk->first->chunk; next++)
        copy_overlap(r, next->piece, chunk->corner, in);
    return true;
}

/* The chunks that start among the overlaps of one fetch. The first buffer is spare. */
static bool read_some(const ChunkReader *r, int64_t first, uint8_t *buffers) {
    Fetched chunks[MOST_FETCHED];
    int count = 0;
    for (int64_t i = first; i < first + r->fetch_overlaps && i < r->overlap_count; i++) {
        if (i > 0 && r->overlaps[i].chunk == r->overlaps[i - 1].chunk)
            continue;
        chunks[count] = (Fetched){&r->overlaps[i], .data = buffers + (size_t)(count + 1) * buffer_bytes(r)};
        count++;
    }
    if (count == 0)
        return true;
    bool ok = true;
    hdf5_lock();
    for (int i = 0; ok && i < count; i++)
        ok = fetch(r, &chunks[i]);
    hdf5_unlock();
    for (int i = 0; ok && i < count; i++)
        ok = deliver(r, &chunks[i], buffers);
    for (int i = 0; i < count; i++)
        free(chunks[i].oversize);
    return ok;
}

static int64_t choose_fetch(const ChunkReader *r) {
    const int64_t fitting = (int64_t)(FETCH_BYTES / r->chunk_bytes);
    const int64_t fair = r->overlap_count / (4 * (int64_t)r->request->threads);
    const int64_t wanted = MIN(fitting, fair);
    return wanted < 1 ? 1 : MIN(MOST_FETCHED, wanted);
}

static int thread_count(const ChunkReader *r) {
    int64_t threads = (int64_t)(BUFFER_BUDGET / (2 * buffer_bytes(r))) + 1;
    threads = MIN(threads, r->overlap_count);
    return threads < r->request->threads ? (int)threads : r->request->threads;
}

bool hdf5_read_chunks(const Readable *readable, hid_t dataset, const ChunkFilters *filters, ReadRequest *request) {
    const gp_type chunk = type_make(readable->type.dtype, readable->type.rank, readable->chunk);
    const size_t element_bytes = (size_t)packed_size(readable->packing, chunk.dtype);
    ChunkReader r = {readable,   dataset, filters,       request,
                     chunk.rank, {0},     element_bytes, element_bytes * (size_t)gp_size(&chunk)};
    list_overlaps(&r);
    r.fetch_overlaps = choose_fetch(&r);
    bool exhausted = r.overlap_count > 0 && !r.overlaps;
    bool damaged = false;
    if (r.overlaps) {
#pragma omp parallel num_threads(thread_count(&r)) reduction(|| : exhausted, damaged)
        {
            uint8_t *buffers = malloc((size_t)(r.fetch_overlaps + 1) * buffer_bytes(&r));
            exhausted = !buffers;
#pragma omp for schedule(dynamic)
            for (int64_t first = 0; first < r.overlap_count; first += r.fetch_overlaps)
                if (buffers && !damaged)
                    damaged = !read_some(&r, first, buffers);
            free(buffers);
        }
    }
    free(r.overlaps);
    if (exhausted)
        return request_fail(request, "there is not enough memory to inflate its chunks");
    return !damaged || request_fail(request, "the file is damaged or cut short (a chunk cannot be inflated)");
}
