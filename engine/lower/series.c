#include "lower/series.h"

#include "input/file.h"
#include "input/open.h"
#include "io/file_order.h"
#include "io/stacked_array.h"
#include "ir/layout.h"
#include "ir/leaves.h"
#include "lower/inputs.h"
#include "lower/lower.h"

static const char STACKED_FIELD[] = "data";

/* How a reader made its data from what the file stores. */
typedef struct {
    const Readable *stored;
    const Node *view; /* that reorders the axes, or NULL */
    gp_value *data;
} SeriesMember;

/* Of a record's fields; -1 if it has none such. */
static int stacked_field(const Term *term) {
    for (int i = 0; term->kind == TERM_RECORD && i < term->count; i++)
        if (text_equal(term->names[i], STACKED_FIELD) && term->items[i].tensor)
            return i;
    return -1;
}

static SeriesMember member_of(Graph *graph, const char *name, const Term *term) {
    if (term->kind == TERM_GROUP)
        gp_fail(graph, "'%s' holds several arrays; say with 'dataset' which of them to stack", name);
    const int field = stacked_field(term);
    SeriesMember member = {.data = field >= 0 ? term->items[field].tensor : term->tensor};
    const Node *node = member.data ? member.data->actual->node : NULL;
    while (node && (node->kind == NODE_CAST || (node->kind == NODE_VIEW && !member.view))) {
        if (node->kind == NODE_VIEW)
            member.view = node;
        node = node->inputs[0]->actual->node;
    }
    if (node && node->kind == NODE_READ)
        member.stored = ((const FileWindow *)node->detail)->source;
    if (!member.stored || !type_same_shape(&member.stored->type, &node->outputs->type) ||
        member.stored->type.rank == GP_MAX_RANK)
        gp_fail(graph, "'%s' holds no array that can be stacked with those of other files", name);
    return member;
}

static void check_alike(Graph *graph, const SeriesMember *first, const SeriesMember *other) {
    const gp_type *expected = &first->data->type;
    const gp_type *found = &other->data->type;
    if (!type_same_shape(expected, found))
        gp_fail(graph, "'%s' has shape %s, but '%s' has %s; files that are read together must have one shape",
                other->stored->name, gp_shape_text(other->data), first->stored->name, gp_shape_text(first->data));
    const bool same_order =
        first->view && other->view ? first->view->detail == other->view->detail : first->view == other->view;
    if (!same_order || first->stored->type.dtype != other->stored->type.dtype)
        gp_fail(graph, "'%s' stores its numbers in another type or order than '%s'", other->stored->name,
                first->stored->name);
}

/* The first member's reordering of its axes, for all of them. */
static gp_value *reordered(gp_value *stack, const Node *view) {
    const AxisMap *own = view->detail;
    const gp_type *type = &view->outputs->type;
    AxisMap map[GP_MAX_RANK] = {{0, 0, 1}};
    int64_t shape[GP_MAX_RANK + 1] = {stack->type.shape[0]};
    for (int axis = 1; axis < stack->type.rank; axis++) {
        map[axis] = own[axis - 1];
        map[axis].axis += map[axis].axis >= 0;
    }
    memcpy(shape + 1, type->shape, (size_t)type->rank * sizeof *shape);
    return graph_view(stack, type->rank + 1, shape, map);
}

/* TIFF and MRC files give a single image as [1, Y, X], and many of them are [N, Y, X]. */
static gp_value *stack_members(InputLog *inputs, const char *path, const SeriesMember *first, bool are_images,
                               const Readable *const *stored, int count) {
    const char *name = text_format(inputs->arena, "%s", path);
    gp_value *stack =
        graph_read(inputs->graph, stacked_array(inputs->arena, name, stored, count, are_images && !first->view));
    const int64_t *shape = first->data->type.shape;
    if (first->view)
        stack = reordered(stack, first->view);
    if (first->view && are_images)
        stack = gp_reshape(stack, 3, (int64_t[]){count, shape[1], shape[2]});
    return gp_cast(stack, first->data->type.dtype);
}

/* The other fields are the first file's. Using one in which the files differ is an error. */
static void merge_fields(Graph *graph, const char *path, Term *series, const Term *first, const Term *other,
                         const char *name) {
    if (other->kind != first->kind || (first->kind == TERM_RECORD && other->file->format != first->file->format))
        gp_fail(graph, "'%s' has another format than the files before it", name);
    for (int i = 0; first->kind == TERM_RECORD && i < first->count; i++) {
        gp_value *field = first->items[i].tensor;
        if (field && field != other->items[i].tensor && field == series->items[i].tensor)
            series->items[i].tensor = gp_notice(
                field, gp_integer(graph, 1), GP_ERROR,
                gp_printf(graph, "the files of '%s' differ in their %s, from '%s' on", path, first->names[i], name));
    }
}

