/* Hashes whole files on a thread of its own, beside the run that reads them. After its first seconds it works only a
 * small share of the time, so that a run which waits for the disk is not slowed. */
#ifndef IO_FILE_HASHER_H
#define IO_FILE_HASHER_H

#include "io/fingerprint.h"

typedef struct FileHasher FileHasher;

typedef struct {
    const char *path;
    FileStamp stamp;          /* when it was added */
    Fingerprint *fingerprint; /* this and what follows are the hasher's */
    int64_t hashed_bytes;
    enum { HASH_PENDING, HASH_DONE, HASH_FAILED } state;
    const char *hash; /* NULL until a wait has found it done */
} HashedFile;

FileHasher *hasher_create(Arena *arena);
HashedFile *hasher_add(FileHasher *hasher, const char *path); /* NULL unless it is a regular file */
void hasher_start(FileHasher *hasher);                        /* on the files so far */

/* Waits for the smallest 512 MiB of these files, and for the rest if that takes about 2 s or less. */
void hasher_wait(FileHasher *hasher, HashedFile *const *files, int count);

#endif
