/* The hashes of a run's inputs, and whether those have changed. */
#ifndef STORE_INPUT_FACTS_H
#define STORE_INPUT_FACTS_H

#include "store/provenance.h"

/* Of those that this point has used so far. With `sampled`, only a few are read, and those in part. */
Facts input_facts(Arena *arena, const InputLog *inputs, const SweepPoint *point, bool sampled);
Fact input_file_fact(Arena *arena, const char *path); /* of a file that the job has not opened; it is not read */

/* Whether the file that `now` names holds what `earlier` recorded. It may have to read it, and then keeps the hash. */
bool input_file_is_same(Arena *arena, const Fact *earlier, Fact *now);
/* False after reporting one that has changed since the job opened it, so that what was computed cannot be trusted. */
bool inputs_are_unchanged(const InputLog *inputs, const SweepPoint *point);

#endif
