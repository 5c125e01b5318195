#include "input/input_log.h"

#include "core/path.h"

InputLog *input_log_create(Graph *graph, const gp_array *given) {
    Arena *arena = graph->arena;
    const Table empty = {.arena = arena};
    return NEW_WITH(arena, InputLog, arena, graph, empty, hasher_create(arena), .by_path = empty, .by_inode = empty,
                    .noted = empty, .given = given);
}

void input_log_note(InputLog *inputs, const char *root, const char *path) {
    const char *key = gp_printf(inputs->graph, "file\n%s\n%s", root, path);
    if (table_get_text(&inputs->noted, key))
        return;
    HashedFile *file = table_get_text(&inputs->by_path, path);
    if (!file && !(file = hasher_add(inputs->hasher, path)))
        return;
    table_set_text(&inputs->noted, key, file);
    table_set_text(&inputs->by_path, path, file);
    table_entry(&inputs->by_inode, (int64_t[]){file->stamp.device, file->stamp.inode}, 2 * sizeof(int64_t))->value =
        file;
    PUSH(inputs->arena, inputs->entries, (LoggedFile){text_format(inputs->arena, "%s", root), file});
}

void input_log_note_list(InputLog *inputs, const char *root, const char *const *paths, int count) {
    Fingerprint *names = fingerprint_begin(inputs->arena);
    for (int i = 0; i < count; i++)
        fingerprint_add(names, path_name(paths[i]), (int64_t)strlen(path_name(paths[i])) + 1);
    const LoggedFile entry = {text_format(inputs->arena, "%s", root), .listing = fingerprint_end(inputs->arena, names)};
    PUSH(inputs->arena, inputs->entries, entry);
}

static const char *use_key(Arena *arena, const char *point, const char *root) {
    return text_format(arena, "use\n%s\n%s", point ? point : "", root);
}

void input_log_note_use(InputLog *inputs, const char *point, const char *root) {
    table_set_text(&inputs->noted, use_key(inputs->graph->scratch, point, root), inputs);
}

bool input_log_was_used(const InputLog *inputs, Arena *scratch, const char *point, const char *root) {
    return table_get_text(&inputs->noted, use_key(scratch, point, root));
}

bool input_log_includes(const InputLog *inputs, const char *path) {
    FileStamp stamp;
    return file_stamp(path, &stamp) &&
           table_get(&inputs->by_inode, (int64_t[]){stamp.device, stamp.inode}, 2 * sizeof(int64_t));
}
