/* Reads pieces of a dataset, on any thread. */
#ifndef IO_HDF5_READ_H
#define IO_HDF5_READ_H

#include "io/hdf5_dataset.h"

/* All but the first are called with the library's lock, if a reader's thread may be at work. */
bool hdf5_read(const Readable *readable, ReadRequest *request);
hid_t hdf5_open_dataset(const Dataset *dataset);
void hdf5_select_piece(int rank, const Piece *piece, hid_t stored, hid_t memory);
/* `id` is the open dataset, or negative if it would not open. `as` gives the type of the result. */
bool hdf5_read_selection(const Dataset *as, hid_t id, hid_t stored, hid_t memory, ReadRequest *request);

#endif
