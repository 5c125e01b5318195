#include "io/file_list.h"

#include "core/path.h"
#include "core/table.h"
#include "io/file_order.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static const char DIGITS[] = "0123456789";

bool file_list_is_pattern(const char *path) {
    return strpbrk(path, "*?[") && access(path, F_OK) != 0;
}

/* ---- Listing ---- */

/* Folders that exist are taken as they are written, whatever their names hold. */
static const char *escaped(Arena *arena, const char *pattern) {
    const char *folder = path_directory(arena, pattern);
    while (folder[0] && access(folder, F_OK) != 0)
        folder = path_directory(arena, folder);
    Text text = {.arena = arena};
    for (const char *c = folder; *c; c++)
        text_add(&text, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    text_add(&text, "%s", pattern + strlen(folder));
    return text_string(&text);
}

static void free_matches(void *matches) {
    globfree(matches);
}

static FileList matching(Arena *arena, const char *pattern) {
    glob_t *matches = NEW(arena, glob_t);
    FileList files = {0};
    if (glob(escaped(arena, pattern), GLOB_MARK, NULL, matches) != 0)
        return files;
    arena_defer(arena, free_matches, matches);
    for (size_t i = 0; i < matches->gl_pathc; i++)
        if (!text_ends_with(matches->gl_pathv[i], "/"))
            PUSH(arena, files, matches->gl_pathv[i]);
    return files;
}

/* ---- The sequence in a folder ---- */

typedef struct {
    const char *key;
    FileList files;
} NameGroup;

typedef VECTOR(NameGroup *) NameGroups;

static int largest_first(const void *first, const void *second) {
    const NameGroup *a = *(NameGroup *const *)first;
    const NameGroup *b = *(NameGroup *const *)second;
    return a->files.count != b->files.count ? b->files.count - a->files.count : strcmp(a->key, b->key);
}

static NameGroups group_by(Arena *arena, const FileList *files, const char *(*key_of)(Arena *arena, const char *name)) {
    NameGroups groups = {0};
    Table by_key = {.arena = arena};
    for (int i = 0; i < files->count; i++) {
        const char *key = key_of(arena, path_name(files->items[i]));
        NameGroup *group = table_get_text(&by_key, key);
        if (!group) {
            group = NEW_WITH(arena, NameGroup, key);
            table_set_text(&by_key, key, group);
            PUSH(arena, groups, group);
        }
        PUSH(arena, group->files, files->items[i]);
    }
    if (groups.count > 0)
        qsort(groups.items, (size_t)groups.count, sizeof(NameGroup *), largest_first);
    return groups;
}

/* In lower case, and with .tiff as .tif. A number after the last dot is no extension. */
static const char *extension_of(Arena *arena, const char *name) {
    const char *dot = strrchr(name, '.');
    char *extension = text_format(arena, "%s", dot && dot[1 + strspn(dot + 1, DIGITS)] ? dot : "");
    for (char *c = extension; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text_equal(extension, ".tiff") ? ".tif" : extension;
}

/* The name without its extension, and with * for each number. */
static const char *series_of(Arena *arena, const char *name) {
    const char *stem = extension_of(arena, name)[0] ? path_stem(arena, name) : name;
    Text series = {.arena = arena};
    for (const char *c = stem; *c;) {
        const size_t number = strspn(c, "0123456789.+-");
        const bool is_number = strcspn(c, DIGITS) < number;
        text_add_bytes(&series, is_number ? "*" : c, 1);
        c += is_number ? number : 1;
    }
    return text_string(&series);
}

/* Logs lie beside the images, and are passed over. So may flats, which must not be taken for more of them. */
static const char *choose_sequence(Arena *arena, const char *folder, FileList *files) {
    static const char *const NOTES[] = {".txt", ".log", ".json", ".xml", ".yaml", ".csv", ".ini", ".mdoc", ".db", NULL};
    FileList others = {0};
    for (int i = 0; i < files->count; i++)
        if (text_find(NOTES, extension_of(arena, path_name(files->items[i]))) < 0)
            PUSH(arena, others, files->items[i]);
    const NameGroups kinds = group_by(arena, others.count > 0 ? &others : files, extension_of);
    const char *extension = kinds.items[0]->key;
    if (kinds.count > 1 && kinds.items[1]->files.count == kinds.items[0]->files.count)
        return text_format(arena, "it holds as many %s files as %s files; choose with a pattern, such as '%s'",
                           extension, kinds.items[1]->key,
                           path_join(arena, folder, text_format(arena, "*%s", extension)));
    *files = kinds.items[0]->files;
    const NameGroups series = group_by(arena, files, series_of);
    if (series.count == 1 || series.items[0]->files.count == 1)
        return NULL;
    const char *first = series.items[0]->files.items[0];
    const char *pattern = text_format(arena, "%s%s", series.items[0]->key, extension[0] ? strrchr(first, '.') : "");
    return text_format(arena, "'%s' is not named like '%s'; choose with a pattern, such as '%s'",
                       series.items[1]->files.items[0], first, path_join(arena, folder, pattern));
}

const char *file_list_read(Arena *arena, const char *path, FileList *files) {
    const bool is_pattern = file_list_is_pattern(path);
    *files = matching(arena, is_pattern ? path : path_join(arena, path, "*"));
    if (files->count == 0)
        return is_pattern ? "no file matches this pattern" : "it is a directory with no files in it";
    const char *why = is_pattern ? NULL : choose_sequence(arena, path, files);
    if (!why && files->count > MOST_LISTED_FILES)
        return text_format(arena, "its %d files are beyond the limit of %d", files->count, MOST_LISTED_FILES);
    file_list_sort(arena, files);
    return why;
}
