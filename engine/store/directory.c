#include "store/directory.h"

#include "core/path.h"
#include "store/checkpoint.h"
#include "store/contents.h"
#include "store/input_facts.h"
#include "store/preview.h"
#include "store/report.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What a run leaves even if it does not finish. The next one replaces these unasked. */
static const char *const BY_PRODUCTS[] = {REPORT_NAME, FAILURE_REPORT_NAME, PREVIEW_NAME, LAST_GOOD_NAME, NULL};

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool holds_own(Arena *arena, const char *directory, const char *name) {
    Arena *handles = arena_create(arena);
    const bool holds = open_own_file(handles, directory, name);
    arena_destroy(handles);
    return holds;
}

/* The result, and then the rest; NULL ends them. */
static const char *const *all_file_names(RunDirectory *run_dir, Arena *arena, const Outputs *outputs) {
    VECTOR(const char *) names = {0};
    PUSH(arena, names, RESULT_NAME);
    for (const char *const *name = outputs_file_names(run_dir, outputs); *name; name++)
        PUSH(arena, names, *name);
    PUSH(arena, names, NULL);
    return names.items;
}

/* Those of the directory's last run. A sweep may keep its table there too. */
static const char *const *run_files(Arena *arena, const Manifest *manifest) {
    VECTOR(const char *) names = {0};
    for (const char *const *name = manifest_names(arena, manifest); *name; name++)
        if (!text_equal(*name, SWEEP_TABLE_NAME))
            PUSH(arena, names, *name);
    PUSH(arena, names, NULL);
    return names.items;
}

bool directory_is_free(const Command *command, const char *directory, bool locked_by_us) {
    const bool allowed = command->job->force || command->resumes;
    const char *why = path_is_file(directory) ? "is a file, so it cannot be the run's directory"
                      : !locked_by_us && lock_is_held(command->context->arena, directory)
                          ? "is in use by another run; choose another directory with -o"
                      : !allowed && exists(path_join(command->context->arena, directory, CHECKPOINT_NAME))
                          ? "already holds a run, which is unfinished; carry on with --resume, start afresh with "
                            "--force, or choose another directory with -o"
                      : !allowed && holds_own(command->context->arena, directory, RESULT_NAME)
                          ? "already holds a run; choose another directory with -o, or replace it with --force"
                          : NULL;
    if (why)
        report_mistake(command->context->diagnostics, NOWHERE, "'%s' %s", directory, why);
    return !why;
}

/* NULL if the run may write a file of this name. */
static const char *obstacle(RunDirectory *run_dir, Arena *arena, const Manifest *manifest, const char *directory,
                            const char *name) {
    const char *path = path_join(arena, directory, name);
    const char *link = path_link_out_of(arena, directory, name);
    if (link)
        return text_format(arena, "'%s' is a link that leads out of the run's directory; remove it", link);
    const Ownership ownership = manifest_ownership(manifest, name);
    if (ownership == FILE_FOREIGN)
        return text_format(arena, "'%s' is in the way, and is not part of an earlier run; move it", path);
    if (ownership == FILE_CHANGED)
        return text_format(
            arena, "'%s' has been changed since gradpipe wrote it, and this run would replace it; move it", path);
    if (ownership == FILE_OWN && input_log_includes(run_dir->model->inputs, path))
        return text_format(arena, "'%s' is an input, and this run would replace it; read a copy of it", path);
    return NULL;
}

/* Without their result, as when a user has removed it, outputs are still an earlier run's. */
static const char *leftover(Arena *arena, const Manifest *manifest, const char *directory) {
    for (const char *const *name = run_files(arena, manifest); *name; name++)
        if (text_find(BY_PRODUCTS, *name) < 0 && manifest_ownership(manifest, *name) == FILE_OWN)
            return text_format(arena, "'%s' is an earlier run's; replace that run with --force",
                               path_join(arena, directory, *name));
    return NULL;
}

