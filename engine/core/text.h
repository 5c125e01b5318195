/* Building strings, and suggesting the word that a user meant. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include "core/arena.h"
#include "gradpipe_op.h"

#include <stdarg.h>
#include <string.h>

/* Start one as {.arena = arena}. */
typedef struct {
    Arena *arena;
    VECTOR(char) bytes;
} Text;

void text_add(Text *text, const char *format, ...) GP_PRINTF(2, 3);
void text_add_bytes(Text *text, const void *bytes, size_t length);
const char *text_string(const Text *text);

char *text_format(Arena *arena, const char *format, ...) GP_PRINTF(2, 3);
char *text_format_list(Arena *arena, const char *format, va_list arguments) GP_PRINTF(2, 0);
char *text_copy(Arena *arena, const char *start, size_t length);
const char *text_join(Arena *arena, const char *const *words, const char *separator); /* NULL ends `words` */
const char *text_with_number(Arena *arena, const char *text, int64_t number);         /* in place of "{}" */
const char *text_of_bytes(Arena *arena, int64_t bytes);                               /* "1.50 GiB" */

/* A text file as UTF-8, with no byte-order mark and no line that ends in CR alone. It is UTF-8 unless it has such a
 * mark, and bytes that do not fit become TEXT_UNDECODED. A NUL follows the result. */
char *text_decode(Arena *arena, const char *bytes, size_t size, size_t *length);
#define TEXT_UNDECODED "\ufffd"

static inline bool text_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_ends_with(const char *text, const char *ending); /* in either case */
int text_find(const char *const *words, const char *word); /* its place, or -1 */

/* Start one as {.typed = word}, and offer it each valid word. */
typedef struct {
    const char *typed, *nearest;
    int distance;
} Guess;

void guess_offer(Guess *guess, const char *word);
const char *guess_text(Arena *arena, const Guess *guess); /* "; did you mean 'x'?", or "" */
/* The same among a few words, which are listed if none is near. */
const char *guess_among(Arena *arena, const char *typed, const char *const *words);

#endif
