/* Hashes that tell whether two files, or two tensors, are the same. They guard against accidents, not forgery. */
#ifndef IO_FINGERPRINT_H
#define IO_FINGERPRINT_H

#include "core/text.h"

/* "xxh128:" and the 32 digits that `xxhsum -H2` prints. */
const char *fingerprint_bytes(Arena *arena, const void *data, int64_t bytes);
/* The same, of bytes that come in parts. */
typedef struct Fingerprint Fingerprint;
Fingerprint *fingerprint_begin(Arena *arena);
void fingerprint_add(Fingerprint *fingerprint, const void *data, int64_t bytes);
uint64_t fingerprint_so_far(const Fingerprint *fingerprint);
const char *fingerprint_end(Arena *arena, const Fingerprint *fingerprint);
/* The same of a whole file, or "unreadable". */
const char *fingerprint_file(Arena *arena, const char *path);
/* Of a file beyond 256 MiB this reads only 64 MiB, in evenly spread blocks, and starts with FINGERPRINT_SAMPLED. */
const char *fingerprint_sample(Arena *arena, const char *path);

#define FINGERPRINT_WHOLE "xxh128:"
#define FINGERPRINT_SAMPLED "xxh128-sampled:"
#define FINGERPRINT_UNHASHED "unhashed:"

/* What the file system says of a file. */
typedef struct {
    int64_t bytes;
    int64_t modified, changed; /* in nanoseconds; programs can set the first, but not the second */
    int64_t device, inode;
} FileStamp;

bool file_stamp(const char *path, FileStamp *stamp); /* false unless it is a regular file */
/* FINGERPRINT_UNHASHED with its size and modification time, for a file that would take too long to read. */
const char *fingerprint_stamp(Arena *arena, const FileStamp *stamp);

#endif
