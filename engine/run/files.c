/* Inputs: opening their files, choosing a reader by content, and what readers see of a file. */
#include "core/hash.h"
#include "core/path.h"
#include "io/hdf5_file.h"
#include "run/run.h"

/* One for each file and dtype. */
struct gp_file {
    Graph *graph;
    const Hdf5File *hdf5;
    gp_dtype dtype;
    bool converts;  /* everything to `dtype`, not only floats */
    Table datasets; /* so that asking twice gives the same node */
    const gp_format *format;
    bool recognised;
};

const char *gp_file_name(const gp_file *file) {
    return file->hdf5->name;
}

gp_entry gp_file_entry(gp_file *file, const char *path) {
    return hdf5_entry(file->hdf5, path);
}

int gp_file_rank(gp_file *file, const char *path) {
    return hdf5_rank(file->hdf5, path);
}

const char *const *gp_file_members(gp_file *file, const char *group) {
    return hdf5_members(file->hdf5, file->graph->scratch, group);
}

const char *gp_file_text(gp_file *file, const char *path, const char *attribute) {
    return hdf5_text(file->hdf5, file->graph->scratch, path, attribute);
}

/* Names the first part of the path that is not there. */
_Noreturn static void refuse_path(gp_file *file, const char *path) {
    Arena *scratch = file->graph->scratch;
    const char *missing = path;
    while (strrchr(missing, '/') > missing && gp_file_entry(file, path_directory(scratch, missing)) != GP_GROUP)
        missing = path_directory(scratch, missing);
    if (gp_file_entry(file, missing) == GP_BROKEN_LINK)
        gp_fail(file->graph, "%s in %s links to %s, which is missing", missing, gp_file_name(file),
                hdf5_link_target(file->hdf5, missing));
    if (gp_file_entry(file, missing) == GP_GROUP)
        gp_fail(file->graph, "%s in %s is a group, not a dataset", missing, gp_file_name(file));
    const char **near = (const char **)gp_file_members(file, path_directory(scratch, missing));
    for (int i = 0; near[i]; i++)
        near[i] = i < 40 ? near[i] : NULL;
    gp_fail(file->graph, "%s has no dataset %s%s", gp_file_name(file), path, guess_among(scratch, missing, near));
}

static const Readable *open_dataset(gp_file *file, const char *path, gp_dtype precision, const int64_t *frames,
                                    int64_t count) {
    const char *key = gp_printf(file->graph, "%d %d %llx %s", precision, frames != NULL,
                                (unsigned long long)hash_bytes(0, frames, (size_t)count * sizeof *frames), path),
               *why;
    const Readable *dataset = table_get_text(&file->datasets, key);
    if (dataset)
        return dataset;
    if (gp_file_entry(file, path) != GP_DATASET)
        refuse_path(file, path);
    if (!(dataset = hdf5_dataset(file->hdf5, path, precision, frames, count, &why)))
        gp_fail(file->graph, "cannot read %s in %s: %s", path, gp_file_name(file), why);
    table_set_text(&file->datasets, key, dataset);
    return dataset;
}

gp_value *gp_file_frames(gp_file *file, const char *path, const int64_t *frames, int64_t count) {
    /* Floats that are to become integers are read whole, so that large ones stay exact. */
    gp_dtype precision = gp_is_inexact(file->dtype) ? gp_real_dtype(file->dtype) : GP_FLOAT64;
    gp_value *stored = graph_read(file->graph, open_dataset(file, path, precision, frames, count));
    if (file->converts && gp_is_complex(stored->type.dtype) && !gp_is_complex(file->dtype))
        gp_fail(file->graph, "%s in %s is complex, and cannot be read as %s", path, gp_file_name(file),
                DTYPE_NAMES[file->dtype]);
    return file->converts ? gp_cast(stored, file->dtype) : stored;
}

gp_value *gp_file_dataset(gp_file *file, const char *path) {
    return gp_file_frames(file, path, NULL, 0);
}

