#include "ir/file_gather.h"

#include "core/type.h"
#include "ir/layout.h"

#include <assert.h>
#include <inttypes.h>
#include <omp.h>

/* A smaller input is simply held. So is a middling one whose rows are short, or cannot be read ahead. */
enum { TINY_BYTES = 4 << 20, SMALL_BYTES = 64 << 20, MIDDLING_BYTES = 1 << 30, SHORT_ROW = 256 };

static int64_t product(const int64_t *shape, int from, int to) {
    int64_t size = 1;
    for (int axis = from; axis < to; axis++)
        size *= shape[axis];
    return size;
}

static bool worth_gathering(const gp_value *whole, const gp_value *indices, int64_t outer, int64_t length) {
    const bool batch = slot_of(indices->actual) && slot_of(indices->actual)->kind == SLOT_ITEM;
    const bool varying = indices->depends & VARYING;
    if (gp_size(&whole->type) == 0 || gp_size(&indices->type) == 0 || (!varying && gp_size(&indices->type) >= length))
        return false;
    /* A few whole frames, as in a survey, should not cost the inflating of all. */
    const bool are_few = !varying && outer == 1 && gp_size(&indices->type) < length / 4;
    const bool easy = (batch || !varying) && gp_size(&whole->type) / length >= SHORT_ROW;
    return gp_owner(whole)->streams_all || type_bytes(&whole->type) > (!easy     ? MIDDLING_BYTES
                                                                       : are_few ? TINY_BYTES
                                                                                 : SMALL_BYTES);
}

static gp_value *gather_from_read(gp_value *x, int64_t outer, int64_t length, gp_value *indices) {
    assert(x->node->kind == NODE_READ);
    const int64_t *shape = x->type.shape;
    int first = 0;
    int last;
    while (first < x->type.rank && product(shape, 0, first) < outer)
        first++;
    for (last = first; last < x->type.rank && product(shape, first, last + 1) % length != 0;)
        last++;
    if (last == x->type.rank || product(shape, 0, first) != outer || !worth_gathering(x, indices, outer, length))
        return NULL;
    const int64_t inner = gp_size(&x->type) / outer / length;
    const FileGather gather = {*(const FileWindow *)x->node->detail,
                               first,
                               last,
                               product(shape, first, last + 1) / length,
                               outer,
                               length,
                               inner};
    NodeKey key = {NODE_FILE_GATHER, 0, graph_intern(gp_owner(x), &gather, sizeof gather), NULL, &indices, 1};
    return graph_primitive(gp_owner(x), key, &(Result){{x->type.dtype, 3, {outer, gp_size(&indices->type), inner}}});
}

static bool keeps_order(const Node *view) {
    const AxisMap *map = view->detail;
    int64_t latest = -1;
    for (int axis = 0; axis < view->inputs[0]->type.rank; axis++) {
        if (map[axis].axis >= 0 && (map[axis].axis <= latest || map[axis].step != 1))
            return false;
        latest = map[axis].axis >= 0 ? map[axis].axis : latest;
    }
    return gp_size(&view->outputs->type) == gp_size(&view->inputs[0]->type);
}

/* The same view of the picks, if the indexed axis is a whole one of the view's input. */
static gp_value *gather_from_view(gp_value *x, int64_t outer, int64_t length, gp_value *indices) {
    assert(x->node->kind == NODE_VIEW);
    const AxisMap *map = x->node->detail;
    gp_value *input = x->node->inputs[0];
    for (int axis = 0; axis < input->type.rank; axis++) {
        const int seen = (int)map[axis].axis;
        if (seen < 0 || map[axis].step != 1 || input->type.shape[axis] != length || x->type.shape[seen] != length ||
            product(x->type.shape, 0, seen) != outer)
            continue;
        gp_value *gathered = gp_take_from_file(input, indices, axis);
        gp_type type = x->type;
        type.shape[seen] = gp_size(&indices->type);
        return gathered ? graph_view(gathered, type.rank, type.shape, map) : NULL;
    }
    return NULL;
}

