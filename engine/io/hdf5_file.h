/* Reading HDF5 files without the library's silent failures: lost values, absent sources and unwritten chunks. */
#ifndef IO_HDF5_FILE_H
#define IO_HDF5_FILE_H

#include "core/arena.h"
#include "gradpipe_op.h"
#include "io/hdf5_library.h"

typedef struct Hdf5File {
    Arena *arena; /* closes it */
    const char *name;
    hid_t id;
    const struct Hdf5File *linked_from; /* the file whose link or mapping led here, or NULL */
    /* Unless NULL, it is told of each other file that values are taken from. */
    void (*note)(void *context, const char *name);
    void *context;
} Hdf5File;

bool hdf5_recognise(const char *name);

/* Functions that can fail return NULL and set `*why`. */
Hdf5File *hdf5_open(Arena *arena, const char *name, const char **why);
gp_entry hdf5_entry(const Hdf5File *file, const char *path);
bool hdf5_is_same_object(const Hdf5File *file, const char *path, const char *other_path);
int hdf5_rank(const Hdf5File *file, const char *path);               /* -1 unless it is a dataset */
const char *hdf5_why_broken(const Hdf5File *file, const char *path); /* "links to ...", or "cannot be opened: ..." */
const char *const *hdf5_members(const Hdf5File *file, Arena *arena, const char *group); /* paths; NULL ends them */
const char *hdf5_text(const Hdf5File *file, Arena *arena, const char *path, const char *attribute);
const char *const *hdf5_texts(const Hdf5File *file, Arena *arena, const char *path, const char *attribute);

/* Shared with the writer. */
hid_t hdf5_open_id(const char *name);     /* for reading; any thread may call it */
hid_t hdf5_owned(Arena *arena, hid_t id); /* closed with the arena; passes a failure on */
hid_t hdf5_memory_type(Arena *arena, gp_dtype dtype, const char *real_name, const char *imag_name);
const char *hdf5_last_error(Arena *arena);
enum { HDF5_ERROR_BYTES = 512 };
const char *hdf5_copy_last_error(char text[HDF5_ERROR_BYTES]); /* returns a part of `text` */

#endif
