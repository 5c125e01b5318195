/* What goes into result.h5 and the outputs' own files. A spooled tensor goes to both at once. */
#include "io/fingerprint.h"
#include "run/checkpoint.h"
#include "run/outputs.h"
#include "run/spool.h"

static const char NOT_COMPUTED[] = "its values could not be computed";

typedef struct {
    Run *run;
    Hdf5Writer *result;
    bool writes;  /* other ranks only go through the same computations */
    Table stored; /* the paths of the tensors that the result has */
} Contents;

/* A tensor's way to a file of its own: an HDF5 file, or a format's. */
typedef struct {
    Hdf5Writer *writer;
    const OutputFile *file;
    const char *path, *why;
    Run *run;
    Spool *spool;
} Destination;

static const void *spooled_row(void *spool, int64_t row) {
    return spool_row(spool, row);
}

static void call_writer(void *context) {
    Destination *d = context;
    gp_call call = call_of_node(d->file->call);
    const void **data = NEW_ARRAY(d->run->graph->scratch, const void *, call.input_count);
    for (int i = d->spool ? 1 : 0; i < call.input_count; i++)
        if (session_fetch(d->run->session, call.inputs[i], &data[i]) != BUILT)
            return;
    call.data = (void *const *)data;
    call.row_of = d->spool ? spooled_row : NULL, call.rows = d->spool;
    d->why = d->path ? d->file->format->write(&call, d->path) : NULL;
}

static const char *write_format(Destination *d) {
    d->why = NOT_COMPUTED;
    run_try(d->run, NOWHERE, call_writer, d);
    return d->why;
}

static void note_fingerprint(Contents *c, const OutputTensor *tensor, const char *fingerprint) {
    hdf5_write_text(c->result, text_format(c->run->arena, "/provenance/output_hashes/%s", tensor->path), fingerprint);
    table_set_text(&c->stored, tensor->path, tensor);
}

static const char *path_in(Run *run, const char *group, const OutputTensor *tensor) {
    return text_format(run->arena, "%s/%s", group, tensor->path);
}

static const char *write_whole(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    const gp_type *type = &tensor->value->type;
    const void *data;
    if (session_fetch(c->run->session, tensor->value, &data) != BUILT)
        return NOT_COMPUTED;
    if (d->writer)
        hdf5_write(d->writer, path_in(c->run, "", tensor), type, data);
    if (to_result) {
        portrait_feed(tensor->portrait, 0, gp_size(type), data);
        hdf5_write(c->result, path_in(c->run, "/outputs", tensor), type, data);
        note_fingerprint(c, tensor, fingerprint_bytes(c->run->arena, data, type_bytes(type)));
    }
    return d->file ? write_format(d) : NULL;
}

static const char *write_in_rows(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    Run *run = c->run;
    const gp_type *type = &tensor->value->type;
    Arena *arena = arena_create(run->arena), *spooling = arena_create(arena);
    SpoolFiles files = {tensor->path, path_in(run, "/outputs", tensor),
                        .portrait = to_result ? tensor->portrait : NULL};
    if (d->writer && c->writes)
        files.own = hdf5_begin_rows(arena, d->writer, path_in(run, "", tensor), type, tensor->compressed);
    if (to_result && c->writes)
        files.result = hdf5_begin_rows(arena, c->result, files.path, type, tensor->compressed);
    Spool *spool = spool_open(spooling, run, tensor->value, &files);
    /* A writer that needs the whole, or another dtype, has a value of its own. */
    const bool shared =
        d->file && d->file->format->writes_rows && d->file->call->inputs[0]->actual == tensor->value->actual;
    d->spool = shared ? spool : NULL;
    const char *why = !spool ? NOT_COMPUTED : d->file ? write_format(d) : NULL;
    const char *fingerprint = why ? NULL : spool_finish(spool);
    fingerprint = fingerprint ? text_format(arena, "%s", fingerprint) : NULL;
    arena_destroy(spooling); /* ends its reader, which shares the library */
    if (fingerprint && to_result)
        note_fingerprint(c, tensor, fingerprint);
    arena_destroy(arena);
    return why || fingerprint ? why : NOT_COMPUTED;
}

