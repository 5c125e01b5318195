/* report.html, and the preview of a running stage. */
#ifndef STORE_REPORT_H
#define STORE_REPORT_H

#include "store/outputs.h"

#define REPORT_NAME "report.html"
#define FAILURE_REPORT_NAME "report-failed.html"
#define PREVIEW_NAME "preview.png"

/* Makes room in the first outputs' portraits, which the writing of the result then feeds. */
void report_prepare(Run *run, const Outputs *outputs);
/* `outputs` is NULL for a run that failed. Returns NULL, or why it could not. */
const char *report_write(Run *run, const Outputs *outputs, const char *path);
void report_add_graph(Run *run, Text *page, const Outputs *outputs); /* in report_graph.c */

/* preview.c */
typedef struct Preview Preview;

/* Inside graph_try, once the variables are live. NULL if its value is null. */
Preview *preview_create(Arena *arena, Run *run, const Stage *stage);
bool preview_refresh(Preview *preview, bool finished); /* if it is due; false after reporting an error */

#endif
