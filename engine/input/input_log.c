#include "input/input_log.h"

#include "core/hash.h"
#include "core/path.h"
#include "io/file_hasher.h"

/* A smaller file is quick to hash again. It gets no stamp, so that equal runs write equal results. */
enum { SMALLEST_STAMPED = 64 << 20 };

typedef struct {
    const char *root;
    HashedFile *file;    /* NULL for a list of files */
    const char *listing; /* the fingerprint of its names */
} LoggedFile;

struct InputFiles {
    FileHasher *hasher;
    VECTOR(LoggedFile) entries;
    Table by_path, by_inode;
    Table noted; /* pairs of a root and a path, and of a variant and a root */
};

static struct InputFiles *files_of(Job *job) {
    if (!job->input_files) {
        const Table empty = {.arena = job->arena};
        const struct InputFiles files = {hasher_create(job->arena), .by_path = empty, .by_inode = empty,
                                         .noted = empty};
        job->input_files = arena_copy(job->arena, &files, sizeof files);
    }
    return job->input_files;
}

void input_files_note(Job *job, const char *root, const char *path) {
    struct InputFiles *files = files_of(job);
    const char *key = gp_printf(job->graph, "file\n%s\n%s", root, path);
    if (table_get_text(&files->noted, key))
        return;
    HashedFile *file = table_get_text(&files->by_path, path);
    if (!file && !(file = hasher_add(files->hasher, path)))
        return;
    table_set_text(&files->noted, key, file);
    table_set_text(&files->by_path, path, file);
    table_entry(&files->by_inode, (int64_t[]){file->stamp.device, file->stamp.inode}, 2 * sizeof(int64_t))->value =
        file;
    PUSH(job->arena, files->entries, (LoggedFile){text_format(job->arena, "%s", root), file});
}

void input_files_note_list(Job *job, const char *root, const char *const *paths, int count) {
    Fingerprint *names = fingerprint_begin(job->arena);
    for (int i = 0; i < count; i++)
        fingerprint_add(names, path_name(paths[i]), (int64_t)strlen(path_name(paths[i])) + 1);
    const LoggedFile entry = {text_format(job->arena, "%s", root), .listing = fingerprint_end(job->arena, names)};
    PUSH(job->arena, files_of(job)->entries, entry);
}

static const char *use_key(Arena *arena, const SweepPoint *point, const char *root) {
    return text_format(arena, "use\n%s\n%s", point->name ? point->name : "", root);
}

void input_files_note_use(Run *run, const char *root) {
    table_set_text(&files_of(run->job)->noted, use_key(run->graph->scratch, run->point, root), run->job);
}

bool input_files_include(const Job *job, const char *path) {
    FileStamp stamp;
    return job->input_files && file_stamp(path, &stamp) &&
           table_get(&job->input_files->by_inode, (int64_t[]){stamp.device, stamp.inode}, 2 * sizeof(int64_t));
}

void input_files_start_hashing(Job *job) {
    hasher_start(files_of(job)->hasher);
}

typedef struct {
    VECTOR(HashedFile *) files;
    Facts listings;
} Used;

static Used used_by(Arena *arena, Job *job, const SweepPoint *point) {
    const struct InputFiles *files = files_of(job);
    Table seen = {.arena = arena};
    Used used = {0};
    for (int i = 0; i < files->entries.count; i++) {
        const LoggedFile *entry = &files->entries.items[i];
        if (!table_get_text(&files->noted, use_key(arena, point, entry->root)) || table_get_pointer(&seen, entry->file))
            continue;
        if (entry->file) {
            table_set_pointer(&seen, entry->file, entry->file);
            PUSH(arena, used.files, entry->file);
        } else {
            PUSH(arena, used.listings, (Fact){entry->root, entry->listing});
        }
    }
    return used;
}

static Fact fact_of(Arena *arena, const char *path, const FileStamp *stamp, const char *hash) {
    const int64_t parts[] = {stamp->bytes, stamp->modified, stamp->changed, stamp->inode};
    return (Fact){path, hash ? hash : fingerprint_stamp(arena, stamp), stamp->bytes,
                  stamp->bytes < SMALLEST_STAMPED ? 0 : (int64_t)hash_bytes(0, parts, sizeof parts)};
}

Facts input_files_facts(Arena *arena, Job *job, const SweepPoint *point, bool sampled) {
    enum { MOST_SAMPLED = 16 };
    Used used = used_by(arena, job, point);
    Facts facts = used.listings;
    if (!sampled && used.files.count > 0)
        hasher_wait(files_of(job)->hasher, used.files.items, used.files.count);
    for (int i = 0; i < used.files.count; i++) {
        const HashedFile *file = used.files.items[i];
        const char *hash = !sampled                                         ? file->hash
                           : i % (used.files.count / MOST_SAMPLED + 1) == 0 ? fingerprint_sample(arena, file->path)
                                                                            : "";
        PUSH(arena, facts, fact_of(arena, file->path, &file->stamp, hash));
    }
    return facts;
}

Fact input_file_fact(Arena *arena, const char *path) {
    FileStamp stamp = {0};
    file_stamp(path, &stamp);
    return fact_of(arena, path, &stamp, NULL);
}

bool input_file_is_same(Arena *arena, const Fact *earlier, Fact *now) {
    if (text_equal(earlier->text, now->text))
        return true;
    if (earlier->bytes != now->bytes)
        return false;
    if (text_starts_with(earlier->text, FINGERPRINT_UNHASHED))
        return text_equal(earlier->text, input_file_fact(arena, now->name).text);
    if (text_starts_with(earlier->text, FINGERPRINT_SAMPLED))
        return text_equal(earlier->text, fingerprint_sample(arena, now->name));
    if (text_starts_with(now->text, FINGERPRINT_UNHASHED))
        now->text = earlier->stamp && earlier->stamp == now->stamp ? earlier->text : fingerprint_file(arena, now->name);
    return text_equal(earlier->text, now->text);
}

/* One that has gone was read whole before it went, or the reading failed. */
static bool is_unchanged(Arena *arena, HashedFile *file) {
    FileStamp now;
    if (!file_stamp(file->path, &now) || memcmp(&now, &file->stamp, sizeof now) == 0)
        return true;
    if (!file->hash)
        return now.bytes == file->stamp.bytes && now.modified == file->stamp.modified && now.inode == file->stamp.inode;
    if (now.bytes != file->stamp.bytes || !text_equal(file->hash, fingerprint_file(arena, file->path)))
        return false;
    file->stamp = now;
    return true;
}

bool input_files_are_unchanged(Run *run) {
    Arena *arena = arena_create(run->arena);
    const Used used = used_by(arena, run->job, run->point);
    if (used.files.count > 0)
        hasher_wait(files_of(run->job)->hasher, used.files.items, used.files.count);
    int i = 0;
    while (i < used.files.count && is_unchanged(arena, used.files.items[i]))
        i++;
    if (i < used.files.count)
        report_mistake(run->graph->diagnostics, NOWHERE,
                       "the input '%s' changed during the run, so nothing computed since the last checkpoint is kept; "
                       "run again once nothing is writing it",
                       used.files.items[i]->path);
    arena_destroy(arena);
    return i == used.files.count;
}
