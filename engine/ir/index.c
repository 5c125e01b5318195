#include "ir/index.h"

#include "core/type.h"
#include "ir/layout.h"

#include <inttypes.h>

typedef struct {
    gp_value *x;
    int axis; /* the next of x */
    gp_type view;
    AxisMap map[GP_MAX_RANK];
    int tensor_count;
    gp_value *tensors[GP_MAX_RANK];
    int tensor_axes[GP_MAX_RANK]; /* in the view */
} Indexer;

static void add_axis(Indexer *ix, int64_t length) {
    if (ix->view.rank == GP_MAX_RANK)
        gp_fail(gp_owner(ix->x), "indexing makes a tensor beyond the limit of rank %d", GP_MAX_RANK);
    ix->view.shape[ix->view.rank++] = length;
}

static void keep_axis(Indexer *ix, int64_t start, int64_t step, int64_t count) {
    ix->map[ix->axis++] = (AxisMap){ix->view.rank, start, step};
    add_axis(ix, count);
}

static int64_t slice_bound(Graph *graph, const Term *bound, int64_t length, bool backwards, int64_t otherwise) {
    if (bound->kind == TERM_NULL)
        return otherwise;
    int64_t place = term_integer(graph, bound, "a slice's bound");
    place += place < 0 ? length : 0;
    return place < 0 ? -backwards : place >= length ? length - backwards : place;
}

static void add_slice(Indexer *ix, const Term *slice) {
    Graph *graph = gp_owner(ix->x);
    int64_t length = ix->x->type.shape[ix->axis];
    int64_t step = slice->items[2].kind == TERM_NULL ? 1 : term_integer(graph, &slice->items[2], "a slice's step");
    if (step == 0)
        gp_fail(graph, "a slice's step cannot be 0");
    int64_t start = slice_bound(graph, &slice->items[0], length, step < 0, step < 0 ? length - 1 : 0);
    int64_t stop = slice_bound(graph, &slice->items[1], length, step < 0, step < 0 ? -1 : length);
    int64_t count = step > 0       ? (stop > start ? (stop - start - 1) / step + 1 : 0)
                    : stop < start ? (stop - start + 1) / step + 1
                                   : 0;
    keep_axis(ix, count ? start : 0, count > 1 ? step : 1, count);
}

static void add_integer(Indexer *ix, gp_value *index) {
    int64_t length = ix->x->type.shape[ix->axis];
    int64_t place = element_as_integer(index->type.dtype, gp_known(index), 0);
    if (place < -length || place >= length)
        gp_fail(gp_owner(index), "index %" PRId64 " is out of range for axis %d of shape %s", place, ix->axis,
                gp_shape_text(ix->x));
    ix->map[ix->axis++] = (AxisMap){-1, place < 0 ? place + length : place, 0};
}

static void add_tensor(Indexer *ix, gp_value *index) {
    ix->tensors[ix->tensor_count] = index;
    ix->tensor_axes[ix->tensor_count++] = ix->view.rank;
    keep_axis(ix, 0, 1, ix->x->type.shape[ix->axis]);
}

/* A mask stands for the indices of its true elements on each of its axes. */
static void add_mask(Indexer *ix, gp_value *mask) {
    Graph *graph = gp_owner(mask);
    gp_type covered = type_make(GP_INT64, mask->type.rank, ix->x->type.shape + ix->axis);
    if (mask->type.rank == 0 || !type_same_shape(&covered, &mask->type))
        gp_fail(graph, "a mask of shape %s does not fit shape %s at axis %d", gp_shape_text(mask), gp_shape_text(ix->x),
                ix->axis);
    gp_value *flat = gp_reshape(mask, 1, &(int64_t){gp_size(&covered)});
    for (int axis = 0; axis < covered.rank; axis++)
        add_tensor(ix, GP_APPLY(graph, gp_find_op(graph, "compress"), flat, gp_positions(graph, &covered, axis)));
}

