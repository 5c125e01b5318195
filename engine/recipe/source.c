#include "recipe/source.h"

#include "core/path.h"

#include <errno.h>
#include <iconv.h>

/* NULL if it is not UTF-16. Without a mark, the zero byte of a first ASCII character tells. */
static const char *utf16_encoding(const unsigned char *bytes, size_t length) {
    if (length < 2)
        return NULL;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

/* Converts as far as it can. Returns whether that was all. */
static bool convert(Arena *arena, const char *encoding, char **text, size_t *length) {
    size_t room = 2 * *length, left = *length;
    char *in = *text, *out = *text = arena_alloc(arena, room + 1);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter != -1) {
        iconv(converter, &in, &left, &out, &room);
        iconv_close(converter);
    }
    *length = (size_t)(out - *text);
    return left == 0;
}

const Source *source_load(Arena *arena, Diagnostics *diagnostics, const char *path, const char *what,
                          Location named_at) {
    size_t length;
    char *text = path_read(arena, path, LARGEST_SOURCE, &length);
    if (!text) {
        report_mistake(diagnostics, named_at, "cannot read the %s '%s': %s", what, path,
                       errno == EFBIG ? "it is beyond the limit of 16 MiB" : strerror(errno));
        return NULL;
    }
    const char *utf16 = utf16_encoding((const unsigned char *)text, length);
    bool whole = convert(arena, utf16 ? utf16 : "UTF-8", &text, &length);
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3, length -= 3;
    for (char *c = strchr(text, '\r'); c; c = strchr(c + 1, '\r')) /* classic Mac line ends */
        if (c[1] != '\n')
            *c = '\n';
    Source *source = NEW(arena, Source);
    *source = (Source){text_format(arena, "%s", path), path_directory(arena, path), text, (int)strlen(text)};
    if (whole && (size_t)source->length == length)
        return source;
    report_mistake(diagnostics, (Location){source, source->length, 1},
                   "this %s is not UTF-8 or UTF-16 text from here on; save it as UTF-8", what);
    return NULL;
}

const Source *source_of_text(Arena *arena, const char *name, const char *text) {
    return arena_copy(arena, &(Source){name, "", text, (int)strlen(text)}, sizeof(Source));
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
