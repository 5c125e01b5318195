/* The files that a job reads: which they are, their hashes, and whether they have changed. */
#ifndef INPUT_INPUT_LOG_H
#define INPUT_INPUT_LOG_H

#include "store/provenance.h"

/* Called as files are opened. `root` is the path that an input names, and `path` a file read on its account. */
void input_files_note(Job *job, const char *root, const char *path);
void input_files_note_list(Job *job, const char *root, const char *const *paths,
                           int count); /* of a folder or pattern */
void input_files_note_use(Run *run, const char *root);
bool input_files_include(const Job *job, const char *path);

void input_files_start_hashing(Job *job);
/* Those that this variant has used so far. With `sampled`, only a few are read, and those in part. */
Facts input_files_facts(Arena *arena, Job *job, const SweepPoint *point, bool sampled);
Fact input_file_fact(Arena *arena, const char *path); /* of a file that the job has not opened; it is not read */

/* Whether the file that `now` names holds what `earlier` recorded. It may have to read it, and then keeps the hash. */
bool input_file_is_same(Arena *arena, const Fact *earlier, Fact *now);
/* False after reporting one that has changed since the job opened it, so that what was computed cannot be trusted. */
bool input_files_are_unchanged(Run *run);

#endif
