#include "report/html.h"

#include "core/shipped.h"

enum { LONGEST_LINE = 400, LONGEST_VERBATIM = 32 << 10, MOST_ROWS = 200 };

void html_begin(Text *page, const char *title) {
    text_add(page, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" "
                   "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n"
                   "<link rel=\"icon\" href=\"data:,\">\n");
    html_element(page, "title", title);
    text_add(page, "<style>\n%s</style>\n</head>\n<body>\n", shipped_file("engine/report/style.css")->text);
}

void html_end(Text *page) {
    text_add(page, "</body>\n</html>\n");
}

/* The length of the valid UTF-8 character there, or 0. A path need not be UTF-8, but the page must. */
static size_t character_length(const unsigned char *c) {
    const size_t length = c[0] < 0x80 ? 1 : c[0] < 0xc2 ? 0 : c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : c[0] < 0xf5 ? 4 : 0;
    for (size_t i = 1; i < length; i++)
        if ((c[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

void html_text(Text *page, const char *text, size_t longest) {
    const char *c = text;
    while (*c && (size_t)(c - text) < longest) {
        const size_t length = character_length((const unsigned char *)c);
        const char *entity = *c == '<'   ? "&lt;"
                             : *c == '>' ? "&gt;"
                             : *c == '&' ? "&amp;"
                             : *c == '"' ? "&quot;"
                             : !length   ? "\ufffd"
                                         : NULL;
        text_add_bytes(page, entity ? entity : c, entity ? strlen(entity) : length);
        c += length ? length : 1;
    }
    if (*c)
        text_add(page, "\u2026");
}

static void add_element(Text *page, const char *tag, const char *text, size_t longest) {
    text_add(page, "<%s>", tag);
    html_text(page, text, longest);
    text_add(page, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void html_element(Text *page, const char *tag, const char *text) {
    add_element(page, tag, text, tag[0] == 'p' ? LONGEST_VERBATIM : LONGEST_LINE);
}

HtmlTable html_table(Text *page, const char *class_name) {
    text_add(page, "<div class=\"scrolls\"><table class=\"%s\">\n", class_name);
    return (HtmlTable){page};
}

void html_row(HtmlTable *table, const char *const *cells) {
    if (++table->rows > MOST_ROWS)
        return;
    text_add(table->page, "<tr>");
    for (int i = 0; cells[i]; i++)
        html_element(table->page, i ? "td" : "th", cells[i]);
    text_add(table->page, "</tr>\n");
}

void html_end_table(const HtmlTable *table) {
    text_add(table->page, "</table></div>\n");
    if (table->rows > MOST_ROWS)
        text_add(table->page, "<p class=\"aside\">%d more rows are left out.</p>\n", table->rows - MOST_ROWS);
}
