#include "core/shipped.h"

const Source *shipped_file(const char *path) {
    for (const Source *file = SHIPPED_FILES; file->name; file++)
        if (text_equal(file->name, path))
            return file;
    return NULL;
}

const char *const *shipped_names(Arena *arena, const char *folder) {
    VECTOR(const char *) names = {0};
    size_t length = strlen(folder);
    for (const Source *file = SHIPPED_FILES; file->name; file++)
        if (strncmp(file->name, folder, length) == 0 && !strchr(file->name + length, '/'))
            PUSH(arena, names, text_copy(arena, file->name + length, strcspn(file->name + length, ".")));
    PUSH(arena, names, NULL);
    return names.items;
}
