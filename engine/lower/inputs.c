#include "lower/inputs.h"

#include "core/path.h"
#include "input/file.h"
#include "input/locate.h"
#include "input/open.h"
#include "io/file_list.h"
#include "ir/call.h"
#include "lower/angles.h"
#include "lower/arrays.h"
#include "lower/lower.h"
#include "lower/names.h"
#include "lower/series.h"
#include "lower/substitution.h"

#include <assert.h>

/* Those that are not null, so that one input can serve formats with different settings. */
static Bindings given_settings(Lowering *lowering, const Bindings *all) {
    Bindings given = {0};
    FOR_EACH_ADDRESS (const ExprItem *item, *all) {
        const Expr *value = item->value;
        const bool is_name = value->kind == EXPR_NAME && name_lookup(&lowering->root, value->text, &(Resolved){0});
        if (!is_name || lower(lowering, value, item->name).kind != TERM_NULL)
            PUSH(lowering->graph->scratch, given, *item);
    }
    return given;
}

/* An HDF5 file's own datasets stay within reach beside the format's fields. */
static Term read_fields(Lowering *lowering, const Definition *input, gp_file *file) {
    const gp_op *op = &file->format->op;
    const char *label = lowering->graph->label;
    const Bindings settings = given_settings(lowering, &input->input.settings);
    gp_call call = call_bind(lowering->graph, op, lower_bindings(lowering, op, &settings, 0), settings.count, NULL);
    lowering->graph->where = input->where;
    lowering->graph->label = label;
    file = file->container == GP_HDF5_FILE ? file : file_with_settings(file, &call);
    file->format->read(&call, file);
    Term record = {TERM_RECORD,
                   call.output_count,
                   .text = "/",
                   .items = NEW_ARRAY(lowering->terms, Term, call.output_count),
                   .names = NEW_ARRAY(lowering->terms, const char *, call.output_count),
                   .file = file};
    for (int i = 0; i < record.count; i++) {
        record.items[i] = term_of(call.results[i].same_as);
        record.names[i] = op->outputs[i].name;
    }
    return record;
}

/* A plain file as a whole. A group's items come before its members, so its angles are radians, as a format's are. */
static Term read_root(Lowering *lowering, const Definition *input, gp_file *file) {
    Term root = file_entry_term(file, "/");
    const char *path = file_member_path(file, "/", ANGLES_FIELD);
    if (!angles_are_expected(input) || gp_file_entry(file, path) != GP_DATASET || gp_file_text(file, path, NULL))
        return root;
    const char *name = gp_printf(lowering->graph, "%s in %s", path, gp_file_name(file));
    const char *units = gp_file_text(file, path, "units");
    root.count = 1;
    root.names = NEW(lowering->terms, const char *);
    root.items = NEW(lowering->terms, Term);
    root.names[0] = ANGLES_FIELD;
    root.items[0] = term_of(angles_in_radians(lowering, input, name, units, gp_file_dataset(file, path)));
    return root;
}

/* A plain file takes no setting, but for the units of its angles. */
static void refuse_settings(Lowering *lowering, const InputSpec *spec, const gp_file *file, bool is_whole) {
    Graph *graph = lowering->graph;
    const Bindings settings = given_settings(lowering, &spec->settings);
    const char *container = file->hdf5 ? "plain HDF5" : file->npz ? ".npz" : "netCDF";
    FOR_EACH_ADDRESS (const ExprItem *setting, settings) {
        if (is_whole && text_equal(setting->name, ANGLES_SETTING))
            continue;
        if (graph->diagnostics->errors > 0) /* a misspelt key has been reported already */
            graph_escape(graph, BUILD_FAILED);
        graph->where = setting->name_at;
        gp_fail(graph, "an input of %s has no key '%s'", container, setting->name);
    }
}

/* Where a param names the dataset, the user needs to know which param, and what the file offers. */
static void expect_named_dataset(Lowering *lowering, const Definition *input, gp_file *file, const char *path) {
    enum { MOST_LISTED = 40 };
    Graph *graph = lowering->graph;
    const Definition *written = table_get_text(&lowering->model->recipe->names.by_name, input->name);
    const char *rest = written->input.dataset->text;
    const Definition *param = params_find_in_text(lowering->model, written->input.dataset, &rest);
    const char *group = path_directory(graph->scratch, path);
    if (!param || gp_file_entry(file, path) != GP_NOTHING || gp_file_entry(file, group) != GP_GROUP)
        return;
    const char *const *members = file_member_names(file, group, false);
    Text listed = {.arena = graph->scratch};
    for (int i = 0; members[i] && i <= MOST_LISTED; i++)
        text_add(&listed, "%s%s", i ? ", " : "; it has ", i < MOST_LISTED ? members[i] : "...");
    if (group[1] && members[0])
        text_add(&listed, " in %s", group);
    gp_fail(graph, "%s has no dataset %s%s. Set the param '%s'%s%s", gp_file_name(file), path,
            members[0] ? text_string(&listed) : "", param->name, param->param.help ? ": " : "",
            param->param.help ? param->param.help : "");
}

