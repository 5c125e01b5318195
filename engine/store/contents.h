/* What goes into result.h5 and the outputs' own files. A streamed tensor goes to both at once. */
#ifndef STORE_CONTENTS_H
#define STORE_CONTENTS_H

#include "store/outputs.h"

/* Writes the outputs' files, and the result, to these paths. NULL, or why the one at `*failed` is not whole; the
 * result counts as following the files. */
const char *contents_write(RunDirectory *run_dir, const Outputs *outputs, const char *const *paths, const char *result,
                           int *failed);
bool contents_follow(RunDirectory *run_dir,
                     const Outputs *outputs); /* does another rank's share of that work, and writes nothing */
void contents_write_record(RunDirectory *run_dir, Arena *arena,
                           Hdf5Writer *writer); /* the history and the provenance */

#endif
