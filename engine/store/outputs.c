#include "store/outputs.h"

#include "core/path.h"
#include "ir/call.h"
#include "ir/index.h"
#include "lower/lower.h"
#include "lower/records.h"
#include "lower/substitution.h"
#include "store/checkpoint.h"
#include "store/preview.h"
#include "store/report.h"
#include "store/row_writer.h"

enum { MOST_NUMBERED_FILES = 100000 };

typedef struct {
    Lowering *lowering;
    Outputs *outputs;
    const Output *output;
} OutputLowering;

static const char *const HDF5_EXTENSIONS[] = {".h5", ".hdf5", ".hdf", ".nxs", NULL};

static const char *const OWN_FILES[] = {RESULT_NAME, CHECKPOINT_NAME, REPORT_NAME, PREVIEW_NAME, NULL};

static void check_attributes(gp_call *call) {
    for (int port = 1; gp_op_of(call)->parameters[port].name; port++)
        if (gp_given(call, port) && gp_size(gp_type_of(gp_port(call, port))) > GP_MAX_RANK)
            gp_fail(gp_graph_of(call), "'%s' must be a few numbers, not of shape %s",
                    gp_op_of(call)->parameters[port].name, gp_shape_text(gp_port(call, port)));
}

const gp_op HDF5_OUTPUT = {
    "hdf5", "A plain HDF5 file.",
    .parameters = (const gp_parameter[]){{"value", "any tensor or record"},
                                         {"spacing", "of the voxels in angstroms", .optional = true},
                                         {"origin", "(x, y, z) of the first voxel, in angstroms", .optional = true},
                                         {0}},
    .build = check_attributes};

static bool has_extension(const char *name, const char *const *extensions) {
    while (*extensions && !text_ends_with(name, *extensions))
        extensions++;
    return *extensions;
}

/* By the output's `format`, else by the file's extension. NULL for plain HDF5. */
static const gp_format *choose_writer(const OutputLowering *l, const char *file) {
    Graph *graph = l->lowering->graph;
    const Doc *named = l->output->format;
    if (named ? text_equal(named->text, "hdf5") : has_extension(file, HDF5_EXTENSIONS))
        return NULL;
    VECTOR(const char *) known = {0};
    PUSH(graph->scratch, known, named ? "hdf5" : ".h5");
    for (const gp_format *const *format = graph->catalog->formats; *format; format++) {
        if (!(*format)->write)
            continue;
        if (named ? text_equal(named->text, (*format)->op.name) : has_extension(file, (*format)->extensions))
            return *format;
        PUSH(graph->scratch, known, named ? (*format)->op.name : (*format)->extensions[0]);
    }
    PUSH(graph->scratch, known, NULL);
    graph->where = named ? named->where : l->output->file->where;
    if (named)
        gp_fail(graph, "there is no format '%s'%s", named->text, guess_among(graph->scratch, named->text, known.items));
    gp_fail(graph, "the format of '%s' is not known; end it in one of %s, or give 'format'", file,
            text_join(graph->scratch, known.items, ", "));
}

static bool has_format(const Term *like, const gp_format *format) {
    const gp_format *own = like->file ? gp_file_format(like->file) : NULL;
    return own && text_equal(own->op.name, format->op.name);
}

static const gp_value *field_of(const Term *record, const char *name) {
    for (int i = 0; record->names && i < record->count; i++)
        if (text_equal(record->names[i], name))
            return record->items[i].tensor;
    return NULL;
}

/* A map that was binned needs another spacing, and one that was cropped another origin. Its shape cannot tell which. */
static void refuse_other_grid(const OutputLowering *l, const gp_op *op, const Term *like, const gp_value *value) {
    const gp_value *data = field_of(like, "data");
    if (!data || !field_of(like, "spacing") || op_find_parameter(op, "spacing", &(int){0}) <= 0)
        return;
    FOR_EACH_ADDRESS (const ExprItem *item, l->output->ports)
        if (text_find((const char *const[]){"spacing", "origin", "cell", NULL}, item->name) >= 0)
            return;
    const int axes = MIN(3, MIN(data->type.rank, value->type.rank));
    const int64_t *theirs = data->type.shape + data->type.rank - axes;
    const int64_t *own = value->type.shape + value->type.rank - axes;
    if (axes >= 2 && memcmp(theirs, own, (size_t)axes * sizeof *own) != 0)
        gp_refuse_guess(l->lowering->graph,
                        "this output has shape %s, but is written 'like' a map of shape %s; give its 'spacing' if it "
                        "was resampled, or its 'origin' if it was cropped or padded",
                        gp_shape_text(value), gp_shape_text(data));
}

