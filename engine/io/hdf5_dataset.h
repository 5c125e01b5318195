/* A dataset: hdf5_dataset.c describes it, hdf5_storage.c checks that its values are there, and hdf5_read.c reads it. */
#ifndef IO_HDF5_DATASET_H
#define IO_HDF5_DATASET_H

#include "gradpipe_op.h"
#include "io/hdf5_chunks.h"
#include "io/hdf5_file.h"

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
    int64_t plain_chunk[GP_MAX_RANK]; /* the shape of its chunks, if they have no filters; else zeros */
    const struct Mappings *mappings;  /* NULL unless it is virtual */
    const int64_t *frames;            /* the stored places of the first axis, or NULL */
    const char *gaps;                 /* NULL, or why some parts would read as a fill value that nobody chose */
} Dataset;

/* Describes `dataset->input_path` in `file`, which need not stay open. `depth` counts the virtual datasets above it.
 * Returns NULL, or why it cannot be read. */
const char *hdf5_describe(Dataset *dataset, const Hdf5File *file, gp_dtype precision, int depth);

/* Floats are read at `precision`. `frames`, unless NULL, picks `count` ascending places along the first axis. */
const Readable *hdf5_dataset(const Hdf5File *file, const char *path, gp_dtype precision, const int64_t *frames,
                             int64_t count, const char **why);
const Readable *hdf5_unfinished_dataset(const Hdf5File *file, const char *path,
                                        const gp_type *type); /* only of that type */
/* The same dataset, with the CF conventions that its attributes ask for; see conventions_apply. */
const Readable *hdf5_with_conventions(const Readable *readable, gp_dtype precision, bool as_floats);

#endif
