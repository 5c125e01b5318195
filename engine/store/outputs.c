#include "store/outputs.h"

#include "core/path.h"
#include "store/checkpoint.h"
#include "store/report.h"
#include "store/row_writer.h"

enum { MOST_NUMBERED_FILES = 100000, DEEPEST_RECORD = 64 };

typedef struct {
    Run *run;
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
    Graph *graph = l->run->graph;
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

/* `format` is NULL for plain HDF5. */
static const Node *bind_writer(const OutputLowering *l, const gp_format *format, gp_value *value) {
    Run *run = l->run;
    const gp_op *op = format ? &format->op : &HDF5_OUTPUT;
    const Bindings *ports = &l->output->ports;
    int count = ports->count;
    Argument *arguments = lower_bindings(run, op, ports, op_parameter_count(op));
    Term like = l->output->like ? lower(run, l->output->like, "like") : term_of(NULL);
    const bool copies_header = format && format->copies_header;
    const bool as_file = !copies_header || has_format(&like, format);
    const bool as_ports = !copies_header || !as_file;
    for (int i = 0; as_ports && like.names && i < like.count; i++) {
        bool wanted = op_find_parameter(op, like.names[i], &(int){0}) > 0;
        for (int k = 0; k < ports->count; k++)
            wanted &= !text_equal(ports->items[k].name, like.names[i]);
        if (wanted)
            arguments[count++] = (Argument){like.names[i], like.items[i]};
    }
    if (as_file && op_find_parameter(op, "like", &(int){0}) > 0)
        arguments[count++] = (Argument){"like", like};
    arguments[count++] = (Argument){op->parameters[0].name, term_of(value)};
    run->graph->where = l->output->where;
    return call_op(run->graph, op, arguments, count, NULL);
}

static void add_file(const OutputLowering *l, const char *name, const OutputTensor *tensors, int count) {
    Run *run = l->run;
    OutputFile file = {text_format(run->arena, "%s", name), choose_writer(l, name)};
    run->graph->where = l->output->file->where;
    if (!path_stays_inside(name) || name[0] == '.' || text_find(OWN_FILES, name) >= 0)
        gp_fail(
            run->graph,
            "an output's file must have a name inside the run's directory, not hidden, and other than %s; '%s' has not",
            text_join(run->arena, OWN_FILES, ", "), name);
    if (table_get_text(&l->outputs->file_names, name))
        gp_fail(run->graph, "another output is also written to '%s'", name);
    table_set_text(&l->outputs->file_names, name, name);
    if (file.format && count != 1)
        gp_fail(run->graph, "a record can be written only as HDF5");
    file.call = bind_writer(l, file.format, tensors->value);
    for (int i = 0; i < count; i++)
        PUSH(run->arena, file.tensors, tensors[i]);
    PUSH(run->arena, l->outputs->files, file);
}

static void add_files(const OutputLowering *l, const char *name, const OutputTensor *tensors, int count) {
    Graph *graph = l->run->graph;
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
    const OutputTensor *whole = arena_copy(l->run->arena, tensors, sizeof *tensors);
    for (int64_t i = 0; i < tensors->value->type.shape[0]; i++) {
        Term index = term_of(gp_integer(graph, i));
        add_file(l, gp_printf(graph, "%.*s%0*lld%s", (int)(mark - name), name, digits, (long long)i + 1, mark + digits),
                 &(OutputTensor){tensors->path, term_index(tensors->value, &index, 1), tensors->compressed}, 1);
        LAST(l->outputs->files).numbered = whole;
    }
}

/* A list of texts, or a vector of numbers. The result ends with NULL. */
static const char *const *lower_headings(Run *run, const Expr *expr) {
    Graph *graph = run->graph;
    const Term term = lower(run, expr, "headings");
    int count;
    const double *numbers = term.tensor ? term_reals(graph, &term, "'headings'", &count) : NULL;
    const char *const *texts = term.tensor ? NULL : term_texts(graph, &term, "'headings'", &count);
    const char **headings = NEW_ARRAY(run->arena, const char *, count + 1);
    for (int i = 0; i < count; i++)
        headings[i] = texts ? texts[i] : text_format(run->arena, "%.7g", numbers[i]);
    return headings;
}

/* An op cannot make a text, so it gives rows of character codes, padded with 0. */
static const char *const *lower_captions(Run *run, const Expr *expr) {
    const Term term = lower(run, expr, "captions");
    if (!term.tensor || term.tensor->type.rank != 2)
        return lower_headings(run, expr);
    const int64_t *shape = term.tensor->type.shape;
    const int64_t *codes = gp_known(gp_cast(term.tensor, GP_INT64));
    const char **captions = NEW_ARRAY(run->arena, const char *, shape[0] + 1);
    for (int64_t row = 0; row < shape[0]; row++) {
        char *text = NEW_ARRAY(run->arena, char, shape[1] + 1);
        for (int64_t i = 0; i < shape[1]; i++)
            text[i] = (char)*codes++;
        captions[row] = text;
    }
    return captions;
}

static void choose_look(Run *run, OutputTensor *tensor) {
    Graph *graph = run->graph;
    const Output *output = tensor->output;
    if (output->headings)
        tensor->headings = lower_headings(run, output->headings);
    if (output->captions)
        tensor->captions = lower_captions(run, output->captions);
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
    Run *run = l->run;
    const Output *output = l->output;
    Outputs *outputs = l->outputs;
    if (!lower_condition(run, output->when))
        return;
    Term lowered = lower(run, output->value, output->name), term = term_expanded(run, run->graph->scratch, &lowered);
    Leaves leaves = term_leaves(run->graph->scratch, &term, '/');
    int first = outputs->tensors.count;
    for (int i = 0; i < leaves.count; i++) {
        if (leaves.items[i].term->kind == TERM_NULL)
            continue;
        OutputTensor tensor = {text_format(run->arena, "%s%s", output->name, leaves.items[i].path),
                               gp_settle(term_tensor(run->graph, leaves.items[i].term, "an output")),
                               output->compressed && lower_condition(run, output->compressed), .output = output};
        choose_look(run, &tensor);
        tensor.thumbnails = thumbnails_create(run->arena, &tensor.value->type, tensor.show, tensor.headings);
        PUSH(run->arena, outputs->tensors, tensor);
        text_add(&outputs->shapes, "  %s: %s\n", tensor.path, type_text(run->arena, &tensor.value->type));
    }
    const char *directory, *file = params_substitute(run, output->file, &directory);
    if (!file || outputs->tensors.count == first)
        return;
    add_files(l, file, outputs->tensors.items + first, outputs->tensors.count - first);
    const gp_format *format = strchr(file, '#') ? NULL : LAST(outputs->files).format;
    outputs->tensors.items[first].whole = format && !format->writes_rows;
}

bool outputs_lower(Run *run, Outputs *outputs) {
    const Recipe *recipe = run->job->recipe;
    *outputs = (Outputs){.shapes = {.arena = run->arena}, .file_names = {.arena = run->arena}};
    run_begin_stage(run);
    run->session->phase = "outputs";
    bool ok = true;
    for (int i = 0; i < recipe->outputs.count; i++) {
        const Output *output = &recipe->outputs.items[i];
        Outcome outcome = run_try(run, output->where, lower_output, &(OutputLowering){run, outputs, output});
        if (outcome == BUILD_UNKNOWN)
            text_add(&outputs->shapes, "  %s: ?\n", output->name);
        ok &= outcome != BUILD_FAILED;
    }
    return ok;
}

/* Together, so that what they share is computed once. What can be spooled waits until it is written. */
bool outputs_compute(Run *run, const Outputs *outputs) {
    const OutputTensor *tensors = outputs->tensors.items;
    Values values = {0};
    for (int i = 0; i < outputs->tensors.count; i++)
        if (tensors[i].whole || !row_writer_streams(run->session, tensors[i].value))
            PUSH(run->arena, values, tensors[i].value);
    bool ok = session_compute(run->session, values.items, values.count);
    for (int i = 0; ok && run_is_dry(run) && i < outputs->tensors.count; i++) {
        Arena *rehearsal = arena_create(run->arena); /* counts its memory */
        ok = !row_writer_streams(run->session, tensors[i].value) ||
             row_writer_open(rehearsal, run, tensors[i].value, &(RowDestinations){0});
        arena_destroy(rehearsal);
    }
    return ok;
}

const char *const *outputs_file_names(Run *run, const Outputs *outputs) {
    const int count = outputs->files.count;
    const char **names = NEW_ARRAY(run->arena, const char *, count + 3);
    for (int i = 0; i < count; i++)
        names[i] = outputs->files.items[i].name;
    names[count] = REPORT_NAME, names[count + 1] = run->has_preview ? PREVIEW_NAME : NULL;
    return names;
}

Scalars outputs_scalars(Run *run, const Outputs *outputs) {
    Scalars scalars = {0};
    for (int i = 0; i < outputs->tensors.count; i++) {
        const OutputTensor *tensor = &outputs->tensors.items[i];
        const void *data;
        if (gp_size(&tensor->value->type) == 1 && session_fetch(run->session, tensor->value, &data) == BUILT)
            PUSH(run->arena, scalars,
                 (NamedScalar){tensor->path, element_text(run->arena, tensor->value->type.dtype, data, 0)});
    }
    return scalars;
}

static void add_scalars(Scalars *scalars, Arena *arena, const Hdf5File *result, const char *group, int depth) {
    for (const char *const *path = hdf5_members(result, arena, group); *path && depth < DEEPEST_RECORD; path++) {
        const char *why;
        const Readable *dataset =
            hdf5_entry(result, *path) == GP_DATASET ? hdf5_dataset(result, *path, GP_FLOAT64, NULL, 0, &why) : NULL;
        gp_type type;
        const void *data =
            dataset && gp_size(&dataset->type) == 1 ? hdf5_read_whole(result, arena, *path, &type) : NULL;
        if (data)
            PUSH(arena, *scalars, (NamedScalar){*path + strlen("/outputs/"), element_text(arena, type.dtype, data, 0)});
        if (!dataset)
            add_scalars(scalars, arena, result, *path, depth + 1);
    }
}

Scalars result_scalars(Arena *arena, const Hdf5File *result) {
    Scalars scalars = {0};
    add_scalars(&scalars, arena, result, "/outputs", 0);
    return scalars;
}

const char *outputs_full_name(Run *run, const char *name) {
    return run->point->name ? text_format(run->arena, "%s/%s", run->point->name, name) : name;
}

/* A sweep prints its table instead. */
void outputs_print(Run *run, Scalars scalars) {
    const gp_listener *listener = run->graph->diagnostics->listener;
    Text text = {.arena = run->arena};
    for (int i = 0; i < scalars.count; i++) {
        const char *name = outputs_full_name(run, scalars.items[i].name);
        text_add(&text, "%s: %s\n", name, scalars.items[i].text);
        if (listener->scalar)
            listener->scalar(listener->context, name, scalars.items[i].text);
    }
    if (!listener->scalar && (run->job->request->command != GP_SWEEP || run->job->request->point))
        report_output(run->graph->diagnostics, text_string(&text));
}
