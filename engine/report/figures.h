/* Thumbnails on the page: pictures with their colour bars, curves, or a table. */
#ifndef REPORT_FIGURES_H
#define REPORT_FIGURES_H

#include "core/text.h"
#include "report/thumbnails.h"

/* `headings` name a table's columns and `captions` its rows. They end with NULL; there may be none. */
void html_thumbnails(Text *page, const Thumbnails *thumbnails, const char *const *headings,
                     const char *const *captions);

#endif
