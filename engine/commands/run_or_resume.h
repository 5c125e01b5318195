/* The real pass of one run in its directory: it starts afresh, carries on from a checkpoint, or finds the run finished.
 * Rank 0 alone holds the directory and writes to it. */
#ifndef COMMANDS_RUN_OR_RESUME_H
#define COMMANDS_RUN_OR_RESUME_H

#include "store/outputs.h"

/* `used` is as for first_values_define. False if the run failed or stopped. */
bool run_or_resume(RunDirectory *run_dir, const bool *used);
bool run_is_finished(RunDirectory *run_dir); /* this very run, with all its files, is there */
bool run_to_outputs(RunDirectory *run_dir, const bool *used, Outputs *outputs); /* the work, short of writing it */

#endif
