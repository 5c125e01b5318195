#include "store/input_facts.h"

#include "core/hash.h"

/* A smaller file is quick to hash again. It gets no stamp, so that equal runs write equal results. */
enum { SMALLEST_STAMPED = 64 << 20 };

typedef struct {
    VECTOR(HashedFile *) files;
    Facts listings;
} Used;

static Used used_by(Arena *arena, const InputLog *inputs, const SweepPoint *point) {
    Table seen = {.arena = arena};
    Used used = {0};
    FOR_EACH_ADDRESS (const LoggedFile *entry, inputs->entries) {
        if (!input_log_was_used(inputs, arena, point->name, entry->root) || table_get_pointer(&seen, entry->file))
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

Facts input_facts(Arena *arena, const InputLog *inputs, const SweepPoint *point, bool sampled) {
    enum { MOST_SAMPLED = 16 };
    Used used = used_by(arena, inputs, point);
    Facts facts = used.listings;
    if (!sampled && used.files.count > 0)
        hasher_wait(inputs->hasher, used.files.items, used.files.count);
    for (int i = 0; i < used.files.count; i++) {
        const HashedFile *file = used.files.items[i];
        const char *hash = !sampled                                         ? file->hash
                           : i % (used.files.count / MOST_SAMPLED + 1) == 0 ? fingerprint_sample(arena, file->path)
                                                                            : "";
        PUSH(arena, facts, fact_of(arena, file->path, &file->stamp, hash));
    }
    for (int i = 0; i < inputs->arrays.count; i++) {
        const gp_array *array = &inputs->given[i];
        const int64_t bytes = type_bytes(&inputs->arrays.items[i]->type);
        PUSH(arena, facts,
             (Fact){text_format(arena, "array:%s", array->name), fingerprint_bytes(arena, array->data, bytes), bytes});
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

bool inputs_are_unchanged(const InputLog *inputs, const SweepPoint *point) {
    Arena *arena = arena_create(inputs->arena);
    const Used used = used_by(arena, inputs, point);
    if (used.files.count > 0)
        hasher_wait(inputs->hasher, used.files.items, used.files.count);
    int i = 0;
    while (i < used.files.count && is_unchanged(arena, used.files.items[i]))
        i++;
    if (i < used.files.count)
        report_mistake(inputs->graph->diagnostics, NOWHERE,
                       "the input '%s' changed during the run, so nothing computed since the last checkpoint is kept; "
                       "run again once nothing is writing it",
                       used.files.items[i]->path);
    arena_destroy(arena);
    return i == used.files.count;
}
