/* The filters of HDF5 chunks that are undone here, on any thread, as the library would do it on one. */
#ifndef IO_CHUNK_FILTERS_H
#define IO_CHUNK_FILTERS_H

#include <hdf5.h>
#include <stdbool.h>

enum { FILTER_LZF = 32000 };

bool filter_is_known(H5Z_filter_t filter);
/* Returns the length of what it wrote to `out`, or 0 if the input is damaged or gives more than `room` bytes. */
size_t filter_undo(H5Z_filter_t filter, size_t element_size, const uint8_t *in, size_t bytes, uint8_t *out,
                   size_t room);
void filter_shuffle(size_t element_size, const uint8_t *in, size_t bytes, uint8_t *out);
/* Teaches the library to read lzf, which h5py writes but does not install. */
void filter_register_lzf(void);

#endif