/* The indexed axes are merged into one, where they are if they are neighbours, and in front otherwise. */
static gp_value *gather(Indexer *ix, gp_value *view, bool adjacent) {
    Graph *graph = gp_owner(view);
    int place = adjacent ? ix->tensor_axes[0] : 0;
    int order[GP_MAX_RANK] = {0};
    for (int axis = 0, tensor = 0, other = 0; axis < view->type.rank; axis++) {
        bool indexed = tensor < ix->tensor_count && ix->tensor_axes[tensor] == axis;
        order[indexed ? place + tensor : other < place ? other : other + ix->tensor_count] = axis;
        tensor += indexed;
        other += !indexed;
    }
    view = gp_transpose(view, order);

    gp_type merged = type_make(view->type.dtype, place + 1, view->type.shape);
    gp_value *flat = ix->tensor_count > 1 ? gp_checked_index(ix->tensors[0], merged.shape[place]) : ix->tensors[0];
    for (int i = 1; i < ix->tensor_count; i++) {
        int64_t length = view->type.shape[place + i];
        flat = gp_add(gp_with_integer(GP_MULTIPLY, flat, length), gp_checked_index(ix->tensors[i], length));
        merged.shape[place] *= length;
    }
    for (int axis = place + ix->tensor_count; axis < view->type.rank; axis++)
        merged.shape[merged.rank++] = view->type.shape[axis];
    return GP_APPLY(graph, gp_find_op(graph, "take"), gp_reshape(view, merged.rank, merged.shape), flat,
                    gp_integer(graph, place));
}

/* Turns lists into tensors, and returns how many axes of x an ellipsis stands for. */
static int prepare(gp_value *x, Term *indices, int count) {
    Graph *graph = gp_owner(x);
    int used = 0;
    int ellipses = 0;
    for (Term *index = indices; index < indices + count; index++) {
        ellipses += index->kind == TERM_ELLIPSIS;
        used += index->kind == TERM_SLICE;
        if (index->kind == TERM_NULL || index->kind == TERM_ELLIPSIS || index->kind == TERM_SLICE)
            continue;
        *index = term_of(term_tensor(graph, index, "an index"));
        const gp_type *type = &index->tensor->type;
        if (gp_is_inexact(type->dtype))
            gp_fail(graph, "an index must be an integer, not %s; use // or astype(..., 'int64')",
                    DTYPE_NAMES[type->dtype]);
        used += type->dtype == GP_BOOL ? type->rank : 1;
    }
    if (ellipses > 1)
        gp_fail(graph, "'...' may appear only once among the indices");
    if (used > x->type.rank)
        gp_fail(graph, "%d indices are too many for shape %s", used, gp_shape_text(x));
    return x->type.rank - used;
}

gp_value *term_index(gp_value *x, const Term *indices, int count) {
    Term *own = arena_copy(gp_owner(x)->scratch, indices, (size_t)count * sizeof *own);
    int spare = prepare(x, own, count);
    int first = -1;
    int last = -1;
    int picks = 0;
    Indexer ix = {.x = x};
    for (int i = 0; i < count; i++) {
        gp_value *tensor = own[i].tensor;
        if (tensor) {
            first = first < 0 ? i : first;
            last = i;
            picks++;
        }
        if (own[i].kind == TERM_NULL)
            add_axis(&ix, 1);
        else if (own[i].kind == TERM_SLICE)
            add_slice(&ix, &own[i]);
        else if (tensor && tensor->type.dtype == GP_BOOL)
            add_mask(&ix, tensor);
        else if (tensor && tensor->type.rank == 0 && tensor->actual->on_host)
            add_integer(&ix, tensor);
        else if (tensor)
            add_tensor(&ix, tensor);
        for (; own[i].kind == TERM_ELLIPSIS && spare > 0; spare--)
            keep_axis(&ix, 0, 1, x->type.shape[ix.axis]);
    }
    while (ix.axis < x->type.rank)
        keep_axis(&ix, 0, 1, x->type.shape[ix.axis]);
    gp_value *view = graph_view(x, ix.view.rank, ix.view.shape, ix.map);
    return ix.tensor_count ? gather(&ix, view, last - first + 1 == picks) : view;
}
