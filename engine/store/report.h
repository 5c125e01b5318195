/* What a run's report.html says. The folder `report` has the parts that it is drawn with. */
#ifndef STORE_REPORT_H
#define STORE_REPORT_H

#include "store/outputs.h"

#define REPORT_NAME "report.html"
#define FAILURE_REPORT_NAME "report-failed.html"

/* Makes room in the first outputs' thumbnails, which the writing of the result then feeds. */
void report_prepare(RunDirectory *run_dir, const Outputs *outputs);
/* `outputs` is NULL for a run that failed. */
const char *report_page(RunDirectory *run_dir, Arena *arena, const Outputs *outputs);
const char *report_write(RunDirectory *run_dir, const Outputs *outputs, const char *path); /* NULL, or why not */

#endif
