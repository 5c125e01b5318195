#include "store/contents.h"

#include "core/path.h"
#include "ir/call.h"
#include "store/histories.h"
#include "store/nexus.h"
#include "store/profile.h"
#include "store/row_writer.h"

static const char NOT_COMPUTED[] = "its values could not be computed";

typedef struct {
    RunDirectory *run_dir;
    Hdf5Writer *result;
    const char *result_file;
    bool writes;  /* other ranks only go through the same computations */
    Table stored; /* the paths of the tensors that the result has */
} Contents;

/* A tensor's way to a file of its own: an HDF5 file, or a format's. */
typedef struct {
    Hdf5Writer *writer;
    const OutputFile *file;
    const char *path, *why;
    RunDirectory *run_dir;
    RowWriter *row_writer;
    const void *value; /* on the host, in the writer's dtype, if it is not to be computed */
} Destination;

static const void *streamed_row(void *row_writer, int64_t row) {
    return row_writer_row(row_writer, row);
}

static void call_writer(void *context) {
    Destination *d = context;
    gp_call call = call_of_node(d->file->call);
    const void **data = NEW_ARRAY(d->run_dir->graph->scratch, const void *, call.input_count);
    data[0] = d->value;
    for (int i = d->row_writer || d->value ? 1 : 0; i < call.input_count; i++)
        if (session_fetch(d->run_dir->session, call.inputs[i], &data[i]) != BUILT)
            return;
    call.data = (void *const *)data;
    call.row_of = d->row_writer ? streamed_row : NULL;
    call.rows = d->row_writer;
    d->why = d->path ? d->file->format->write(&call, d->path) : NULL;
}

static const char *write_format(Destination *d) {
    d->why = NOT_COMPUTED;
    lowering_try(d->run_dir->solver->lowering, NOWHERE, call_writer, d);
    return d->why;
}

static void note_fingerprint(Contents *c, const OutputTensor *tensor, const char *fingerprint) {
    hdf5_write_text(c->result, text_format(c->run_dir->arena, "/provenance/output_hashes/%s", tensor->path),
                    fingerprint);
    table_set_text(&c->stored, tensor->path, tensor);
}

static const char *path_in(RunDirectory *run_dir, const char *group, const OutputTensor *tensor) {
    return text_format(run_dir->arena, "%s/%s", group, tensor->path);
}

static const char *write_whole(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    const gp_type *type = &tensor->value->type;
    const void *data;
    if (session_fetch(c->run_dir->session, tensor->value, &data) != BUILT)
        return NOT_COMPUTED;
    if (d->writer)
        hdf5_write(d->writer, path_in(c->run_dir, "", tensor), type, data);
    if (to_result) {
        thumbnails_feed(tensor->thumbnails, 0, gp_size(type), data);
        hdf5_write(c->result, path_in(c->run_dir, "/outputs", tensor), type, data);
        note_fingerprint(c, tensor, fingerprint_bytes(c->run_dir->arena, data, type_bytes(type)));
    }
    return d->file ? write_format(d) : NULL;
}

static RowDestinations row_destinations(Contents *c, Arena *arena, const OutputTensor *tensor, bool to_result) {
    RowDestinations files = {tensor->path,
                             path_in(c->run_dir, "/outputs", tensor),
                             {.result_file = c->result_file},
                             to_result ? tensor->thumbnails : NULL};
    if (to_result && c->writes)
        files.stored.result = hdf5_begin_rows(arena, c->result, files.path, &tensor->value->type, tensor->compressed);
    return files;
}

/* `writing` is the row writer's arena. Returns `why`, or why the rest of the rows failed. */
static const char *finish_rows(Contents *c, RowWriter *row_writer, Arena *writing, const OutputTensor *in_result,
                               const char *why) {
    const char *fingerprint = why ? NULL : row_writer_finish(row_writer);
    fingerprint = fingerprint ? text_format(c->run_dir->arena, "%s", fingerprint) : NULL;
    arena_destroy(writing); /* ends its threads, which share the library */
    if (fingerprint && in_result)
        note_fingerprint(c, in_result, fingerprint);
    return why || fingerprint ? why : NOT_COMPUTED;
}

static const char *write_in_rows(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    RunDirectory *run_dir = c->run_dir;
    const gp_type *type = &tensor->value->type;
    Arena *arena = arena_create(run_dir->arena);
    Arena *writing = arena_create(arena);
    RowDestinations files = row_destinations(c, arena, tensor, to_result);
    files.stored.own_file = d->path;
    if (d->writer && c->writes)
        files.stored.own = hdf5_begin_rows(arena, d->writer, path_in(run_dir, "", tensor), type, tensor->compressed);
    RowWriter *row_writer = row_writer_open(writing, run_dir, tensor->value, &files);
    /* A writer that needs the whole, or another dtype, has a value of its own. */
    const bool shared =
        d->file && d->file->format->writes_rows && d->file->call->inputs[0]->actual == tensor->value->actual;
    d->row_writer = shared ? row_writer : NULL;
    const char *why = !row_writer ? NOT_COMPUTED : d->file ? write_format(d) : NULL;
    why = finish_rows(c, row_writer, writing, to_result ? tensor : NULL, why);
    arena_destroy(arena);
    return why;
}

