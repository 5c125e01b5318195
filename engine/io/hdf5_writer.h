/* Writing HDF5 files as h5py would read them. They hold no timestamps, so equal contents give equal bytes.
 * Errors are sticky, and hdf5_finish returns the first. */
#ifndef IO_HDF5_WRITER_H
#define IO_HDF5_WRITER_H

#include "core/arena.h"
#include "gradpipe_op.h"

#include <hdf5.h>

typedef struct Hdf5Writer Hdf5Writer;

Hdf5Writer *hdf5_create(Arena *arena, const char *name); /* with no name, it writes nothing */
/* These make the groups on the way to `path`. */
void hdf5_write_group(Hdf5Writer *writer, const char *path);
void hdf5_write(Hdf5Writer *writer, const char *path, const gp_type *type, const void *data);
/* Makes a dataset that is not empty, and returns its offset in the file. The caller writes its bytes there after
 * hdf5_finish, with no need of the library. */
int64_t hdf5_reserve(Hdf5Writer *writer, const char *path, const gp_type *type);
void hdf5_write_text(Hdf5Writer *writer, const char *path, const char *text);
void hdf5_write_texts(Hdf5Writer *writer, const char *path, const char *const *texts, int count);
void hdf5_write_bytes(Hdf5Writer *writer, const char *path, const char *text); /* as uint8, as it may not be UTF-8 */
void hdf5_attribute(Hdf5Writer *writer, const char *path, const char *name, const char *text);
void hdf5_number_attribute(Hdf5Writer *writer, const char *path, const char *name, const double *numbers,
                           int64_t count);
void hdf5_label_integer(Hdf5Writer *writer, const char *name, int64_t value); /* an attribute of the root */
bool hdf5_link(Hdf5Writer *writer, const char *path, const char *target); /* a soft one; false if the path is taken */
const char *hdf5_finish(Hdf5Writer *writer);                              /* closes it; NULL, or why it is not whole */

/* For hdf5_rows.c. */
hid_t hdf5_check(Hdf5Writer *writer, hid_t result); /* notes a failure, and passes it on */
bool hdf5_sync(Hdf5Writer *writer); /* until the next call, the file on disk is whole and holds what was written */
bool hdf5_write_at(Hdf5Writer *writer, int64_t address, const void *data, int64_t bytes); /* without the library */
hid_t hdf5_create_dataset(Hdf5Writer *writer, const char *path, const gp_type *type, hid_t options);

#endif