/* Its file has the first one's format and header, but no datasets of its own to offer. */
static Term *lasting_copy(InputLog *inputs, const char *path, const Term *first) {
    Term *series = arena_copy(inputs->arena, first, sizeof *first);
    if (first->kind != TERM_RECORD)
        return series;
    series->items = arena_copy(inputs->arena, first->items, (size_t)first->count * sizeof(Term));
    series->names = arena_copy(inputs->arena, first->names, (size_t)first->count * sizeof(char *));
    series->file = arena_copy(inputs->arena, first->file, sizeof(gp_file));
    series->file->name = text_format(inputs->arena, "%s", path);
    series->file->hdf5 = NULL;
    return series;
}

static const FileList *list_files(InputLog *inputs, const char *path) {
    const char *key = gp_printf(inputs->graph, "list %s", path);
    FileList *files = table_get_text(&inputs->opened, key);
    if (files)
        return files;
    files = NEW(inputs->arena, FileList);
    const char *why = file_list_read(inputs->arena, path, files);
    if (why)
        gp_fail(inputs->graph, "cannot open '%s': %s", path, why);
    input_log_note_list(inputs, path, files->items, files->count);
    table_set_text(&inputs->opened, key, files);
    return files;
}

static const Term *read_series(Lowering *lowering, const Definition *input, const FileList *files, const gp_file *head,
                               const Term *first) {
    InputLog *inputs = lowering->model->inputs;
    Graph *graph = lowering->graph;
    const SeriesMember exemplar = member_of(graph, head->name, first);
    const Readable **stored = NEW_ARRAY(inputs->arena, const Readable *, files->count);
    Term *series = lasting_copy(inputs, head->root, first);
    for (int i = 0; i < files->count; i++) {
        gp_file *file = file_open(inputs, head->root, files->items[i], head->dtype, head->converts);
        const Term term = lower_input_file(lowering, input, file);
        graph->where = input->input.file->where;
        merge_fields(graph, head->root, series, first, &term, file->name);
        const SeriesMember member = member_of(graph, file->name, &term);
        check_alike(graph, &exemplar, &member);
        stored[i] = member.stored;
    }
    const int field = stacked_field(first);
    const bool are_images = exemplar.data->type.rank == 3 && exemplar.data->type.shape[0] == 1;
    *(field < 0 ? series : &series->items[field]) =
        term_of(stack_members(inputs, head->root, &exemplar, are_images, stored, files->count));
    return series;
}

/* A lost file moves every later one to another index, and so to another angle, position or time. */
static void refuse_gap(Lowering *lowering, const Definition *input, const FileList *files) {
    Graph *graph = lowering->graph;
    const int after = file_list_after_gap(graph->scratch, files);
    const bool is_allowed = after == 0 || (input->input.gaps && lower_condition(lowering, input->input.gaps, "gaps"));
    graph->where = input->input.file->where;
    if (!is_allowed)
        gp_fail(graph,
                "the numbers of the files skip from '%s' to '%s', so the later ones would be out of place; "
                "restore what is missing, or if nothing is, renumber the files or give the input 'gaps: true'",
                files->items[after - 1], files->items[after]);
}

Term series_open(Lowering *lowering, const Definition *input, const char *path, gp_dtype dtype, bool converts) {
    InputLog *inputs = lowering->model->inputs;
    Graph *graph = lowering->graph;
    const FileList *files = list_files(inputs, path);
    refuse_gap(lowering, input, files);
    gp_note(graph, "'%s' is %d files, from '%s' to '%s'", path, files->count, files->items[0], LAST(*files));
    gp_file *head = file_open(inputs, path, files->items[0], dtype, converts);
    const Term first = lower_input_file(lowering, input, head);
    /* The first file's data stand for the input's dtype, dataset and settings. */
    const char *key =
        gp_printf(graph, "series %p %p", (const void *)input, (void *)member_of(graph, head->name, &first).data);
    if (!table_get_text(&inputs->opened, key))
        table_set_text(&inputs->opened, key, read_series(lowering, input, files, head, &first));
    return *(const Term *)table_get_text(&inputs->opened, key);
}
