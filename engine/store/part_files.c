#include "store/part_files.h"

#include "core/hash.h"
#include "core/path.h"
#include "io/hdf5_own.h"
#include "store/histories.h"
#include "store/messages.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define PARTS_NAME ".gradpipe.parts"

/* A stage's name may be too long for a file's. */
static const char *path_of(Arena *arena, const RunDirectory *run_dir, const Stage *stage, int64_t part) {
    return path_join(arena, run_dir->path,
                     text_format(arena, PARTS_NAME "/%016" PRIx64 "-%" PRId64 ".h5", hash_text(0, stage->name), part));
}

static const char *dataset_of(Arena *arena, const Stage *stage, int kept) {
    return path_join(arena, "/kept", stage->keep.items[kept].name);
}

/* One that does not open is computed again. */
bool part_file_exists(void *context, const Stage *stage, int64_t part) {
    const RunDirectory *run_dir = context;
    Arena *arena = arena_create(run_dir->arena);
    const char *why;
    const bool exists = hdf5_open(arena, path_of(arena, run_dir, stage, part), &why);
    arena_destroy(arena);
    return exists;
}

bool part_file_write(void *context, const Stage *stage, int64_t part, const HostTensor *kept) {
    const RunDirectory *run_dir = context;
    Arena *arena = arena_create(run_dir->arena);
    const char *path = path_of(arena, run_dir, stage, part);
    const char *partial = partial_until_freed(arena, path);
    const char *why = path_make_directories(arena, path_directory(arena, path)) ? NULL : strerror(errno);
    if (!why) {
        Hdf5Writer *writer = hdf5_create(arena, partial);
        for (int k = 0; k < stage->keep.count; k++)
            hdf5_write(writer, dataset_of(arena, stage, k), &kept[k].type, kept[k].data);
        histories_write(run_dir->solver, arena, writer);
        messages_write(run_dir->diagnostics, writer);
        why = hdf5_finish(writer);
    }
    why = why || path_publish(arena, partial, path) ? why : strerror(errno);
    if (why)
        report_failure(run_dir->diagnostics, NOWHERE,
                       "cannot write '%s': %s; the finished parts are intact, and --resume carries on from them", path,
                       why);
    arena_destroy(arena);
    return !why;
}

bool part_file_read(void *context, const Stage *stage, int64_t part, const Readable **kept, bool with_histories) {
    const RunDirectory *run_dir = context;
    Arena *arena = arena_create(run_dir->arena);
    const char *path = path_of(arena, run_dir, stage, part);
    const char *why = NULL;
    const Hdf5File *file = hdf5_open(arena, path, &why);
    for (int k = 0; !why && k < stage->keep.count; k++)
        kept[k] = hdf5_own_dataset(file, run_dir->arena, dataset_of(arena, stage, k), &why);
    if (!why)
        messages_restore(run_dir->diagnostics, file);
    if (!why && with_histories && histories_append(run_dir->solver, file))
        why = "its history is damaged";
    if (why)
        report_failure(run_dir->diagnostics, NOWHERE, "cannot read '%s': %s; --force without --resume starts afresh",
                       path, why);
    arena_destroy(arena);
    return !why;
}

void part_files_remove(const RunDirectory *run_dir) {
    Arena *arena = arena_create(run_dir->arena);
    const char *folder = path_join(arena, run_dir->path, PARTS_NAME);
    DIR *listing = path_link_out_of(arena, run_dir->path, PARTS_NAME "/part") ? NULL : opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlink(path_join(arena, folder, entry->d_name));
    if (listing)
        closedir(listing);
    remove(folder);
    arena_destroy(arena);
}
