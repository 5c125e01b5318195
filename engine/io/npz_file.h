/* NumPy's .npz files: zip archives with a .npy file for each array. */
#ifndef IO_NPZ_FILE_H
#define IO_NPZ_FILE_H

#include "io/plain_file.h"

typedef struct NpzFile NpzFile;

/* NULL if it is not one; and with `*why` set, if it is an archive that is damaged. */
const NpzFile *npz_open(Arena *arena, const PlainFile *bytes, const char **why);
const char *const *npz_members(const NpzFile *file); /* "/name" for each array; NULL ends them */
/* Unpacks one of those whole, into the file's arena. Returns NULL, or why it could not. */
const char *npz_unpack(const NpzFile *file, const char *path, PlainFile *npy);

#endif
