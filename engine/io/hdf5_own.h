/* Reading back what hdf5_writer.c wrote. */
#ifndef IO_HDF5_OWN_H
#define IO_HDF5_OWN_H

#include "core/readable.h"
#include "io/hdf5_file.h"

/* These are for files that gradpipe wrote, and return NULL or 0 if the thing is not there. */
const void *hdf5_read_whole(const Hdf5File *file, Arena *arena, const char *path, gp_type *type); /* as it is stored */
const char *hdf5_read_bytes(const Hdf5File *file, Arena *arena, const char *path); /* from hdf5_write_bytes */
int64_t hdf5_integer_label(const Hdf5File *file, const char *name);
/* As it is stored. The file need not stay open. NULL after setting `*why`. */
const Readable *hdf5_own_dataset(const Hdf5File *file, Arena *arena, const char *path, const char **why);

#endif
