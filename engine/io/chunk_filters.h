/* The filters of HDF5 chunks that are undone here, on any thread, as the library would do it on one. */
#ifndef IO_CHUNK_FILTERS_H
#define IO_CHUNK_FILTERS_H

#include <hdf5.h>
#include <stdbool.h>

/* As The HDF Group has registered them. */
enum { FILTER_LZF = 32000, FILTER_BLOSC = 32001, FILTER_LZ4 = 32004, FILTER_BITSHUFFLE = 32008, FILTER_ZSTD = 32015 };

enum { FILTER_VALUES = 8 };

typedef struct {
    H5Z_filter_t id;
    unsigned values[FILTER_VALUES]; /* its settings; zeros beyond those that the file has */
} Filter;

bool filter_is_known(H5Z_filter_t id);
/* Returns the length of what it wrote to `out`, or 0 if the input is damaged or gives more than `room` bytes. */
size_t filter_undo(const Filter *filter, const uint8_t *in, size_t bytes, uint8_t *out, size_t room);
/* Whether the library can read the filter: by itself, through a plugin, or because it is taught to here. */
bool filter_make_available(H5Z_filter_t id);
/* Takes back what no open dataset needs. These cannot compress, and would keep the host from loading ones that can. */
void filters_withdraw(void);

#endif
