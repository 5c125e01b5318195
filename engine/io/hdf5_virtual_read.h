/* Reads a virtual dataset from its sources. Where mappings overlap, the later one wins, as in the library. */
#ifndef IO_HDF5_VIRTUAL_READ_H
#define IO_HDF5_VIRTUAL_READ_H

#include "io/hdf5_dataset.h"

/* Call it without the library's lock. */
bool hdf5_read_virtual(const Dataset *dataset, ReadRequest *request);

#endif
