#include "core/text.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <unicode/ucnv.h>

void text_add_bytes(Text *text, const void *bytes, size_t length) {
    RESERVE(text->arena, text->bytes, text->bytes.count + (int)length + 1);
    if (length > 0)
        memcpy(text->bytes.items + text->bytes.count, bytes, length);
    text->bytes.count += (int)length;
    text->bytes.items[text->bytes.count] = '\0';
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *added = text_format_list(text->arena, format, arguments);
    va_end(arguments);
    text_add_bytes(text, added, strlen(added));
}

const char *text_string(const Text *text) {
    return text->bytes.items ? text->bytes.items : "";
}

char *text_format_list(Arena *arena, const char *format, va_list arguments) {
    char brief[256] = ""; /* most texts fit, and are then formatted only once */
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    if (size <= sizeof brief)
        return text_copy(arena, brief, size - 1);
    char *text = arena_alloc(arena, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

char *text_copy(Arena *arena, const char *start, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), start, length);
}

const char *text_join(Arena *arena, const char *const *words, const char *separator) {
    Text text = {.arena = arena};
    for (int i = 0; words[i]; i++)
        text_add(&text, "%s%s", i ? separator : "", words[i]);
    return text_string(&text);
}

const char *text_with_number(Arena *arena, const char *text, int64_t number) {
    const char *gap = strstr(text, "{}");
    return gap ? text_format(arena, "%.*s%lld%s", (int)(gap - text), text, (long long)number, gap + 2) : text;
}

const char *text_of_bytes(Arena *arena, int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double amount = (double)bytes;
    int unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    return text_format(arena, "%.*f %s", unit ? 2 : 0, amount, units[unit]);
}

char *text_decode(Arena *arena, const char *bytes, size_t size, size_t *length) {
    UErrorCode status = U_ZERO_ERROR;
    int32_t mark = 0;
    const char *marked = ucnv_detectUnicodeSignature(bytes, (int32_t)size, &mark, &status);
    const char *encoding = marked ? marked : "UTF-8";
    const int32_t needed = ucnv_convert("UTF-8", encoding, NULL, 0, bytes + mark, (int32_t)size - mark, &status);
    char *text = arena_alloc(arena, (size_t)needed + 1);
    ucnv_convert("UTF-8", encoding, text, needed, bytes + mark, (int32_t)size - mark, &(UErrorCode){U_ZERO_ERROR});
    for (char *c = strchr(text, '\r'); c; c = strchr(c + 1, '\r'))
        if (c[1] != '\n')
            *c = '\n';
    *length = (size_t)needed;
    return text;
}

bool text_ends_with(const char *text, const char *ending) {
    size_t length = strlen(text);
    size_t tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

int text_find(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (text_equal(words[i], word))
            return i;
    return -1;
}

enum { LONGEST_WORD = 63 };

static int least(int a, int b) {
    return MIN(a, b);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int change = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + change);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void guess_offer(Guess *guess, const char *word) {
    size_t typed = strlen(guess->typed);
    size_t offered = strlen(word);
    if (typed > LONGEST_WORD || offered > LONGEST_WORD)
        return;
    int distance = edit_distance(guess->typed, (int)typed, word, (int)offered);
    bool near = distance <= ((int)typed + 2) / 3 && distance < (int)typed;
    if (near && (!guess->nearest || distance < guess->distance)) {
        guess->nearest = word;
        guess->distance = distance;
    }
}

const char *guess_text(Arena *arena, const Guess *guess) {
    return guess->nearest ? text_format(arena, "; did you mean '%s'?", guess->nearest) : "";
}

const char *guess_among(Arena *arena, const char *typed, const char *const *words) {
    Guess guess = {.typed = typed};
    for (int i = 0; words[i]; i++)
        guess_offer(&guess, words[i]);
    if (guess.nearest || !words[0])
        return guess_text(arena, &guess);
    return text_format(arena, "; expected one of: %s", text_join(arena, words, ", "));
}
