/* The library reads chunks that were never written, and the missing end of a raw file, as fill values, and reports
 * success. So whether the values are there is found out before any is read. */
#ifndef IO_HDF5_STORAGE_H
#define IO_HDF5_STORAGE_H

#include "io/hdf5_dataset.h"
#include "io/hdf5_links.h"

/* Returns NULL, or why the values of a dataset that is not virtual cannot be read. */
const char *hdf5_check_storage(Dataset *dataset, Arena *scratch, const Hdf5Object *object, hid_t creation);
bool hdf5_has_chosen_fill(hid_t creation);
bool hdf5_is_written(const Dataset *dataset, hid_t selection); /* none of its gaps lies there */

#endif