/* `format` is NULL for plain HDF5. */
static const Node *bind_writer(const OutputLowering *l, const gp_format *format, gp_value *value) {
    Lowering *lowering = l->lowering;
    const gp_op *op = format ? &format->op : &HDF5_OUTPUT;
    const Bindings *ports = &l->output->ports;
    int count = ports->count;
    Argument *arguments = lower_bindings(lowering, op, ports, op_parameter_count(op));
    Term like = l->output->like ? lower(lowering, l->output->like, "like") : term_of(NULL);
    const bool copies_header = format && format->copies_header;
    const bool as_file = !copies_header || has_format(&like, format);
    const bool as_ports = !copies_header || !as_file;
    for (int i = 0; as_ports && like.names && i < like.count; i++) {
        bool wanted = op_find_parameter(op, like.names[i], &(int){0}) > 0;
        FOR_EACH_ADDRESS (const ExprItem *item, *ports)
            wanted &= !text_equal(item->name, like.names[i]);
        if (wanted)
            arguments[count++] = (Argument){like.names[i], like.items[i]};
    }
    if (as_file && op_find_parameter(op, "like", &(int){0}) > 0)
        arguments[count++] = (Argument){"like", like};
    arguments[count++] = (Argument){op->parameters[0].name, term_of(value)};
    lowering->graph->where = l->output->where;
    refuse_other_grid(l, op, &like, value);
    return call_op(lowering->graph, op, arguments, count, NULL);
}

static void add_file(const OutputLowering *l, const char *name, const OutputTensor *tensors, int count) {
    Lowering *lowering = l->lowering;
    OutputFile file = {text_format(lowering->arena, "%s", name), choose_writer(l, name)};
    lowering->graph->where = l->output->file->where;
    if (!path_stays_inside(name) || name[0] == '.' || text_find(OWN_FILES, name) >= 0)
        gp_fail(
            lowering->graph,
            "an output's file must have a name inside the run's directory, not hidden, and other than %s; '%s' has not",
            text_join(lowering->arena, OWN_FILES, ", "), name);
    if (table_get_text(&l->outputs->file_names, name))
        gp_fail(lowering->graph, "another output is also written to '%s'", name);
    table_set_text(&l->outputs->file_names, name, name);
    if (file.format && count != 1)
        gp_fail(lowering->graph, "a record can be written only as HDF5");
    file.call = bind_writer(l, file.format, tensors->value);
    for (int i = 0; i < count; i++)
        PUSH(lowering->arena, file.tensors, tensors[i]);
    PUSH(lowering->arena, l->outputs->files, file);
}

static void add_files(const OutputLowering *l, const char *name, const OutputTensor *tensors, int count) {
    Graph *graph = l->lowering->graph;
    const char *mark = strchr(name, '#');
    if (!mark) {
        add_file(l, name, tensors, count);
        return;
    }
    graph->where = l->output->file->where;
    if (count != 1 || tensors->value->type.rank == 0 || tensors->value->type.shape[0] > MOST_NUMBERED_FILES)
        gp_fail(graph, "'#' numbers the files along the first axis of one tensor, up to %d of them",
                MOST_NUMBERED_FILES);
    const int digits = (int)strspn(mark, "#");
    const OutputTensor *whole = arena_copy(l->lowering->arena, tensors, sizeof *tensors);
    for (int64_t i = 0; i < tensors->value->type.shape[0]; i++) {
        Term index = term_of(gp_integer(graph, i));
        add_file(l, gp_printf(graph, "%.*s%0*lld%s", (int)(mark - name), name, digits, (long long)i + 1, mark + digits),
                 &(OutputTensor){tensors->path, term_index(tensors->value, &index, 1), tensors->compressed}, 1);
        LAST(l->outputs->files).numbered = whole;
    }
}

/* A list of texts, or a vector of numbers. The result ends with NULL. */
static const char *const *texts_of(Lowering *lowering, Term term, const char *what) {
    Graph *graph = lowering->graph;
    int count;
    const double *numbers = term.tensor ? term_reals(graph, &term, what, &count) : NULL;
    const char *const *texts = term.tensor ? NULL : term_texts(graph, &term, what, &count);
    const char **headings = NEW_ARRAY(lowering->arena, const char *, count + 1);
    for (int i = 0; i < count; i++)
        headings[i] = texts ? texts[i] : text_format(lowering->arena, "%.7g", numbers[i]);
    return headings;
}

/* An op cannot make a text, so it gives rows of character codes, padded with 0. */
static const char *const *lower_captions(Lowering *lowering, const Expr *expr) {
    const Term term = lower(lowering, expr, "captions");
    if (!term.tensor || term.tensor->type.rank != 2)
        return texts_of(lowering, term, "'captions'");
    const int64_t *shape = term.tensor->type.shape;
    const int64_t *codes = gp_known(gp_cast(term.tensor, GP_INT64));
    const char **captions = NEW_ARRAY(lowering->arena, const char *, shape[0] + 1);
    for (int64_t row = 0; row < shape[0]; row++) {
        char *text = NEW_ARRAY(lowering->arena, char, shape[1] + 1);
        for (int64_t i = 0; i < shape[1]; i++)
            text[i] = (char)*codes++;
        captions[row] = text;
    }
    return captions;
}

