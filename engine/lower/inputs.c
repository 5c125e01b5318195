/* Inputs: opening their files, and choosing a reader by content. */
#include "core/path.h"
#include "input/file.h"
#include "input/input_log.h"
#include "io/file_list.h"
#include "lower/lower.h"

#include <errno.h>
#include <sys/stat.h>

static void note_linked_file(void *context, const char *name) {
    const gp_file *file = context;
    input_files_note(file->job, file->root, name);
}

static const char *open_hdf5(gp_file *file) {
    const char *why = NULL;
    Hdf5File *hdf5 = hdf5_open(file->job->arena, file->name, &why);
    if (hdf5) {
        hdf5->note = note_linked_file;
        hdf5->context = file;
    }
    file->container = GP_HDF5_FILE;
    file->hdf5 = hdf5;
    return why;
}

static const char *open_plain(gp_file *file) {
    Arena *arena = file->job->arena;
    const char *why = plain_open(arena, file->name, &file->plain);
    file->container = GP_PLAIN_FILE;
    if (why)
        return why;
    file->recognised = netcdf_recognise(&file->plain);
    if (file->recognised)
        file->netcdf = netcdf_open(arena, file->name, &file->plain, &why);
    else
        file->npz = npz_open(arena, &file->plain, &why);
    return why;
}

static gp_file *new_file(Job *job, const char *root, const char *name, gp_dtype dtype, bool converts) {
    const gp_file file = {job,
                          job->graph,
                          text_format(job->arena, "%s", name),
                          text_format(job->arena, "%s", root),
                          .dtype = dtype,
                          .converts = converts,
                          .datasets = {.arena = job->arena}};
    return arena_copy(job->arena, &file, sizeof file);
}

gp_file *open_file(Job *job, const char *root, const char *path, gp_dtype dtype, bool converts) {
    const char *key = gp_printf(job->graph, "%d %d %s\n%s", converts, dtype, root, path);
    gp_file *file = table_get_text(&job->files, key);
    if (file)
        return file;
    file = new_file(job, root, path, dtype, converts);
    struct stat status;
    const char *why = NULL;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        file->container = GP_FOLDER;
    } else {
        input_files_note(job, root, path); /* first, so that no change between the two is missed */
        why = hdf5_recognise(path) ? open_hdf5(file) : open_plain(file);
    }
    if (why)
        gp_fail(job->graph, "cannot open '%s': %s%s", path, why,
                text_equal(why, strerror(EMFILE)) ? "; raise the limit with ulimit -n" : "");
    table_set_text(&job->files, key, file);
    return file;
}

gp_file *gp_file_within(gp_file *folder, const char *path) {
    const char *whole = path_join(folder->graph->scratch, folder->name, path);
    if (!path_stays_inside(path) || !path_is_file(whole))
        return NULL;
    return open_file(folder->job, folder->root, whole, folder->dtype, folder->converts);
}

static const gp_format *format_of(gp_file *file) {
    for (const gp_format *const *format = file->graph->catalog->formats; !file->recognised && *format && !file->format;
         format++)
        if ((*format)->read && (*format)->container == file->container && (*format)->recognise(file->graph, file))
            file->format = *format;
    file->recognised = true;
    return file->format;
}

_Noreturn static void refuse_format(gp_file *file) {
    Graph *graph = file->graph;
    VECTOR(const char *) known = {0};
    for (const gp_format *const *format = graph->catalog->formats; *format; format++)
        if ((*format)->read && (*format)->container == file->container)
            PUSH(graph->scratch, known, (*format)->op.name);
    PUSH(graph->scratch, known, NULL);
    if (file->plain.size >= 4 && memcmp(file->plain.bytes, "\x89HDF", 4) == 0)
        gp_fail(graph, "cannot open '%s': it is a gzipped HDF5 file; unpack it first", file->name);
    gp_fail(graph, "cannot open '%s': it is not an HDF5 or NeXus file, and has none of these formats: %s", file->name,
            text_join(graph->scratch, known.items, ", "));
}

/* It is a file of its own to the reader of .npy files. */
gp_value *read_npz_member(gp_file *archive, const char *path) {
    Graph *graph = archive->graph;
    gp_file *member = table_get_text(&archive->datasets, path);
    if (!member) {
        member = new_file(archive->job, archive->root, gp_printf(graph, "%s in %s", path, archive->name),
                          archive->dtype, archive->converts);
        member->container = GP_PLAIN_FILE;
        const char *why = npz_unpack(archive->npz, path, &member->plain);
        if (why || !format_of(member))
            gp_fail(graph, "cannot read %s: %s", member->name, why ? why : "it is not a .npy file");
        table_set_text(&archive->datasets, path, member);
    }
    gp_call call = call_bind(graph, &member->format->op, NULL, 0, NULL);
    member->format->read(&call, member);
    if (call.output_count == 0 || !call.results[0].same_as)
        gp_fail(graph, "cannot read %s: it is not a .npy file", member->name);
    return call.results[0].same_as;
}

