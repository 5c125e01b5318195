#include "run/directory.h"

#include "core/path.h"
#include "run/checkpoint.h"
#include "run/report.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef VECTOR(const char *) Names;

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static const char *partial_name(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return text_format(arena, "%.*s.%s.partial", (int)(name - path), path, name);
}

static void remove_partial(void *path) {
    remove(path);
}

const char *partial_until_freed(Arena *arena, const char *path) {
    const char *partial = partial_name(arena, path);
    arena_defer(arena, remove_partial, (void *)partial);
    return partial;
}

const Hdf5File *open_own_file(Arena *arena, const char *directory, const char *name) {
    const char *why;
    const Hdf5File *file = hdf5_open(arena, path_join(arena, directory, name), &why);
    const char *creator = file ? hdf5_text(file, arena, "/", "creator") : NULL;
    return creator && text_equal(creator, "gradpipe") ? file : NULL;
}

static bool holds_own(Arena *arena, const char *directory, const char *name) {
    Arena *handles = arena_create(arena);
    const bool holds = open_own_file(handles, directory, name);
    arena_destroy(handles);
    return holds;
}

static void add_names(Arena *arena, Names *names, const char *const *more) {
    for (; more && *more; more++)
        PUSH(arena, *names, *more);
    PUSH(arena, *names, NULL);
    names->count--;
}

/* What earlier runs wrote there, or were moving into place. It ends with NULL. */
static Names earlier_files(Arena *arena, const char *directory) {
    Arena *handles = arena_create(arena);
    const Hdf5File *result = open_own_file(handles, directory, RESULT_NAME);
    Names names = {0};
    if (result)
        PUSH(arena, names, RESULT_NAME);
    add_names(arena, &names, result ? hdf5_texts(result, arena, RESULT_FILE_LIST, NULL) : NULL);
    add_names(arena, &names, lock_listed_files(arena, directory));
    arena_destroy(handles);
    return names;
}

bool directory_is_free(Job *job, const char *directory, bool locked_by_us) {
    const bool allowed = job->request->force || job->resumes;
    const char *why = path_is_file(directory) ? "is a file, so it cannot be the run's directory"
                      : !locked_by_us && lock_is_held(job->arena, directory)
                          ? "is in use by another run; choose another directory with -o"
                      : !allowed && exists(path_join(job->arena, directory, CHECKPOINT_NAME))
                          ? "already holds a run, which is unfinished; carry on with --resume, start afresh with "
                            "--force, or choose another directory with -o"
                      : !allowed && holds_own(job->arena, directory, RESULT_NAME)
                          ? "already holds a run; choose another directory with -o, or replace it with --force"
                          : NULL;
    if (why)
        report_mistake(job->diagnostics, NOWHERE, "'%s' %s", directory, why);
    return !why;
}

bool directory_has_room(Run *run, const char *directory, const Outputs *outputs) {
    Arena *arena = arena_create(run->arena);
    const Names earlier = earlier_files(arena, directory);
    Table own = {.arena = arena};
    for (int i = 0; i < earlier.count; i++)
        table_set_text(&own, earlier.items[i], run);
    const char *checkpoint = path_join(arena, directory, CHECKPOINT_NAME), *why, *foreign = NULL;
    if (!holds_own(arena, directory, CHECKPOINT_NAME) &&
        hdf5_open(arena, checkpoint, &why)) /* else it may be ours, cut short */
        foreign = checkpoint;
    Names wanted = {0};
    PUSH(arena, wanted, RESULT_NAME);
    add_names(arena, &wanted, outputs_file_names(run, outputs));
    for (int i = 0; i < wanted.count; i++)
        if (exists(path_join(arena, directory, wanted.items[i])) && !table_get_text(&own, wanted.items[i]))
            foreign = path_join(arena, directory, wanted.items[i]);
    if (foreign)
        report_mistake(
            run->graph->diagnostics, NOWHERE,
            "'%s' is in the way, and is not part of an earlier run; move it, or choose another directory with -o",
            foreign);
    arena_destroy(arena);
    return !foreign;
}

void directory_tidy(const Run *run) {
    static const char prefix[] = "." RESULT_NAME ".";
    const Checkpoints *c = run->checkpoints;
    DIR *listing = opendir(c->directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        const int64_t number = strtoll(entry->d_name + strlen(prefix), NULL, 10);
        bool needed = false;
        for (int i = 0; i < c->journal.entries.count; i++)
            needed |= c->journal.entries.items[i]->file == number;
        if (!needed)
            remove(unfinished_result(run->arena, c->directory, number));
    }
    if (listing)
        closedir(listing);
    remove(partial_name(run->arena, path_join(run->arena, c->directory, CHECKPOINT_NAME)));
    if (holds_own(run->arena, c->directory, LAST_GOOD_NAME) &&
        !provenance_reads(run->job, path_join(run->arena, c->directory, LAST_GOOD_NAME)))
        remove(path_join(run->arena, c->directory, LAST_GOOD_NAME));
}

