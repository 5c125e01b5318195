/* Boxes in rows, each below those that it takes from. Pointing at one lights up its arrows. */
#ifndef REPORT_DIAGRAM_H
#define REPORT_DIAGRAM_H

#include "core/text.h"

typedef struct {
    const char *name, *detail;
    const char *kind; /* a class in the style sheet */
    VECTOR(int) inputs;
} DiagramBox;

void html_diagram(Text *page, const DiagramBox *boxes, int count);

#endif