static const char *write_tensor(Contents *c, const OutputTensor *tensor, bool to_result, Destination *d) {
    const bool in_rows = row_writer_streams(c->run_dir->session, tensor->value) ||
                         (tensor->compressed && hdf5_suits_rows(&tensor->value->type));
    return (in_rows ? write_in_rows : write_whole)(c, tensor, to_result, d);
}

static const char *write_attributes(RunDirectory *run_dir, Hdf5Writer *writer, const OutputFile *file) {
    const gp_call call = call_of_node(file->call);
    for (int port = 1; HDF5_OUTPUT.parameters[port].name; port++) {
        gp_value *value = gp_port(&call, port);
        const void *data;
        if (value && session_fetch(run_dir->session, value, &data) != BUILT)
            return NOT_COMPUTED;
        double numbers[GP_MAX_RANK];
        for (int64_t i = 0; value && i < gp_size(&value->type); i++)
            numbers[i] = element_as_real(value->type.dtype, data, i);
        for (int i = 0; value && i < file->tensors.count; i++)
            hdf5_number_attribute(writer, path_in(run_dir, "", &file->tensors.items[i]),
                                  HDF5_OUTPUT.parameters[port].name, numbers, gp_size(&value->type));
    }
    return NULL;
}

static const char *finish_hdf5(RunDirectory *run_dir, Hdf5Writer *writer, const OutputFile *file, const char *why) {
    why = why ? why : write_attributes(run_dir, writer, file);
    const char *unwritten = hdf5_finish(writer);
    return unwritten ? unwritten : why;
}

static const char *write_file(Contents *c, const OutputFile *file, const char *path) {
    Destination d = {file->format ? NULL : hdf5_create(c->run_dir->arena, path), file->format ? file : NULL, path,
                     .run_dir = c->run_dir};
    const char *why = NULL;
    for (const OutputTensor *tensor = file->tensors.items; !why && tensor < file->tensors.items + file->tensors.count;
         tensor++)
        why = write_tensor(c, tensor, !file->numbered, &d);
    return d.writer ? finish_hdf5(c->run_dir, d.writer, file, why) : why;
}

/* ---- Numbered files of an output that is computed as it is written ---- */

static bool is_streamed(const Contents *c, const OutputFile *file) {
    if (!file->numbered || !row_writer_streams(c->run_dir->session, file->numbered->value))
        return false;
    const gp_dtype own = file->numbered->value->type.dtype;
    const gp_dtype wanted = file->call->inputs[0]->type.dtype;
    return own == wanted || (!gp_is_complex(own) && (wanted == GP_FLOAT32 || wanted == GP_FLOAT64));
}

/* HDF5 is locked, as the row writer's threads use it too. */
static const char *write_row_as_hdf5(RunDirectory *run_dir, const OutputFile *file, const char *path, const void *row) {
    const OutputTensor *tensor = file->tensors.items;
    const gp_type *type = &tensor->value->type;
    Arena *arena = arena_create(run_dir->arena);
    hdf5_lock();
    Hdf5Writer *writer = hdf5_create(arena, path);
    const char *name = path_in(run_dir, "", tensor);
    Hdf5Rows *rows =
        tensor->compressed && hdf5_suits_rows(type) ? hdf5_begin_rows(arena, writer, name, type, true) : NULL;
    if (!rows)
        hdf5_write(writer, name, type, row);
    hdf5_unlock();
    if (rows)
        hdf5_append(rows, row, type->shape[0]);
    hdf5_lock();
    const char *why = finish_hdf5(run_dir, writer, file, NULL);
    why = why ? text_format(run_dir->arena, "%s", why) : NULL;
    arena_destroy(arena);
    hdf5_unlock();
    return why;
}

static const char *write_row_in_format(RunDirectory *run_dir, const OutputFile *file, const char *path,
                                       const void *row) {
    const gp_dtype dtype = file->numbered->value->type.dtype;
    const gp_type *wanted = &file->call->inputs[0]->type;
    Arena *arena = arena_create(run_dir->arena);
    void *converted = wanted->dtype == dtype ? NULL : arena_alloc(arena, (size_t)type_bytes(wanted));
    for (int64_t i = 0; converted && i < gp_size(wanted); i++)
        element_store_real(wanted->dtype, converted, i, element_as_real(dtype, row, i));
    const char *why =
        write_format(&(Destination){.file = file, path, .run_dir = run_dir, .value = converted ? converted : row});
    arena_destroy(arena);
    return why;
}