static const char *write_tensor(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    const bool in_rows =
        spool_suits(c->run->session, tensor->value) || (tensor->compressed && hdf5_suits_rows(&tensor->value->type));
    return (in_rows ? write_in_rows : write_whole)(c, tensor, to_result, d);
}

static const char *write_file(Contents *c, const OutputFile *file, const char *path) {
    Destination d = {file->format ? NULL : hdf5_create(c->run->arena, path), file->format ? file : NULL, path,
                     .run = c->run};
    const char *why = NULL;
    for (const OutputTensor *tensor = file->tensors.items; !why && tensor < file->tensors.items + file->tensors.count;
         tensor++)
        why = write_tensor(c, tensor, !file->numbered, &d);
    const char *unwritten = d.writer ? hdf5_finish(d.writer) : NULL;
    return unwritten ? unwritten : why;
}

static void write_history(Arena *arena, Hdf5Writer *writer, const History *history) {
    gp_type column = {GP_INT64, 1, {history->steps.count}};
    hdf5_write(writer, text_format(arena, "/history/%s/step", history->stage), &column, history->steps.items);
    column.dtype = GP_FLOAT64;
    for (int i = 0; i < history->series.count; i++)
        hdf5_write(writer, text_format(arena, "/history/%s/%s", history->stage, history->series.items[i].name), &column,
                   history->series.items[i].values.items);
    hdf5_write(writer, text_format(arena, "/provenance/evaluations/%s", history->stage), &(gp_type){GP_INT64},
               &history->evaluations);
}

void contents_write_record(Run *run, Arena *arena, Hdf5Writer *writer) {
    hdf5_write_group(writer, "/history");
    for (int i = 0; i < run->histories.count; i++)
        write_history(arena, writer, run->histories.items[i]);
    Provenance provenance = provenance_gather(arena, run->job, run->variant, run->session->device);
    provenance_inherit(&provenance, arena, &run->checkpoints->earlier);
    provenance_write(&provenance, arena, writer);
    hdf5_write(writer, "/provenance/ranks", &(gp_type){GP_INT32}, &run->ranks->count);
}

static void write_files_and_memory(Run *run, Hdf5Writer *writer, const Outputs *outputs) {
    hdf5_write(writer, "/provenance/peak_memory", &(gp_type){GP_INT64}, &run->session->device->peak_bytes);
    const char *const *names = outputs_file_names(run, outputs);
    hdf5_write_texts(writer, RESULT_FILE_LIST, names, outputs->files.count + 1 + run->has_preview);
}

static const char *complete_result(Contents *c, const Outputs *outputs) {
    Run *run = c->run;
    const char *why = NULL;
    for (int i = 0; !why && i < outputs->tensors.count; i++)
        if (!table_get_text(&c->stored, outputs->tensors.items[i].path))
            why = write_tensor(c, &outputs->tensors.items[i], true, &(Destination){0});
    if (why || !c->writes)
        return why;
    contents_write_record(run, run->arena, c->result);
    write_files_and_memory(run, c->result, outputs);
    nexus_describe(run, c->result, outputs);
    if (run->job->request->profile)
        profile_write(run, c->result);
    return why;
}

const char *contents_write(Run *run, const Outputs *outputs, const char *const *paths, const char *result,
                           int *failed) {
    const int files = outputs->files.count;
    Contents c = {run, hdf5_create(run->arena, result), result != NULL, {.arena = run->arena}};
    hdf5_attribute(c.result, "/", "creator", "gradpipe");
    hdf5_label_integer(c.result, "format_version", RESULT_FORMAT_VERSION);
    hdf5_write_group(c.result, "/outputs");
    const char *why = NULL;
    for (int i = 0; !why && i <= files; *failed = i++)
        why = i < files ? write_file(&c, &outputs->files.items[i], paths[i]) : complete_result(&c, outputs);
    const char *unwritten = hdf5_finish(c.result);
    *failed = unwritten ? files : *failed;
    return unwritten ? unwritten : why;
}

bool contents_follow(Run *run, const Outputs *outputs) {
    return !contents_write(run, outputs, NEW_ARRAY(run->arena, const char *, outputs->files.count), NULL, &(int){0});
}
