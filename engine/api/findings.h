/* Reports what a program's kernels have found in their data: faults, and the counts of notices. */
#ifndef API_FINDINGS_H
#define API_FINDINGS_H

#include "api/program.h"

bool findings_exist(const gp_program *program, const Findings *findings);

/* These are called inside family_work, and clear what they report. */
void findings_report(const gp_program *program, Findings *findings, Arena *arena);
bool findings_report_posted(Family *family, Arena *arena); /* by a GPU so far; false if one is a mistake */

#endif
