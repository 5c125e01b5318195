/* The run's directory. Nothing in it that gradpipe did not write is ever replaced or removed. */
#ifndef RUN_DIRECTORY_H
#define RUN_DIRECTORY_H

#include "run/lock.h"
#include "run/outputs.h"

/* These return false after reporting an error. */

/* Refuses a directory that another run is using; or that holds one, unless the job resumes or forces it. */
bool directory_is_free(Job *job, const char *directory, bool locked_by_us);
bool directory_has_room(Run *run, const char *directory, const Outputs *outputs); /* no file is in their way */
/* Writes every file beside its final name, and only then replaces what was there; the result goes last. */
bool directory_write(Run *run, const Outputs *outputs);
const char *directory_write_preview(Run *run, const void *bytes, size_t length); /* NULL, or why it failed */

/* Removes what killed runs left half written, but for what the run's checkpoint needs. */
void directory_tidy(const Run *run);
const Hdf5File *open_own_file(Arena *arena, const char *directory,
                              const char *name); /* NULL unless gradpipe wrote it */

#endif
