/* The parts of a page that needs no network and runs no script. Every text that they are given is escaped. */
#ifndef REPORT_HTML_H
#define REPORT_HTML_H

#include "core/text.h"

void html_begin(Text *page, const char *title);
void html_end(Text *page);
void html_text(Text *page, const char *text, size_t longest); /* cuts what is longer */
/* `tag` may have attributes. Only "p" and "pre" hold more than a line. */
void html_element(Text *page, const char *tag, const char *text);

/* A table, of which only the first rows are shown. */
typedef struct {
    Text *page;
    int rows;
} HtmlTable;

HtmlTable html_table(Text *page, const char *class_name);
void html_row(HtmlTable *table, const char *const *cells); /* the first is its heading; ends with NULL */
void html_end_table(const HtmlTable *table);
#define HTML_ROW(table, ...) html_row(table, (const char *const[]){__VA_ARGS__, NULL})

#endif
