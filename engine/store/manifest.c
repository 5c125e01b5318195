#include "store/manifest.h"

#include "core/path.h"
#include "store/checkpoint.h"
#include "store/preview.h"
#include "store/report.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_HASHED_BYTES = 256 << 20 }; /* further files are known by their size and time */

typedef struct {
    const char *name;
    const char *fingerprints[2]; /* that count as ours; NULL for none */
} ManifestEntry;

struct Manifest {
    Arena *arena;
    const char *directory;
    VECTOR(ManifestEntry *) entries;
    Table by_name;
};

const Hdf5File *open_own_file(Arena *arena, const char *directory, const char *name) {
    const char *why;
    const Hdf5File *file = hdf5_open(arena, path_join(arena, directory, name), &why);
    const char *creator = file ? hdf5_text(file, arena, "/", "creator") : NULL;
    return creator && text_equal(creator, "gradpipe") ? file : NULL;
}

static void remove_partial(void *path) {
    unlink(path);
}

const char *partial_until_freed(Arena *arena, const char *path) {
    const char *name = path_name(path);
    char *partial = text_format(arena, "%.*s.%s.partial", (int)(name - path), path, name);
    unlink(partial); /* a link there would lead the writer elsewhere */
    arena_defer(arena, remove_partial, partial);
    return partial;
}

static ManifestEntry *entry_for(Manifest *m, const char *name) {
    ManifestEntry *entry = table_get_text(&m->by_name, name);
    if (!entry) {
        entry = NEW_WITH(m->arena, ManifestEntry, text_format(m->arena, "%s", name));
        table_set_text(&m->by_name, name, entry);
        PUSH(m->arena, m->entries, entry);
    }
    return entry;
}

static const char *stamp_of(Arena *arena, const char *path) {
    FileStamp stamp;
    return file_stamp(path, &stamp) ? fingerprint_stamp(arena, &stamp) : NULL;
}

static void adopt(Manifest *m, const char *name, int64_t written_by) {
    const char *path = path_join(m->arena, m->directory, name);
    FileStamp stamp;
    if (path_stays_inside(name) && file_stamp(path, &stamp))
        entry_for(m, name)->fingerprints[0] = stamp.modified <= written_by ? stamp_of(m->arena, path) : "changed";
}

/* A result that has no manifest beside it lists its files itself. The outputs were finished before it was. */
static void adopt_listed_files(Manifest *m) {
    Arena *handles = arena_create(m->arena);
    const Hdf5File *result = open_own_file(handles, m->directory, RESULT_NAME);
    FileStamp finished;
    if (result && file_stamp(result->name, &finished)) {
        adopt(m, RESULT_NAME, INT64_MAX);
        for (const char *const *name = hdf5_texts(result, handles, RESULT_FILE_LIST, NULL); name && *name; name++)
            adopt(m, *name, text_equal(*name, REPORT_NAME) ? INT64_MAX : finished.modified);
    }
    const bool failed = open_own_file(handles, m->directory, LAST_GOOD_NAME);
    if (failed)
        adopt(m, LAST_GOOD_NAME, INT64_MAX);
    const Hdf5File *checkpoint = open_own_file(handles, m->directory, CHECKPOINT_NAME);
    const Provenance stopped = checkpoint ? provenance_read(handles, checkpoint) : (Provenance){0};
    if (failed || provenance_guessed(&stopped))
        adopt(m, PREVIEW_NAME, INT64_MAX);
    arena_destroy(handles);
}

Manifest *manifest_read(Arena *arena, const char *directory) {
    Manifest *m = NEW_WITH(arena, Manifest, arena, directory, .by_name = {.arena = arena});
    size_t length = 0;
    const char *lines = path_read(arena, path_join(arena, directory, MANIFEST_NAME), 1 << 28, &length);
    if (!lines)
        adopt_listed_files(m);
    for (const char *line = lines; line && line < lines + length; line += strlen(line) + 1) {
        const char *space = strchr(line, ' ');
        if (!space || !path_stays_inside(space + 1))
            continue;
        ManifestEntry *entry = entry_for(m, space + 1);
        entry->fingerprints[entry->fingerprints[0] != NULL] = text_copy(arena, line, (size_t)(space - line));
    }
    return m;
}

