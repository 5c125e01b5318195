/* A dataset: hdf5_dataset.c describes it, hdf5_storage.c checks that its values are there, and hdf5_read.c reads it. */
#ifndef IO_HDF5_DATASET_H
#define IO_HDF5_DATASET_H

#include "io/hdf5_chunks.h"
#include "io/hdf5_links.h"

typedef struct {
    Readable readable;
    Arena *arena;
    const Hdf5File *input; /* the open file that it was asked of, and its path there */
    const char *input_path;
    const char *file_name;  /* of the other file that holds it, which is opened for each read; or NULL */
    const char *path;       /* in the file that holds it */
    const char *raw_folder; /* of the raw files that hold its values, or NULL */
    hid_t stored_type, memory_type, packed_type;
    ChunkFilters filters;
    const struct Mappings *mappings; /* NULL unless it is virtual */
    const int64_t *frames;           /* the stored places of the first axis, or NULL */
    const char *gaps;                /* NULL, or why some parts would read as a fill value that nobody chose */
} Dataset;

/* Describes `dataset->input_path` in `file`, which need not stay open. `depth` counts the virtual datasets above it.
 * Returns NULL, or why it cannot be read. */
const char *hdf5_describe(Dataset *dataset, const Hdf5File *file, gp_dtype precision, int depth);

/* hdf5_storage.c. Returns NULL, or why the values of a dataset that is not virtual cannot be read. */
const char *hdf5_check_storage(Dataset *dataset, Arena *scratch, const Hdf5Object *object, hid_t creation);
bool hdf5_has_chosen_fill(hid_t creation);
bool hdf5_is_written(const Dataset *dataset, hid_t selection); /* none of its gaps lies there */

/* hdf5_read.c. All but the first are called with the library's lock, if a reader's thread may be at work. */
bool hdf5_read(const Readable *readable, ReadRequest *request);
hid_t hdf5_open_dataset(const Dataset *dataset);
void hdf5_select_piece(int rank, const Piece *piece, hid_t stored, hid_t memory);
/* `id` is the open dataset, or negative if it would not open. `as` gives the type of the result. */
bool hdf5_read_selection(const Dataset *as, hid_t id, hid_t stored, hid_t memory, ReadRequest *request);

#endif
