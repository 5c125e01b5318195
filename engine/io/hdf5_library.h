/* The HDF5 library itself, which the program that hosts gradpipe may use too. */
#ifndef IO_HDF5_LIBRARY_H
#define IO_HDF5_LIBRARY_H

#include "core/arena.h"

#include <hdf5.h>

/* Waits until no other job has the library, and silences it. It is left as it was found when `job` is destroyed. */
void hdf5_borrow(Arena *job);
void hdf5_forgo_clean_up(void); /* at exit, where a file that could not be closed would crash it */

/* The library may not be thread-safe. Whatever uses it while a loop over batches runs holds this lock. */
void hdf5_lock(void);
void hdf5_unlock(void);

#endif
