#include "report/html.h"

#include "core/shipped.h"

#include <unicode/utf8.h>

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

/* A path need not be UTF-8, but the page must. */
void html_text(Text *page, const char *text, size_t longest) {
    int32_t end = 0;
    while (text[end] && (size_t)end < longest) {
        const int32_t start = end;
        UChar32 c;
        U8_NEXT(text, end, -1, c);
        const char *entity = c == '<'   ? "&lt;"
                             : c == '>' ? "&gt;"
                             : c == '&' ? "&amp;"
                             : c == '"' ? "&quot;"
                             : c < 0    ? TEXT_UNDECODED
                                        : NULL;
        text_add_bytes(page, entity ? entity : text + start, entity ? strlen(entity) : (size_t)(end - start));
    }
    if (text[end])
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