gp_value *gp_take_from_file(gp_value *x, gp_value *indices, int axis) {
    enum { MOST_STEPS = 16 }; /* between a file and its use */
    gp_value *chain[MOST_STEPS];
    gp_value *gathered = NULL;
    int steps = 0;
    for (gp_value *at = x->actual; at->node->kind != NODE_READ; at = at->node->inputs[0]->actual) {
        const NodeKind kind = at->node->kind;
        if (steps == MOST_STEPS || (kind != NODE_CAST && kind != NODE_RESHAPE && kind != NODE_VIEW))
            return NULL;
        chain[steps++] = at;
    }
    gp_type type = x->type;
    const int64_t outer = product(type.shape, 0, axis);
    const int64_t length = type.shape[axis];
    type.shape[axis] = gp_size(&indices->type);
    if (gp_size(&x->type) == 0)
        return NULL;
    indices = gp_reshape(gp_cast(indices, GP_INT64), 1, &type.shape[axis]);

    int plain = 0; /* the steps that leave the elements in their order */
    while (plain < steps && (chain[plain]->node->kind != NODE_VIEW || keeps_order(chain[plain]->node)))
        plain++;
    gathered = plain < steps ? gather_from_view(chain[plain], outer, length, indices)
                             : gather_from_read(steps ? chain[steps - 1]->node->inputs[0]->actual : x->actual, outer,
                                                length, indices);
    while (gathered && plain-- > 0)
        gathered = gp_cast(gathered, chain[plain]->type.dtype);
    return gathered ? gp_reshape(gathered, type.rank, type.shape) : NULL;
}

bool gather_check_indices(const Node *node, int64_t *indices, int64_t count) {
    assert(node->kind == NODE_FILE_GATHER);
    const int64_t length = ((const FileGather *)node->detail)->length;
    for (int64_t *index = indices; index < indices + count; index++) {
        if (*index < -length || *index >= length) {
            report_mistake(node->graph->diagnostics, node->where,
                           "index %" PRId64 " is out of range for an axis of length %" PRId64, *index, length);
            return false;
        }
        *index += *index < 0 ? length : 0;
    }
    return true;
}

/* From a place of the merged axes, as far as `count` or the end of the last of them. */
static Piece piece_at(const FileGather *gather, int64_t place, int64_t count, int64_t to) {
    Piece piece = {gather->reading.window};
    Window *window = &piece.window;
    for (int64_t axis = gather->last; axis >= gather->first; axis--) {
        const int64_t index = place % window->count[axis];
        const int64_t room = window->count[axis] - index;
        place /= window->count[axis];
        window->start[axis] += index * window->step[axis];
        window->count[axis] = axis < gather->last ? 1 : MIN(count, room);
    }
    piece.to[gather->last] = to;
    return piece;
}

ReadRequest gather_request(Arena *arena, const FileGather *gather, const int64_t *indices, int64_t count) {
    VECTOR(Piece) pieces = {0};
    const int64_t group = gather->group;
    for (int64_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && indices[i + run] == indices[i] + run;)
            run++;
        for (int64_t done = 0; done < run * group; done += LAST(pieces).window.count[gather->last])
            PUSH(arena, pieces, piece_at(gather, indices[i] * group + done, run * group - done, i * group + done));
    }
    ReadRequest request = {pieces.items, pieces.count, .threads = omp_get_max_threads()};
    memcpy(request.shape, gather->reading.window.count, sizeof request.shape);
    for (int64_t axis = gather->first; axis <= gather->last; axis++)
        request.shape[axis] = axis < gather->last ? 1 : count * group;
    return request;
}

int64_t gather_rows_in_chunk(const FileGather *gather) {
    const Window *window = &gather->reading.window;
    for (int axis = (int)gather->first; axis <= gather->last; axis++) {
        const int64_t places = gather->reading.source->chunk[axis] / window->step[axis];
        if (places > 1 && window->count[axis] > 1)
            return (places * product(window->count, axis + 1, (int)gather->last + 1) - 1) / gather->group + 1;
    }
    return 1;
}

/* Too little memory is no mistake in the data. */
void report_unreadable(const Node *node, const Readable *source, const char *why) {
    (strstr(why, "memory") ? report_failure : report_mistake)(node->graph->diagnostics, node->where,
                                                              "cannot read %s: %s", source->name, why);
}

bool gather_report_failure(const Node *node, const ReadRequest *failed) {
    report_unreadable(node, ((const FileGather *)node->detail)->reading.source, failed->why);
    return false;
}