/* What a reader keeps depends on its settings, so each choice of them has a handle of its own. */
static gp_file *with_settings(gp_file *file, const gp_call *call) {
    Job *job = file->job;
    const char *key = gp_printf(job->graph, "%p %p", (void *)file, (const void *)call->bound);
    gp_file *own = table_get_text(&job->files, key);
    if (!own) {
        own = arena_copy(job->arena, file, sizeof *file);
        own->datasets = (Table){.arena = job->arena};
        table_set_text(&job->files, key, own);
    }
    return own;
}

/* Those that are not null, so that one input can serve formats with different settings. */
static Bindings given_settings(Run *run, const Bindings *all) {
    Bindings given = {0};
    for (int i = 0; i < all->count; i++) {
        const Expr *value = all->items[i].value;
        const bool is_name = value->kind == EXPR_NAME && name_lookup(&run->root, value->text, &(Resolved){0});
        if (!is_name || lower(run, value, all->items[i].name).kind != TERM_NULL)
            PUSH(run->graph->scratch, given, all->items[i]);
    }
    return given;
}

/* An HDF5 file's own datasets stay within reach beside the format's fields. */
static Term read_fields(Run *run, const Definition *input, gp_file *file) {
    const gp_op *op = &file->format->op;
    const char *label = run->graph->label;
    const Bindings settings = given_settings(run, &input->input.settings);
    gp_call call = call_bind(run->graph, op, lower_bindings(run, op, &settings, 0), settings.count, NULL);
    run->graph->where = input->where;
    run->graph->label = label;
    file = file->container == GP_HDF5_FILE ? file : with_settings(file, &call);
    file->format->read(&call, file);
    Term record = {TERM_RECORD,
                   call.output_count,
                   .text = "/",
                   .items = NEW_ARRAY(run->terms, Term, call.output_count),
                   .names = NEW_ARRAY(run->terms, const char *, call.output_count),
                   .file = file};
    for (int i = 0; i < record.count; i++)
        record.items[i] = term_of(call.results[i].same_as), record.names[i] = op->outputs[i].name;
    return record;
}

Term read_input(Run *run, const Definition *input, gp_file *file) {
    Graph *graph = run->graph;
    const InputSpec *spec = &input->input;
    const char *directory, *dataset = params_substitute(run, spec->dataset, &directory);
    if (!dataset && format_of(file))
        return read_fields(run, input, file);
    if (!file_has_names(file) && !format_of(file))
        refuse_format(file);
    graph->where = dataset ? spec->dataset->where : input->where;
    if (!file_has_names(file))
        gp_fail(graph, "'dataset' applies only to HDF5, netCDF and .npz files, and '%s' has the format %s", file->name,
                file->format->op.name);
    const Bindings settings = given_settings(run, &spec->settings);
    if (settings.count > 0) {
        if (graph->diagnostics->errors > 0) /* a misspelt key has been reported already */
            graph_escape(graph, BUILD_FAILED);
        graph->where = settings.items[0].name_at;
        gp_fail(graph, "an input of %s has no key '%s'",
                file->hdf5  ? "plain HDF5"
                : file->npz ? ".npz"
                            : "netCDF",
                settings.items[0].name);
    }
    return entry_term(file, !dataset ? "/" : dataset[0] == '/' ? dataset : member_path(file, "/", dataset));
}

static Term open_path(Run *run, const Definition *input, const char *directory, const char *name) {
    Graph *graph = run->graph;
    gp_dtype dtype = graph->precision;
    bool converts = lower_dtype(run, input->input.dtype, &dtype);
    graph->where = input->input.file->where;
    const char *path = rerun_locate(run->job, path_join(graph->scratch, directory, name));
    gp_file *file = file_list_is_pattern(path) ? NULL : open_file(run->job, path, path, dtype, converts);
    input_files_note_use(run, path);
    if (!file || (file->container == GP_FOLDER && !format_of(file)))
        return series_open(run, input, path, dtype, converts);
    return read_input(run, input, file);
}

/* The list of paths that `file` stands for, or NULL. */
static const Term *several_paths(Run *run, const Doc *file) {
    const char *rest = file->text;
    const Definition *definition = params_find_in_text(run->job, file, &rest);
    if (!definition || definition->param.type != PARAM_PATHS)
        return NULL;
    if (file->text[0] != '$' || *rest)
        gp_fail(run->graph, "'%s' holds several paths, so it must be the whole of 'file'", definition->name);
    return &run->point->params[definition->index].term;
}

Term input_open(Run *run, const Definition *input) {
    const InputSpec *spec = &input->input;
    Term given;
    if (!spec->file)
        graph_escape(run->graph, BUILD_FAILED);
    if (arrays_replace(run, input, &given))
        return given;
    const char *directory, *name = params_substitute(run, spec->file, &directory);
    if (!name)
        return term_of(NULL);
    const Term *paths = several_paths(run, spec->file);
    if (!paths)
        return open_path(run, input, directory, name);
    Term list = {TERM_LIST, paths->count, .items = NEW_ARRAY(run->terms, Term, paths->count)};
    for (int i = 0; i < list.count; i++)
        list.items[i] = open_path(run, input, directory, paths->items[i].text);
    return list;
}