static void choose_look(Lowering *lowering, OutputTensor *tensor) {
    Graph *graph = lowering->graph;
    const Output *output = tensor->output;
    if (output->headings)
        tensor->headings = texts_of(lowering, lower(lowering, output->headings, "headings"), "'headings'");
    if (output->captions)
        tensor->captions = lower_captions(lowering, output->captions);
    if (!output->show)
        return;
    const int show = text_find(SHOW_NAMES, output->show->text);
    graph->where = output->show->where;
    if (show < 0)
        gp_fail(graph, "'show' cannot be '%s'%s", output->show->text,
                guess_among(graph->scratch, output->show->text, SHOW_NAMES));
    tensor->show = (Show)show;
    if (tensor->value->type.rank < show_least_rank(tensor->show))
        gp_fail(graph, "'%s' has shape %s, too few axes to show as %s", tensor->path, gp_shape_text(tensor->value),
                SHOW_NAMES[show]);
}

static void lower_output(void *context) {
    const OutputLowering *l = context;
    Lowering *lowering = l->lowering;
    const Output *output = l->output;
    Outputs *outputs = l->outputs;
    if (!lower_condition(lowering, output->when, "when"))
        return;
    Term lowered = lower(lowering, output->value, output->name);
    Term term = term_expanded(lowering->graph, lowering->graph->scratch, &lowered);
    Leaves leaves = term_leaves(lowering->graph->scratch, &term, '/');
    int first = outputs->tensors.count;
    FOR_EACH_ADDRESS (const Leaf *leaf, leaves) {
        if (leaf->term->kind == TERM_NULL)
            continue;
        OutputTensor tensor = {text_format(lowering->arena, "%s%s", output->name, leaf->path),
                               row_writer_in_batches(gp_settle(term_tensor(lowering->graph, leaf->term, "an output"))),
                               output->compressed && lower_condition(lowering, output->compressed, "compressed"),
                               .output = output};
        choose_look(lowering, &tensor);
        tensor.thumbnails = thumbnails_create(lowering->arena, &tensor.value->type, tensor.show, tensor.headings);
        PUSH(lowering->arena, outputs->tensors, tensor);
        text_add(&outputs->shapes, "  %s: %s\n", tensor.path, type_text(lowering->arena, &tensor.value->type));
    }
    const char *directory;
    const char *file = params_substitute(lowering, output->file, &directory);
    if (!file || outputs->tensors.count == first)
        return;
    add_files(l, file, outputs->tensors.items + first, outputs->tensors.count - first);
    const gp_format *format = strchr(file, '#') ? NULL : LAST(outputs->files).format;
    outputs->tensors.items[first].whole = format && !format->writes_rows;
}

bool outputs_lower(Lowering *lowering, Outputs *outputs) {
    const Recipe *recipe = lowering->model->recipe;
    *outputs = (Outputs){.shapes = {.arena = lowering->arena}, .file_names = {.arena = lowering->arena}};
    lowering_begin_stage(lowering);
    lowering->session->phase = "outputs";
    bool ok = true;
    FOR_EACH_ADDRESS (const Output *output, recipe->outputs) {
        Outcome outcome =
            lowering_try(lowering, output->where, lower_output, &(OutputLowering){lowering, outputs, output});
        if (outcome == BUILD_UNKNOWN)
            text_add(&outputs->shapes, "  %s: ?\n", output->name);
        ok &= outcome != BUILD_FAILED;
    }
    return ok;
}

/* Together, so that what they share is computed once. What can be streamed waits until it is written. */
bool outputs_compute(RunDirectory *run_dir, const Outputs *outputs) {
    const OutputTensor *tensors = outputs->tensors.items;
    Values values = {0};
    for (int i = 0; i < outputs->tensors.count; i++)
        if (tensors[i].whole || !row_writer_streams(run_dir->session, tensors[i].value))
            PUSH(run_dir->arena, values, tensors[i].value);
    bool ok = session_compute(run_dir->session, values.items, values.count);
    for (int i = 0; ok && session_is_dry(run_dir->session) && i < outputs->tensors.count; i++) {
        Arena *rehearsal = arena_create(run_dir->arena); /* counts its memory */
        ok = !row_writer_streams(run_dir->session, tensors[i].value) ||
             row_writer_open(rehearsal, run_dir, tensors[i].value, &(RowDestinations){0});
        arena_destroy(rehearsal);
    }
    return ok;
}

const char *const *outputs_file_names(RunDirectory *run_dir, const Outputs *outputs) {
    const int count = outputs->files.count;
    const char **names = NEW_ARRAY(run_dir->arena, const char *, count + 3);
    for (int i = 0; i < count; i++)
        names[i] = outputs->files.items[i].name;
    names[count] = REPORT_NAME;
    names[count + 1] = run_dir->has_preview ? PREVIEW_NAME : NULL;
    return names;
}