Ownership manifest_ownership(const Manifest *m, const char *name) {
    Arena *scratch = arena_create(m->arena);
    const char *path = path_join(scratch, m->directory, name);
    const ManifestEntry *entry = table_get_text(&m->by_name, name);
    struct stat status;
    Ownership ownership = lstat(path, &status) != 0 ? FILE_ABSENT : entry ? FILE_CHANGED : FILE_FOREIGN;
    for (int i = 0; ownership == FILE_CHANGED && S_ISREG(status.st_mode) && i < 2 && entry->fingerprints[i]; i++) {
        const bool is_hash = text_starts_with(entry->fingerprints[i], FINGERPRINT_WHOLE);
        const char *now = is_hash ? fingerprint_file(scratch, path) : stamp_of(scratch, path);
        if (now && text_equal(now, entry->fingerprints[i]))
            ownership = FILE_OWN;
    }
    arena_destroy(scratch);
    return ownership;
}

const char *const *manifest_names(Arena *arena, const Manifest *m) {
    const char **names = NEW_ARRAY(arena, const char *, m->entries.count + 1);
    for (int i = 0; i < m->entries.count; i++)
        names[i] = m->entries.items[i]->name;
    return names;
}

void manifest_expect(Manifest *m, const char *name, const char *partial) {
    ManifestEntry *entry = entry_for(m, name);
    entry->fingerprints[0] = stamp_of(m->arena, partial);
    entry->fingerprints[1] = stamp_of(m->arena, path_join(m->arena, m->directory, name));
}

void manifest_forget(Manifest *m, const char *name) {
    ManifestEntry *entry = entry_for(m, name);
    *entry = (ManifestEntry){entry->name};
}

void manifest_confirm(Manifest *m, const char *const *names) {
    for (int64_t hashed = 0; *names; names++) {
        const char *path = path_join(m->arena, m->directory, *names);
        FileStamp stamp;
        if (!file_stamp(path, &stamp))
            continue;
        const bool hashes = hashed + stamp.bytes <= MOST_HASHED_BYTES;
        hashed += hashes ? stamp.bytes : 0;
        manifest_forget(m, *names);
        entry_for(m, *names)->fingerprints[0] = hashes ? fingerprint_file(m->arena, path) : stamp_of(m->arena, path);
    }
}

bool manifest_write(const Manifest *m, bool durably) {
    Text lines = {.arena = arena_create(m->arena)};
    FOR_EACH (const ManifestEntry *entry, m->entries) {
        for (int k = 0; k < 2 && entry->fingerprints[k]; k++) {
            text_add(&lines, "%s %s", entry->fingerprints[k], entry->name);
            text_add_bytes(&lines, "", 1);
        }
    }
    const char *path = path_join(lines.arena, m->directory, MANIFEST_NAME);
    const char *partial = partial_until_freed(lines.arena, path);
    const bool ok = path_write(partial, text_string(&lines), (size_t)lines.bytes.count) &&
                    (durably ? path_publish(lines.arena, partial, path) : rename(partial, path) == 0);
    const int cause = errno;
    arena_destroy(lines.arena);
    errno = cause;
    return ok;
}

const char *manifest_publish(Manifest *m, const char *name, const char *partial, bool durably) {
    if (manifest_ownership(m, name) > FILE_OWN)
        return "a file that is not part of an earlier run, or has been changed since, is in the way";
    manifest_expect(m, name, partial);
    const char *path = path_join(m->arena, m->directory, name);
    const bool ok =
        manifest_write(m, durably) && (durably ? path_publish(m->arena, partial, path) : rename(partial, path) == 0);
    return ok ? NULL : strerror(errno);
}