Term lower_input_file(Lowering *lowering, const Definition *input, gp_file *file) {
    Graph *graph = lowering->graph;
    const InputSpec *spec = &input->input;
    const char *directory;
    const char *dataset = params_substitute(lowering, spec->dataset, &directory);
    if (!dataset && file_recognise(file))
        return read_fields(lowering, input, file);
    if (!file_has_names(file) && !file_recognise(file))
        file_refuse_format(file);
    graph->where = dataset ? spec->dataset->where : input->where;
    if (!file_has_names(file))
        gp_fail(graph, "'dataset' applies only to HDF5, netCDF and .npz files, and '%s' has the format %s", file->name,
                file->format->op.name);
    refuse_settings(lowering, spec, file, !dataset);
    if (!dataset)
        return read_root(lowering, input, file);
    const char *path = dataset[0] == '/' ? dataset : file_member_path(file, "/", dataset);
    expect_named_dataset(lowering, input, file, path);
    return file_entry_term(file, path);
}

static Term open_path(Lowering *lowering, const Definition *input, const char *directory, const char *name) {
    Graph *graph = lowering->graph;
    gp_dtype dtype = graph->precision;
    bool converts = lower_dtype(lowering, input->input.dtype, &dtype);
    graph->where = input->input.file->where;
    const char *path = input_locate(lowering->model->inputs, path_join(graph->scratch, directory, name));
    gp_file *file = file_list_is_pattern(path) ? NULL : file_open(lowering->model->inputs, path, path, dtype, converts);
    input_log_note_use(lowering->model->inputs, lowering->point->name, path);
    if (!file || (file->container == GP_FOLDER && !file_recognise(file)))
        return series_open(lowering, input, path, dtype, converts);
    return lower_input_file(lowering, input, file);
}

/* The list of paths that `file` stands for, or NULL. */
static const Term *several_paths(Lowering *lowering, const Doc *file) {
    const char *rest = file->text;
    const Definition *definition = params_find_in_text(lowering->model, file, &rest);
    if (!definition || definition->param.type != PARAM_PATHS)
        return NULL;
    if (file->text[0] != '$' || *rest)
        gp_fail(lowering->graph, "'%s' holds several paths, so it must be the whole of 'file'", definition->name);
    return &lowering->point->params[definition->index].term;
}

/* The list that `dataset` stands for, if all of it is one param of that type; or NULL. */
static const Term *several_datasets(Lowering *lowering, const Doc *dataset) {
    const char *directory;
    if (!params_substitute(lowering, dataset, &directory))
        return NULL;
    const char *rest = dataset->text;
    const Definition *definition = params_find_in_text(lowering->model, dataset, &rest);
    if (!definition || definition->param.type != PARAM_LIST || dataset->text[0] != '$' || *rest)
        return NULL;
    return &lowering->point->params[definition->index].term;
}

/* Each of several datasets is read as if it had an input of its own. */
static Term open_datasets(Lowering *lowering, const Definition *input, const char *directory, const char *name) {
    const Term *several = several_datasets(lowering, input->input.dataset);
    if (!several)
        return open_path(lowering, input, directory, name);
    Term list = {TERM_LIST};
    const char *const *datasets = term_texts(lowering->graph, several, "'dataset'", &list.count);
    list.items = NEW_ARRAY(lowering->terms, Term, list.count);
    for (int i = 0; i < list.count; i++) {
        Doc *dataset = arena_copy(lowering->terms, input->input.dataset, sizeof *dataset);
        Definition *one = arena_copy(lowering->terms, input, sizeof *one);
        dataset->text = datasets[i];
        one->input.dataset = dataset;
        list.items[i] = open_path(lowering, one, directory, name);
    }
    return list;
}

Term lower_input(Lowering *lowering, const Definition *input) {
    assert(input->kind == DEFINES_INPUT);
    const InputSpec *spec = &input->input;
    Term given;
    graph_require(lowering->graph, spec->file || spec->is_array);
    if (arrays_replace(lowering, input, &given))
        return given;
    if (spec->is_array)
        gp_fail(lowering->graph, "input '%s' needs the key 'file', or an array from the program that runs the recipe",
                input->name);
    const char *directory;
    const char *name = params_substitute(lowering, spec->file, &directory);
    if (!name)
        return term_of(NULL);
    const Term *paths = several_paths(lowering, spec->file);
    if (!paths)
        return open_datasets(lowering, input, directory, name);
    Term list = {TERM_LIST, paths->count, .items = NEW_ARRAY(lowering->terms, Term, paths->count)};
    for (int i = 0; i < list.count; i++)
        list.items[i] = open_datasets(lowering, input, directory, paths->items[i].text);
    return list;
}
