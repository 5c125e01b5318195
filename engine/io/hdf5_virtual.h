/* Virtual datasets. The library reads a source that it cannot open as fill values, and reports success; it also keeps
 * every source open. So the mappings are followed here, one source at a time. */
#ifndef IO_HDF5_VIRTUAL_H
#define IO_HDF5_VIRTUAL_H

#include "gradpipe_op.h"
#include "io/hdf5_dataset.h"

typedef struct {
    const Dataset *source;
    hid_t target, taken; /* selections of equal size: in the virtual dataset, and in the source */
    hsize_t low[GP_MAX_RANK], high[GP_MAX_RANK]; /* the bounds of the target, both included */
    bool is_shift;                               /* both are boxes of one shape and type */
    hsize_t source_low[GP_MAX_RANK];
} Mapping;

typedef struct Mappings {
    VECTOR(Mapping) all;
    const void *fill; /* of the stored type, for what no mapping covers; NULL if all is covered */
} Mappings;

/* hdf5_virtual.c. `file` holds the dataset. Returns NULL, or why it cannot be read. */
const char *hdf5_describe_virtual(Dataset *dataset, const Hdf5File *file, hid_t creation, gp_dtype precision,
                                  int depth);

#endif