typedef struct {
    const Checkpoints *checkpoints;
    const char *path;
} UnfinishedResult;

static void remove_unless_held(void *resource) {
    const UnfinishedResult *result = resource;
    if (!result->checkpoints->holds_result)
        remove(result->path);
}

/* Its name. The file is removed with the arena, unless the checkpoint needs it by then. */
static const char *result_until_freed(Arena *arena, const Checkpoints *c) {
    const UnfinishedResult result = {c, unfinished_result(arena, c->directory, c->result_number)};
    arena_defer(arena, remove_unless_held, arena_copy(arena, &result, sizeof result));
    return result.path;
}

/* The old result goes first, so that it never describes files that are not its own. */
static const char *clear_the_way(Arena *arena, Run *run, const Outputs *outputs) {
    const char *directory = run->checkpoints->directory;
    Names names = earlier_files(arena, directory);
    const int earlier = names.count;
    add_names(arena, &names, outputs_file_names(run, outputs));
    if (!lock_list_files(run->lock, names.items))
        return strerror(errno);
    for (int i = 0; i < earlier; i++)
        if (path_stays_inside(names.items[i]) && !(run->has_preview && text_equal(names.items[i], PREVIEW_NAME)))
            unlink(path_join(arena, directory, names.items[i]));
    return NULL;
}

/* The files that are written together: the outputs', the report, and last the result. */
typedef struct {
    int count;
    const char **paths, **partials;
} Batch;

static const char *make_room(Arena *arena, Run *run, const Outputs *outputs, const Batch *b, int *failed) {
    const Checkpoints *c = run->checkpoints;
    const char *const *names = outputs_file_names(run, outputs);
    const char *result = result_until_freed(arena, c);
    for (int i = 0; i < b->count; i++) {
        const bool is_result = i == b->count - 1;
        b->paths[ *failed = i] = path_join(arena, c->directory, is_result ? RESULT_NAME : names[i]);
        b->partials[i] = is_result ? result : partial_until_freed(arena, b->paths[i]);
        if (!path_make_directories(arena, path_directory(arena, b->paths[i])))
            return strerror(errno);
    }
    return NULL;
}

bool directory_write(Run *run, const Outputs *outputs) {
    if (!directory_has_room(run, run->checkpoints->directory, outputs))
        return false;
    Arena *arena = arena_create(run->arena);
    const int report = outputs->files.count, count = report + 2, errors = run->graph->diagnostics->errors;
    const Batch b = {count, NEW_ARRAY(arena, const char *, count), NEW_ARRAY(arena, const char *, count)};
    int failed = 0;
    report_prepare(run, outputs);
    const char *why = make_room(arena, run, outputs, &b, &failed);
    if (!why && (why = contents_write(run, outputs, b.partials, b.partials[count - 1], &failed)))
        failed += failed == report;
    why = why ? why : report_write(run, outputs, b.partials[failed = report]);
    why = why ? why : clear_the_way(arena, run, outputs);
    for (int i = 0; i < count && !why; failed = i++)
        why = path_publish(arena, b.partials[i], b.paths[i]) ? NULL : strerror(errno);
    if (!why)
        lock_clear_list(run->lock);
    else if (run->graph->diagnostics->errors == errors)
        report_failure(run->graph->diagnostics, NOWHERE, "cannot write '%s': %s", b.paths[failed], why);
    arena_destroy(arena);
    return !why;
}

/* It is listed in the lock first, so that a later attempt knows it for ours. */
const char *directory_write_preview(Run *run, const void *bytes, size_t length) {
    Arena *arena = arena_create(run->arena);
    const char *directory = run->checkpoints->directory, *path = path_join(arena, directory, PREVIEW_NAME);
    const char *why = NULL, *partial = partial_until_freed(arena, path);
    const bool is_listed = text_find(lock_listed_files(arena, directory), PREVIEW_NAME) >= 0;
    if (!is_listed && exists(path) && text_find(earlier_files(arena, directory).items, PREVIEW_NAME) < 0)
        why = "a file that is not part of an earlier run is in the way";
    else if (!(is_listed || lock_list_files(run->lock, (const char *[]){PREVIEW_NAME, NULL})) ||
             !path_write(partial, bytes, length) || rename(partial, path) != 0)
        why = strerror(errno);
    arena_destroy(arena);
    return why;
}
