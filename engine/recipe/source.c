#include "recipe/source.h"

#include "core/path.h"

#include <errno.h>

const Source *source_load(Arena *arena, Diagnostics *diagnostics, const char *path, const char *what,
                          Location named_at) {
    size_t length;
    char *text = path_read(arena, path, LARGEST_SOURCE, &length);
    if (!text) {
        report_mistake(diagnostics, named_at, "cannot read the %s '%s': %s", what, path,
                       errno == EFBIG ? "it is beyond the limit of 16 MiB" : strerror(errno));
        return NULL;
    }
    text = text_decode(arena, text, length, &length);
    Source *source =
        NEW_WITH(arena, Source, text_format(arena, "%s", path), path_directory(arena, path), text, (int)strlen(text));
    if ((size_t)source->length == length)
        return source;
    report_mistake(diagnostics, (Location){source, source->length, 1},
                   "this %s is not text from here on; save it as UTF-8", what);
    return NULL;
}

const Source *source_of_text(Arena *arena, const char *name, const char *text) {
    return NEW_WITH(arena, Source, name, "", text, (int)strlen(text));
}

const char *source_lookalike(const char *character) {
    static const char *const known[][2] = {{"\u00a0", "a no-break space"}, {"\u2018", "a curly quote"},
                                           {"\u2019", "a curly quote"},    {"\u201c", "a curly quote"},
                                           {"\u201d", "a curly quote"},    {"\u2212", "a typeset minus sign"},
                                           {"\u2013", "a dash"},           {"\u00d7", "a multiplication sign"}};
    for (int i = 0; i < COUNT_OF(known); i++)
        if (strncmp(character, known[i][0], strlen(known[i][0])) == 0)
            return known[i][1];
    return NULL;
}