/* Of the ports beside the value, which are the same for each file. The row writer has the device from here on. */
static bool fetch_ports(RunDirectory *run_dir, const OutputFile *file) {
    const void *data;
    for (int i = 1; i < file->call->input_count; i++)
        if (session_fetch(run_dir->session, file->call->inputs[i], &data) != BUILT)
            return false;
    return true;
}

/* Writes all the files of one output, from `*index` on, and leaves that at the last, or at the one that failed. */
static const char *write_numbered(Contents *c, const Outputs *outputs, const char *const *paths, int *index) {
    const int first = *index;
    const OutputTensor *tensor = outputs->files.items[first].numbered;
    if (!fetch_ports(c->run_dir, &outputs->files.items[first]))
        return NOT_COMPUTED;
    Arena *arena = arena_create(c->run_dir->arena);
    Arena *writing = arena_create(arena);
    const RowDestinations files = row_destinations(c, arena, tensor, true);
    RowWriter *row_writer = row_writer_open(writing, c->run_dir, tensor->value, &files);
    const char *why = row_writer ? NULL : NOT_COMPUTED;
    for (int i = 0; !why && i < tensor->value->type.shape[0]; i++) {
        *index = first + i;
        const OutputFile *file = &outputs->files.items[*index];
        const void *row = row_writer_row(row_writer, i);
        if (!row)
            why = NOT_COMPUTED;
        else if (c->writes)
            why = (file->format ? write_row_in_format : write_row_as_hdf5)(c->run_dir, file, paths[*index], row);
        if (c->writes)
            path_start_writeback(paths[*index]);
    }
    why = finish_rows(c, row_writer, writing, tensor, why);
    arena_destroy(arena);
    return why;
}

/* ---- The result ---- */

void contents_write_record(RunDirectory *run_dir, Arena *arena, Hdf5Writer *writer) {
    histories_write(run_dir->solver, arena, writer);
    const Provenance provenance = run_directory_provenance(run_dir, arena);
    provenance_write(&provenance, arena, writer);
    hdf5_write(writer, "/provenance/ranks", &(gp_type){GP_INT32}, &run_dir->rank_count);
}

static void write_files_and_memory(RunDirectory *run_dir, Hdf5Writer *writer, const Outputs *outputs) {
    hdf5_write(writer, "/provenance/peak_memory", &(gp_type){GP_INT64}, &run_dir->session->device->peak_bytes);
    const char *const *names = outputs_file_names(run_dir, outputs);
    hdf5_write_texts(writer, RESULT_FILE_LIST, names, outputs->files.count + 1 + run_dir->has_preview);
}

static const char *complete_result(Contents *c, const Outputs *outputs) {
    RunDirectory *run_dir = c->run_dir;
    const char *why = NULL;
    for (int i = 0; !why && i < outputs->tensors.count; i++)
        if (!table_get_text(&c->stored, outputs->tensors.items[i].path))
            why = write_tensor(c, &outputs->tensors.items[i], true, &(Destination){0});
    if (why || !c->writes)
        return why;
    contents_write_record(run_dir, run_dir->arena, c->result);
    write_files_and_memory(run_dir, c->result, outputs);
    nexus_describe(run_dir, c->result, outputs);
    if (run_dir->command->job->profile)
        profile_write(run_dir, c->result);
    return why;
}

const char *contents_write(RunDirectory *run_dir, const Outputs *outputs, const char *const *paths, const char *result,
                           int *failed) {
    const int files = outputs->files.count;
    Contents c = {run_dir, hdf5_create(run_dir->arena, result), result, result != NULL, {.arena = run_dir->arena}};
    hdf5_attribute(c.result, "/", "creator", "gradpipe");
    hdf5_label_integer(c.result, "format_version", RESULT_FORMAT_VERSION);
    hdf5_write_group(c.result, "/outputs");
    const char *why = NULL;
    for (int i = 0; !why && i <= files; *failed = i++)
        why = i == files                                  ? complete_result(&c, outputs)
              : is_streamed(&c, &outputs->files.items[i]) ? write_numbered(&c, outputs, paths, &i)
                                                          : write_file(&c, &outputs->files.items[i], paths[i]);
    const char *unwritten = hdf5_finish(c.result);
    *failed = unwritten ? files : *failed;
    return unwritten ? unwritten : why;
}

bool contents_follow(RunDirectory *run_dir, const Outputs *outputs) {
    return !contents_write(run_dir, outputs, NEW_ARRAY(run_dir->arena, const char *, outputs->files.count), NULL,
                           &(int){0});
}