bool directory_has_room(RunDirectory *run_dir, const Outputs *outputs) {
    const char *directory = run_dir->path;
    Arena *arena = arena_create(run_dir->arena);
    const Manifest *manifest = manifest_read(arena, directory);
    const char *checkpoint = path_join(arena, directory, CHECKPOINT_NAME);
    const char *unopened;
    const char *why = NULL;
    if (!holds_own(arena, directory, CHECKPOINT_NAME) &&
        hdf5_open(arena, checkpoint, &unopened)) /* else it may be ours, cut short */
        why = text_format(arena, "'%s' is in the way, and is not part of an earlier run; move it", checkpoint);
    for (const char *const *name = all_file_names(run_dir, arena, outputs); *name && !why; name++)
        why = obstacle(run_dir, arena, manifest, directory, *name);
    if (!why && !run_dir->command->job->force && !run_dir->command->resumes)
        why = leftover(arena, manifest, directory);
    if (why)
        report_mistake(run_dir->diagnostics, NOWHERE, "%s, or choose another directory with -o", why);
    arena_destroy(arena);
    return !why;
}

bool directory_has_outputs(Arena *arena, const char *directory, const Hdf5File *result) {
    for (const char *const *name = hdf5_texts(result, arena, RESULT_FILE_LIST, NULL); name && *name; name++)
        if (text_find(BY_PRODUCTS, *name) < 0 && !exists(path_join(arena, directory, *name)))
            return false;
    return true;
}

/* Returns whether it is gone. */
static bool remove_own(const RunDirectory *run_dir, Arena *arena, const char *name) {
    const char *directory = run_dir->path;
    const char *path = path_join(arena, directory, name);
    const Ownership ownership = manifest_ownership(run_dir->manifest, name);
    if (ownership == FILE_OWN && !path_link_out_of(arena, directory, name) &&
        !input_log_includes(run_dir->model->inputs, path))
        return unlink(path) == 0;
    return ownership == FILE_ABSENT;
}

/* A kill may leave these, and the run that follows need not write them again. */
static void remove_half_written(Arena *arena, const char *directory) {
    partial_until_freed(arena, path_join(arena, directory, CHECKPOINT_NAME));
    partial_until_freed(arena, path_join(arena, directory, MANIFEST_NAME));
    for (const char *const *name = BY_PRODUCTS; *name; name++)
        partial_until_freed(arena, path_join(arena, directory, *name));
}

void directory_tidy(const RunDirectory *run_dir) {
    assert(run_dir->lock);
    static const char prefix[] = "." RESULT_NAME ".";
    const Checkpoints *c = run_dir->checkpoints;
    DIR *listing = opendir(run_dir->path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, prefix))
            continue;
        const int64_t number = strtoll(entry->d_name + strlen(prefix), NULL, 10);
        bool needed = false;
        for (int i = 0; i < c->partials.entries.count; i++)
            needed |= c->partials.entries.items[i]->file == number;
        if (!needed)
            remove(unfinished_result(run_dir->arena, run_dir->path, number));
    }
    if (listing)
        closedir(listing);
    Arena *arena = arena_create(run_dir->arena);
    remove_half_written(arena, run_dir->path);
    remove_own(run_dir, arena, LAST_GOOD_NAME);
    remove_own(run_dir, arena, FAILURE_REPORT_NAME);
    arena_destroy(arena);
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
    const UnfinishedResult result = {c, unfinished_result(arena, c->run_dir->path, c->result_number)};
    arena_defer(arena, remove_unless_held, arena_copy(arena, &result, sizeof result));
    return result.path;
}

/* The files that are written together: the outputs', the report, and last the result. */
typedef struct {
    int count;
    const char **paths, **partials;
} FileSet;

static const char *make_room(Arena *arena, RunDirectory *run_dir, const Outputs *outputs, const FileSet *b,
                             int *failed) {
    const Checkpoints *c = run_dir->checkpoints;
    const char *const *names = outputs_file_names(run_dir, outputs);
    const char *result = result_until_freed(arena, c);
    for (int i = 0; i < b->count; i++) {
        const bool is_result = i == b->count - 1;
        b->paths[ *failed = i] = path_join(arena, c->run_dir->path, is_result ? RESULT_NAME : names[i]);
        b->partials[i] = is_result ? result : partial_until_freed(arena, b->paths[i]);
        if (!path_make_directories(arena, path_directory(arena, b->paths[i])))
            return strerror(errno);
    }
    return NULL;
}

