/* The run's directory. A result lists the files that were written with it, so that --force can remove just those. */
#include "core/path.h"
#include "io/fingerprint.h"
#include "io/hdf5_file.h"
#include "run/outputs.h"
#include "run/provenance.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const char FILE_LIST[] = "/provenance/files";

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

/* The files of the run that is there; NULL if its result is not one of ours. */
static const char *const *earlier_files(Arena *arena, const char *result) {
    Arena *handles = arena_create(arena);
    const char *why;
    const Hdf5File *file = hdf5_open(handles, result, &why);
    const char *creator = file ? hdf5_text(file, handles, "/", "creator") : NULL;
    const char *const *files =
        creator && text_equal(creator, "gradpipe") ? hdf5_texts(file, arena, FILE_LIST, NULL) : NULL;
    arena_destroy(handles);
    return files;
}

bool directory_check(Run *run, const char *directory, const Outputs *outputs) {
    Diagnostics *diagnostics = run->graph->diagnostics;
    const char *result = path_join(run->arena, directory, RESULT_NAME),
               *const *earlier = earlier_files(run->arena, result), *foreign = NULL;
    if (path_is_file(directory)) {
        report_mistake(diagnostics, NOWHERE, "'%s' is a file, so it cannot be the run's directory", directory);
        return false;
    }
    if (earlier && !run->job->request->force) {
        report_mistake(diagnostics, NOWHERE,
                       "'%s' already holds a run; choose another directory with -o, or replace it with --force",
                       directory);
        return false;
    }
    for (int i = 0; i < outputs->files.count; i++) {
        const char *name = outputs->files.items[i].name, *path = path_join(run->arena, directory, name);
        if (exists(path) && (!earlier || text_find(earlier, name) < 0))
            foreign = path;
    }
    if (!earlier && exists(result))
        foreign = result;
    if (foreign)
        report_mistake(
            diagnostics, NOWHERE,
            "'%s' is in the way, and is not part of an earlier run; move it, or choose another directory with -o",
            foreign);
    return !foreign;
}

static const char NOT_COMPUTED[] = "its values could not be computed";

static const char *write_tensors(Run *run, Hdf5Writer *writer, const char *group, const OutputTensor *tensors,
                                 int count) {
    for (int i = 0; i < count; i++) {
        const void *data;
        if (session_fetch(run->session, tensors[i].value, &data) != BUILT)
            return NOT_COMPUTED;
        hdf5_write(writer, text_format(run->arena, "%s/%s", group, tensors[i].path), &tensors[i].value->type, data);
        if (group[0])
            hdf5_write_text(writer, text_format(run->arena, "/provenance/output_hashes/%s", tensors[i].path),
                            fingerprint_bytes(run->arena, data, type_bytes(&tensors[i].value->type)));
    }
    return NULL;
}

static void write_history(Run *run, Hdf5Writer *writer, const History *history) {
    gp_type column = {GP_INT64, 1, {history->steps.count}};
    hdf5_write(writer, text_format(run->arena, "/history/%s/step", history->stage), &column, history->steps.items);
    column.dtype = GP_FLOAT64;
    for (int i = 0; i < history->series.count; i++)
        hdf5_write(writer, text_format(run->arena, "/history/%s/%s", history->stage, history->series.items[i].name),
                   &column, history->series.items[i].values.items);
    hdf5_write(writer, text_format(run->arena, "/provenance/evaluations/%s", history->stage), &(gp_type){GP_INT64},
               &history->evaluations);
}

static void write_provenance(Run *run, Hdf5Writer *writer, const Outputs *outputs) {
    Provenance provenance = provenance_gather(run->arena, run->job, run->variant, run->session->device);
    provenance_write(&provenance, run->arena, writer);
    hdf5_write(writer, "/provenance/peak_memory", &(gp_type){GP_INT64}, &run->session->device->peak_bytes);
    const char **names = NEW_ARRAY(run->arena, const char *, outputs->files.count);
    for (int i = 0; i < outputs->files.count; i++)
        names[i] = outputs->files.items[i].name;
    hdf5_write_texts(writer, FILE_LIST, names, outputs->files.count);
}

