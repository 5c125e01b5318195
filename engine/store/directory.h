/* Writes the files of a run's directory. A file in it is replaced or removed only if gradpipe wrote it, nobody has
 * changed it since, and the run does not read it. */
#ifndef STORE_DIRECTORY_H
#define STORE_DIRECTORY_H

#include "store/outputs.h"

#define SWEEP_TABLE_NAME "sweep.csv"

/* These return false after reporting an error. */

/* Refuses a directory that another run is using; or that holds one, unless the job resumes or forces it. */
bool directory_is_free(const Command *command, const char *directory, bool locked_by_us);
bool directory_has_room(RunDirectory *run_dir, const Outputs *outputs); /* no file is in their way */
/* Writes every file beside its final name, and only then replaces what was there; the result goes last. */
bool directory_write(RunDirectory *run_dir, const Outputs *outputs);

const char *directory_write_preview(RunDirectory *run_dir, const void *bytes,
                                    size_t length); /* NULL, or why it failed */
void directory_write_failure_report(RunDirectory *run_dir);

bool directory_has_outputs(Arena *arena, const char *directory, const Hdf5File *result); /* all that it lists */
/* Removes what killed and failed runs left, but for what the run's checkpoint needs. */
void directory_tidy(const RunDirectory *run_dir);

#endif