/* The old result goes first, so that it never describes files that are not its own. */
static const char *clear_the_way(Arena *arena, RunDirectory *run_dir, const Outputs *outputs, const FileSet *b) {
    const char *const *names = outputs_file_names(run_dir, outputs);
    const char *const *earlier = run_files(arena, run_dir->manifest);
    for (int i = 0; i < b->count; i++)
        manifest_expect(run_dir->manifest, i < b->count - 1 ? names[i] : RESULT_NAME, b->partials[i]);
    if (!manifest_write(run_dir->manifest, true))
        return strerror(errno);
    remove_own(run_dir, arena, RESULT_NAME);
    if (!run_dir->command->job->force && leftover(arena, run_dir->manifest, run_dir->path))
        report_note(run_dir->diagnostics, "removing the files that an earlier run left in '%s'", run_dir->path);
    for (; *earlier; earlier++)
        if (!(run_dir->has_preview && text_equal(*earlier, PREVIEW_NAME)) && !remove_own(run_dir, arena, *earlier))
            report_note(run_dir->diagnostics, "kept '%s', which has been changed since it was written, or is an input",
                        path_join(arena, run_dir->path, *earlier));
    return NULL;
}

/* Writing may take long, so the inputs and the directory are looked at again before anything is replaced. */
bool directory_write(RunDirectory *run_dir, const Outputs *outputs) {
    assert(run_dir->lock);
    if (!directory_has_room(run_dir, outputs))
        return false;
    Arena *arena = arena_create(run_dir->arena);
    const int report = outputs->files.count;
    const int count = report + 2;
    const int errors = run_dir->diagnostics->errors;
    const FileSet b = {count, NEW_ARRAY(arena, const char *, count), NEW_ARRAY(arena, const char *, count)};
    int failed = 0;
    report_prepare(run_dir, outputs);
    const char *why = make_room(arena, run_dir, outputs, &b, &failed);
    if (!why && (why = contents_write(run_dir, outputs, b.partials, b.partials[count - 1], &failed)))
        failed += failed == report;
    if (!why) {
        failed = report;
        why = report_write(run_dir, outputs, b.partials[report]);
    }
    if (!why && !(inputs_are_unchanged(run_dir->model->inputs, run_dir->point) && directory_has_room(run_dir, outputs)))
        why = "it has been reported";
    why = why ? why : clear_the_way(arena, run_dir, outputs, &b);
    for (int i = 0; i < count && !why; failed = i++)
        why = path_publish(arena, b.partials[i], b.paths[i]) ? NULL : strerror(errno);
    if (!why) {
        for (const char *const *name = run_files(arena, run_dir->manifest); *name; name++)
            manifest_forget(run_dir->manifest, *name);
        manifest_confirm(run_dir->manifest, all_file_names(run_dir, arena, outputs));
        manifest_write(run_dir->manifest, true); /* if this fails, the one before it still holds */
    } else if (run_dir->diagnostics->errors == errors) {
        report_failure(run_dir->diagnostics, NOWHERE, "cannot write '%s': %s", b.paths[failed], why);
    }
    arena_destroy(arena);
    return !why;
}

const char *directory_write_preview(RunDirectory *run_dir, const void *bytes, size_t length) {
    assert(run_dir->lock);
    Arena *arena = arena_create(run_dir->arena);
    const char *partial = partial_until_freed(arena, path_join(arena, run_dir->path, PREVIEW_NAME));
    const char *why = path_write(partial, bytes, length)
                          ? manifest_publish(run_dir->manifest, PREVIEW_NAME, partial, false)
                          : strerror(errno);
    arena_destroy(arena);
    return why;
}

/* An earlier run that is still there keeps its own report. */
void directory_write_failure_report(RunDirectory *run_dir) {
    assert(run_dir->lock);
    Arena *arena = arena_create(run_dir->arena);
    const char *directory = run_dir->path;
    const char *name = exists(path_join(arena, directory, RESULT_NAME)) ? FAILURE_REPORT_NAME : REPORT_NAME;
    const char *path = path_join(arena, directory, name);
    const char *partial = partial_until_freed(arena, path);
    if (!report_write(run_dir, NULL, partial) && !manifest_publish(run_dir->manifest, name, partial, false))
        report_note(run_dir->diagnostics, "wrote %s, which shows the run up to there", path);
    arena_destroy(arena);
}
