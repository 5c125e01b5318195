#include "store/messages.h"

static const char NOTES[] = "/messages/notes", WARNINGS[] = "/messages/warnings";

static void write_list(Hdf5Writer *writer, const char *path, Text *list) {
    if (list && list->bytes.count > 0)
        hdf5_write_texts(writer, path, &(const char *){text_string(list)}, 1);
}

void messages_write(const Diagnostics *diagnostics, Hdf5Writer *writer) {
    write_list(writer, NOTES, diagnostics->notes);
    write_list(writer, WARNINGS, diagnostics->warnings);
}

/* With the indented lines that follow it, which show its place in the recipe. */
static size_t message_length(const char *text) {
    const char *end = text;
    do {
        end += strcspn(end, "\n");
        end += *end == '\n';
    } while (*end == ' ');
    return (size_t)(end - text);
}

static void restore_list(Arena *arena, const Hdf5File *file, const char *path, Text *list) {
    const char *const *stored = hdf5_entry(file, path) == GP_DATASET ? hdf5_texts(file, arena, path, NULL) : NULL;
    for (const char *rest = stored && stored[0] ? stored[0] : ""; *rest; rest += message_length(rest))
        diagnostics_keep(list, text_copy(arena, rest, message_length(rest)));
}

void messages_restore(Diagnostics *diagnostics, const Hdf5File *file) {
    Arena *arena = arena_create(diagnostics->arena);
    restore_list(arena, file, NOTES, diagnostics->notes);
    restore_list(arena, file, WARNINGS, diagnostics->warnings);
    arena_destroy(arena);
}
