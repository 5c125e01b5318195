/* The run's directory. A result lists the files that were written with it, so that --force can remove just those. */
#include "core/path.h"
#include "io/hdf5_file.h"
#include "run/outputs.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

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
        creator && text_equal(creator, "gradpipe") ? hdf5_texts(file, arena, RESULT_FILE_LIST, NULL) : NULL;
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
    const char **paths = NEW_ARRAY(arena, const char *, count), **partials = NEW_ARRAY(arena, const char *, count),
               *why = NULL;
    int failed = 0;
    for (int i = 0; i < count && !why; failed = i++) {
        paths[i] = path_join(arena, directory, i < count - 1 ? outputs->files.items[i].name : RESULT_NAME);
        partials[i] = path_partial(arena, paths[i]);
        arena_defer(arena, remove_partial, (void *)partials[i]);
        why = path_make_directories(arena, path_directory(arena, paths[i])) ? NULL : strerror(errno);
    }
    const int errors = run->graph->diagnostics->errors;
    why = why ? why : contents_write(run, outputs, partials, &failed);
    if (!why)
        remove_earlier_run(arena, directory);
    for (int i = 0; i < count && !why; failed = i++)
        why = path_publish(arena, partials[i], paths[i]) ? NULL : strerror(errno);
    if (why && run->graph->diagnostics->errors == errors)
        report_failure(run->graph->diagnostics, NOWHERE, "cannot write '%s': %s", paths[failed], why);
    arena_destroy(arena);
    return !why;
}