static const char *write_result(Run *run, const char *path, const Outputs *outputs) {
    Hdf5Writer *writer = hdf5_create(run->arena, path);
    hdf5_label(writer, "creator", "gradpipe");
    hdf5_label_integer(writer, "format_version", RESULT_FORMAT_VERSION);
    hdf5_write_group(writer, "/outputs");
    hdf5_write_group(writer, "/history");
    const char *why = write_tensors(run, writer, "/outputs", outputs->tensors.items, outputs->tensors.count);
    for (int i = 0; i < run->histories.count; i++)
        write_history(run, writer, run->histories.items[i]);
    write_provenance(run, writer, outputs);
    if (run->job->request->profile)
        profile_write(run, writer);
    const char *unwritten = hdf5_finish(writer);
    return why ? why : unwritten;
}

typedef struct {
    Run *run;
    const OutputFile *file;
    const char *path, *why;
} Writing;

static void call_writer(void *context) {
    Writing *w = context;
    gp_call call = call_of_node(w->file->call);
    const void **data = NEW_ARRAY(w->run->graph->scratch, const void *, call.input_count);
    for (int i = 0; i < call.input_count; i++)
        if (session_fetch(w->run->session, call.inputs[i], &data[i]) != BUILT)
            return;
    call.data = (void *const *)data;
    w->why = w->file->format->write(&call, w->path);
}

static const char *write_file(Run *run, const char *path, const OutputFile *file) {
    if (file->format) {
        Writing writing = {run, file, path, NOT_COMPUTED};
        run_try(run, NOWHERE, call_writer, &writing);
        return writing.why;
    }
    Hdf5Writer *writer = hdf5_create(run->arena, path);
    const char *why = write_tensors(run, writer, "", file->tensors.items, file->tensors.count),
               *unwritten = hdf5_finish(writer);
    return why ? why : unwritten;
}

static void remove_partial(void *path) {
    remove(path);
}

/* The old result goes first, so that it never describes files that are not its own. */
static void remove_earlier_run(Arena *arena, const char *directory) {
    const char *result = path_join(arena, directory, RESULT_NAME), *const *earlier = earlier_files(arena, result);
    if (earlier)
        remove(result);
    for (; earlier && *earlier; earlier++)
        if (path_stays_inside(*earlier))
            unlink(path_join(arena, directory, *earlier));
}

bool directory_write(Run *run, const char *directory, const Outputs *outputs) {
    if (!directory_check(run, directory, outputs))
        return false;
    Arena *arena = arena_create(run->arena);
    int count = outputs->files.count + 1;
    const char **paths = NEW_ARRAY(arena, const char *, count), *why = NULL, *failed = NULL;
    for (int i = 0; i < count && !why; i++) {
        failed = paths[i] = path_join(arena, directory, i < count - 1 ? outputs->files.items[i].name : RESULT_NAME);
        const char *partial = path_partial(arena, paths[i]);
        arena_defer(arena, remove_partial, (void *)partial);
        if (!path_make_directories(arena, path_directory(arena, paths[i])))
            why = strerror(errno);
        else
            why = i < count - 1 ? write_file(run, partial, &outputs->files.items[i])
                                : write_result(run, partial, outputs);
    }
    if (!why)
        remove_earlier_run(arena, directory);
    for (int i = 0; i < count && !why; i++)
        why = path_publish(arena, path_partial(arena, failed = paths[i]), paths[i]) ? NULL : strerror(errno);
    if (why)
        report_failure(run->graph->diagnostics, NOWHERE, "cannot write '%s': %s", failed, why);
    arena_destroy(arena);
    return !why;
}
