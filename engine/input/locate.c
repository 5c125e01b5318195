#include "input/locate.h"

#include "core/path.h"
#include "io/file_list.h"

#include <unistd.h>

/* Without each "folder/..", for when the folder has gone with the recipe that it held. */
static const char *without_detours(Arena *arena, const char *path) {
    char *text = text_format(arena, "%s", path);
    for (char *up = strstr(text, "/../"); up; up = strstr(up + 1, "/../")) {
        char *folder = up;
        while (folder > text && folder[-1] != '/')
            folder--;
        if (folder < up && folder[0] != '.') {
            memmove(folder, up + 4, strlen(up + 4) + 1);
            return without_detours(arena, text);
        }
    }
    return text;
}

const char *input_locate(const InputLog *inputs, const char *path) {
    const char *began = inputs->began_in;
    if (began && file_list_is_pattern(path)) {
        const char *folder = path_directory(inputs->graph->scratch, path);
        const char *found = input_locate(inputs, folder[0] ? folder : ".");
        return text_equal(found, ".") ? path : path_join(inputs->graph->scratch, found, path_name(path));
    }
    const char *spellings[] = {path, without_detours(inputs->graph->scratch, path)};
    for (int i = 0; began && i < COUNT_OF(spellings); i++) {
        const char *there = path_join(inputs->graph->scratch, began, spellings[i]);
        if (access(there, F_OK) == 0 && !path_is_same_file(there, spellings[i]))
            return there;
        if (access(spellings[i], F_OK) == 0)
            return spellings[i];
    }
    return path;
}
