/* Paths, and whole small files. */
#ifndef CORE_PATH_H
#define CORE_PATH_H

#include "core/text.h"

/* `path` as seen from `directory`, which may be NULL or "" for the working directory. "~/" is the home directory. */
const char *path_join(Arena *arena, const char *directory, const char *path);
const char *path_directory(Arena *arena, const char *path); /* "" if it names none */
const char *path_name(const char *path);                    /* without its directory */
const char *path_stem(Arena *arena, const char *path);      /* without directory and extension */
bool path_is_file(const char *path);
bool path_is_same_file(const char *a, const char *b);
bool path_stays_inside(const char *path); /* it names a file, and is relative, with no "." or ".." among its parts */
/* The first folder on the way to `name` that is a symlink to somewhere outside `directory`, or NULL. */
const char *path_link_out_of(Arena *arena, const char *directory, const char *name);

/* These leave the cause in errno when they fail. */
bool path_make_directories(Arena *arena, const char *path);
/* The content with a NUL after it, or NULL. More than `limit` bytes is EFBIG. */
char *path_read(Arena *arena, const char *path, size_t limit, size_t *length);
bool path_write(const char *path, const void *data, size_t length);
bool path_create(const char *path, const void *data, size_t length); /* replaces nothing, and leaves no part behind */

/* A file appears whole or not at all: write to path_partial(path), then publish that. */
const char *path_partial(Arena *arena, const char *path);
bool path_publish(Arena *arena, const char *partial, const char *path);
/* Has the disk begin on what the file holds so far, so that publishing waits less. Errors are left for that to find. */
void path_start_writeback(const char *path);
bool path_publish_in(const char *directory, const char *partial, const char *path); /* for a thread with no arena */

#endif