gp_value *gp_file_numbers(gp_file *file, const char *path) {
    Graph *graph = file->graph;
    const Readable *dataset = open_dataset(file, path, GP_FLOAT64, NULL, 0);
    gp_type type = dataset->type;
    if (gp_size(&type) > 1 << 24 || gp_is_complex(type.dtype))
        gp_fail(graph, "%s should be a short list of real numbers, not %s", dataset->name,
                type_text(graph->scratch, &type));
    void *stored = gp_allocate(graph, (size_t)type_bytes(&type));
    const char *why =
        gp_size(&type)
            ? dataset->read(dataset, &((const Reading *)graph_read(graph, dataset)->node->detail)->window, stored)
            : NULL;
    if (why)
        gp_fail(graph, "cannot read %s: %s", dataset->name, why);
    double *numbers = NEW_ARRAY(graph->scratch, double, gp_size(&type));
    for (int64_t i = 0; i < gp_size(&type); i++)
        numbers[i] = element_as_real(type.dtype, stored, i);
    type.dtype = GP_FLOAT64;
    return gp_literal(graph, &type, numbers);
}

static const char *member_path(gp_file *file, const char *group, const char *name) {
    return gp_printf(file->graph, "%s%s%s", group, text_ends_with(group, "/") ? "" : "/", name);
}

static Term entry_term(gp_file *file, const char *path) {
    if (gp_file_entry(file, path) == GP_GROUP)
        return (Term){TERM_GROUP, .text = graph_intern_text(file->graph, path), .file = file};
    return term_of(gp_file_dataset(file, path));
}

bool file_has_member(gp_file *file, const char *group, const char *name) {
    return gp_file_entry(file, member_path(file, group, name)) != GP_NOTHING;
}

Term file_member(gp_file *file, const char *group, const char *name) {
    return entry_term(file, member_path(file, group, name));
}

const char *const *file_member_names(gp_file *file, const char *group, bool without_texts) {
    VECTOR(const char *) names = {0};
    for (const char *const *path = gp_file_members(file, group); *path; path++)
        if (!without_texts || !gp_file_text(file, *path, NULL))
            PUSH(file->graph->scratch, names, strrchr(*path, '/') + 1);
    PUSH(file->graph->scratch, names, NULL);
    return names.items;
}

static gp_file *open_file(Run *run, const char *path, const Definition *input) {
    Job *job = run->job;
    gp_file wanted = {job->graph, .dtype = job->graph->precision, .datasets = {.arena = job->arena}};
    wanted.converts = lower_dtype(run, input->input.dtype, &wanted.dtype);
    job->graph->where = input->input.file->where;
    const char *key = gp_printf(job->graph, "%d %d %s", wanted.converts, wanted.dtype, path), *why;
    gp_file *file = table_get_text(&job->files, key);
    if (file)
        return file;
    if (!(wanted.hdf5 = hdf5_open(job->arena, path, &why)))
        gp_fail(job->graph, "cannot open '%s': %s", path, why);
    table_set_text(&job->files, key, file = arena_copy(job->arena, &wanted, sizeof wanted));
    return file;
}

static const gp_format *format_of(gp_file *file) {
    for (const gp_format *const *format = file->graph->catalog->formats; !file->recognised && *format && !file->format;
         format++)
        if ((*format)->read && (*format)->recognise(file->graph, file))
            file->format = *format;
    file->recognised = true;
    return file->format;
}

/* The file's own datasets stay within reach beside the format's fields. */
static Term read_fields(Run *run, const Definition *input, gp_file *file) {
    const gp_op *op = &file->format->op;
    const Bindings *settings = &input->input.settings;
    gp_call call = call_bind(run->graph, op, lower_bindings(run, op, settings, 0), settings->count, NULL);
    run->graph->where = input->where;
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

Term input_open(Run *run, const Definition *input) {
    Graph *graph = run->graph;
    const InputSpec *spec = &input->input;
    if (!spec->file)
        graph_escape(graph, BUILD_FAILED);
    const char *directory, *name = params_substitute(run, spec->file, &directory);
    if (!name)
        return term_of(NULL);
    gp_file *file = open_file(run, path_join(graph->scratch, directory, name), input);
    const char *dataset = params_substitute(run, spec->dataset, &directory);
    if (!dataset && format_of(file))
        return read_fields(run, input, file);
    graph->where = dataset ? spec->dataset->where : input->where;
    if (spec->settings.count > 0) {
        if (graph->diagnostics->errors > 0) /* a misspelt key has been reported already */
            graph_escape(graph, BUILD_FAILED);
        graph->where = spec->settings.items[0].name_at;
        gp_fail(graph, "an input of plain HDF5 has no key '%s'", spec->settings.items[0].name);
    }
    return entry_term(file, !dataset ? "/" : dataset[0] == '/' ? dataset : member_path(file, "/", dataset));
}
