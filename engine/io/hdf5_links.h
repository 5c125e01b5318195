/* Following links between HDF5 files. The library would lock each file that it comes to, hide why one does not open,
 * and not say which it has read. */
#ifndef IO_HDF5_LINKS_H
#define IO_HDF5_LINKS_H

#include "io/hdf5_file.h"

typedef struct {
    hid_t id;             /* negative if it cannot be opened */
    const Hdf5File *file; /* that holds it */
    const char *path;     /* in that file, through no soft or external link */
    const char *why;      /* it cannot be opened, as what may follow its path in a sentence */
    bool broken;          /* its name is there, but leads to nothing that opens */
} Hdf5Object;

/* The object, and the files on the way to it, are closed with `arena`. */
Hdf5Object hdf5_open_object(Arena *arena, const Hdf5File *file, const char *path);
Hdf5Object hdf5_find_object(Arena *arena, const Hdf5File *file, const char *path); /* opens only the files */

/* Where the library would find a file that `from` names, or NULL. `variable` is the environment's list of folders. */
const char *hdf5_find_file(Arena *arena, const Hdf5File *from, const char *name, const char *variable);
const char *hdf5_prefix_folder(Arena *arena, const Hdf5File *from, const char *prefix); /* with ${ORIGIN} replaced */
const Hdf5File *hdf5_open_linked(Arena *arena, const Hdf5File *from, const char *path, const char **why);
void hdf5_note_files(const Hdf5File *file); /* this one, and those that led to it */

#endif
