#include "core/diagnostics.h"

enum { MOST_MESSAGES = 100, CONTEXT_BYTES = 100, KEPT_WARNING_BYTES = 30000 };

Diagnostics *diagnostics_create(Arena *arena, const gp_listener *listener) {
    return NEW_WITH(arena, Diagnostics, .arena = arena, .listener = listener, .said = {.arena = arena},
                    .found = {.arena = arena});
}

int location_line(Location where) {
    int line = 1;
    for (int i = 0; i < where.offset; i++)
        line += where.source->text[i] == '\n';
    return line;
}

Location location_of_line(const Source *source, int line) {
    const char *start = source->text;
    for (const char *end; line > 1 && (end = strchr(start, '\n')); line--)
        start = end + 1;
    start += strspn(start, " \t");
    return (Location){source, (int)(start - source->text), (int)strcspn(start, "\r\n")};
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

static int characters(const char *start, const char *end) {
    int count = 0;
    for (; start < end; start++)
        count += !continues_character(*start);
    return count;
}

/* The source line with the place underlined. Only the near part of a very long line is shown. */
static void add_excerpt(Text *text, int number, const char *line, const char *place, int length) {
    const char *end = place + strcspn(place, "\r\n");
    if (place - line > CONTEXT_BYTES)
        line = place - CONTEXT_BYTES;
    if (end - place > CONTEXT_BYTES)
        end = place + CONTEXT_BYTES;
    while (continues_character(*line))
        line++;
    while (continues_character(*end))
        end++;
    text_add(text, "%5d | %.*s\n      | ", number, (int)(end - line), line);
    for (const char *c = line; c < place; c++)
        if (!continues_character(*c))
            text_add_bytes(text, *c == '\t' ? "\t" : " ", 1);
    text_add(text, "^");
    for (int i = characters(place, length < end - place ? place + length : end); i > 1; i--)
        text_add(text, "~");
    text_add(text, "\n");
}

static const char *compose(Arena *arena, Location where, const char *label, const char *message) {
    Text text = {.arena = arena};
    if (!where.source) {
        text_add(&text, "gradpipe: %s: %s\n", label, message);
        return text_string(&text);
    }
    const char *place = where.source->text + where.offset;
    const char *line = place;
    while (line > where.source->text && line[-1] != '\n')
        line--;
    int number = location_line(where);
    text_add(&text, "%s:%d:%d: %s: %s\n", where.source->name, number, characters(line, place) + 1, label, message);
    add_excerpt(&text, number, line, place, where.length);
    return text_string(&text);
}

static void say(Diagnostics *diagnostics, gp_severity severity, const char *text) {
    if (diagnostics->listener->message)
        diagnostics->listener->message(diagnostics->listener->context, severity, text);
}

void diagnostics_keep(Text *list, const char *message) {
    if (list && list->bytes.count < KEPT_WARNING_BYTES && !strstr(text_string(list), message))
        text_add(list, text_ends_with(message, "\n") ? "%s" : "%s\n", message);
}

/* `status` is what it makes of the run: GP_DONE for a warning. */
GP_PRINTF(5, 0)
static void report(Diagnostics *diagnostics, gp_status status, const char *label, Location where, const char *format,
                   va_list arguments) {
    if (diagnostics->muted && diagnostics->keeps_muted && status != GP_DONE)
        diagnostics->last_muted = text_format_list(diagnostics->arena, format, arguments);
    if (diagnostics->muted)
        return;
    bool first_error = status != GP_DONE && diagnostics->errors++ == 0;
    if (first_error)
        diagnostics->status = status;
    if (diagnostics->said.count > MOST_MESSAGES && !first_error)
        return;
    Arena *arena = arena_create(diagnostics->arena);
    const char *message = text_format_list(arena, format, arguments);
    const char *text = compose(arena, diagnostics->placeless ? NOWHERE : where, label, message);
    if (first_error)
        diagnostics->first_error = text_format(diagnostics->arena, "%s", text);
    if (status == GP_DONE)
        diagnostics_keep(diagnostics->warnings, text);
    if (!table_get_text(&diagnostics->said, text)) {
        table_set_text(&diagnostics->said, text, diagnostics);
        say(diagnostics, status == GP_DONE ? GP_WARNING : GP_ERROR, text);
        if (diagnostics->said.count == MOST_MESSAGES + 1)
            say(diagnostics, GP_WARNING, "gradpipe: further messages are not shown\n");
    }
    arena_destroy(arena);
}

#define DEFINE_REPORT(name, status, label)                                                                             \
    void name(Diagnostics *diagnostics, Location where, const char *format, ...) {                                     \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        report(diagnostics, status, label, where, format, arguments);                                                  \
        va_end(arguments);                                                                                             \
    }

DEFINE_REPORT(report_mistake, GP_MISTAKE, "error")
DEFINE_REPORT(report_failure, GP_FAILED, "error")
DEFINE_REPORT(report_warning, GP_DONE, "warning")
DEFINE_REPORT(report_context, GP_DONE, "note")

GP_PRINTF(2, 0) static void note(Diagnostics *diagnostics, const char *format, va_list arguments) {
    Arena *arena = arena_create(diagnostics->arena);
    say(diagnostics, GP_NOTE, text_format(arena, "%s\n", text_format_list(arena, format, arguments)));
    arena_destroy(arena);
}

void report_note(Diagnostics *diagnostics, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    note(diagnostics, format, arguments);
    va_end(arguments);
}

void report_finding(Diagnostics *diagnostics, const char *text) {
    if (diagnostics->muted)
        return;
    diagnostics_keep(diagnostics->notes, text);
    if (table_get_text(&diagnostics->found, text))
        return;
    table_set_text(&diagnostics->found, text, diagnostics);
    report_note(diagnostics, "%s", text);
}

void report_stop(Diagnostics *diagnostics, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    note(diagnostics, format, arguments);
    va_end(arguments);
    diagnostics->status = GP_STOPPED;
    diagnostics->errors++;
    diagnostics->muted = true;
}

void report_output(Diagnostics *diagnostics, const char *text) {
    if (diagnostics->listener->print)
        diagnostics->listener->print(diagnostics->listener->context, text);
}

void report_exhaustion(const gp_listener *listener) {
    if (listener && listener->message)
        listener->message(listener->context, GP_ERROR, "gradpipe: error: out of memory on the host\n");
}
