/* The finished parts of split stages, one HDF5 file each in a hidden folder of the run. They last as long as the
 * checkpoint does. Any rank may write them. These are the solver's hooks, and their context is a RunDirectory. */
#ifndef STORE_PART_FILES_H
#define STORE_PART_FILES_H

#include "store/run_directory.h"

bool part_file_exists(void *context, const Stage *stage, int64_t part);
/* These return false after reporting an error. `kept` follows the stage's `keep`. */
bool part_file_write(void *context, const Stage *stage, int64_t part, const HostTensor *kept);
bool part_file_read(void *context, const Stage *stage, int64_t part, const Readable **kept, bool with_histories);
void part_files_remove(const RunDirectory *run_dir);

#endif
