#include "io/npz_file.h"

#include <zip.h>

static const char EXTENSION[] = ".npy";

struct NpzFile {
    Arena *arena;
    zip_t *archive;
    VECTOR(const char *) members;
};

static void discard(void *archive) {
    zip_discard(archive);
}

static void close_member(void *member) {
    zip_fclose(member);
}

const NpzFile *npz_open(Arena *arena, const PlainFile *bytes, const char **why) {
    if (bytes->size < 4 || memcmp(bytes->bytes, "PK\3\4", 4) != 0)
        return NULL;
    NpzFile *file = NEW_WITH(arena, NpzFile, arena);
    zip_source_t *source = zip_source_buffer_create(bytes->bytes, (zip_uint64_t)bytes->size, false, NULL);
    file->archive = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (!file->archive) {
        zip_source_free(source);
        *why = "it is a zip archive, as a .npz file is, but is damaged or cut short";
        return NULL;
    }
    arena_defer(arena, discard, file->archive);
    for (zip_int64_t i = 0; i < zip_get_num_entries(file->archive, 0); i++) {
        const char *name = zip_get_name(file->archive, (zip_uint64_t)i, 0);
        if (name && text_ends_with(name, EXTENSION))
            PUSH(arena, file->members, text_format(arena, "/%.*s", (int)(strlen(name) - strlen(EXTENSION)), name));
    }
    PUSH(arena, file->members, NULL);
    return file->members.count > 1 ? file : NULL;
}

const char *const *npz_members(const NpzFile *file) {
    return file->members.items;
}

const char *npz_unpack(const NpzFile *file, const char *path, PlainFile *npy) {
    enum { BEST_COMPRESSION = 1032 }; /* that deflate can reach */
    const char *name = text_format(file->arena, "%s%s", path + 1, EXTENSION);
    zip_stat_t status;
    zip_file_t *member = zip_stat(file->archive, name, 0, &status) == 0 ? zip_fopen(file->archive, name, 0) : NULL;
    if (!member)
        return zip_strerror(file->archive);
    arena_defer(file->arena, close_member, member);
    if (status.size / BEST_COMPRESSION > status.comp_size)
        return "the archive is damaged";
    char *bytes = arena_alloc(file->arena, status.size + 1);
    *npy = (PlainFile){bytes, (int64_t)status.size};
    /* The checksum is tested on reading past the end. */
    const bool whole =
        zip_fread(member, bytes, status.size) == npy->size && zip_fread(member, bytes + npy->size, 1) == 0;
    return whole ? NULL : "the archive is damaged";
}
