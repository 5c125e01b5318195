/* The hidden list of the files that gradpipe wrote in a directory, with their fingerprints. It tells them from the
 * user's, and from those that the user has changed since; and it outlasts result.h5, which workflow managers remove. */
#ifndef STORE_MANIFEST_H
#define STORE_MANIFEST_H

#include "io/hdf5_file.h"

/* Each line is a fingerprint, a space and a name, and ends with a NUL. A name may have several lines. */
#define MANIFEST_NAME ".gradpipe.files"

typedef struct Manifest Manifest;

typedef enum { FILE_ABSENT, FILE_OWN, FILE_CHANGED, FILE_FOREIGN } Ownership;

/* Names are relative to the directory. */
Manifest *manifest_read(Arena *arena, const char *directory);
Ownership manifest_ownership(const Manifest *manifest, const char *name);
const char *const *manifest_names(Arena *arena, const Manifest *manifest); /* ends with NULL */

/* Before `partial` replaces a file, both count as ours, so that a kill between the two leaves no stranger. */
void manifest_expect(Manifest *manifest, const char *name, const char *partial);
void manifest_confirm(Manifest *manifest, const char *const *names); /* as they are now; NULL ends them */
void manifest_forget(Manifest *manifest, const char *name);
bool manifest_write(const Manifest *manifest, bool durably); /* false with errno */
/* All of that for one file: it takes the place of `name`, unless what is there is not ours. NULL, or why not. */
const char *manifest_publish(Manifest *manifest, const char *name, const char *partial, bool durably);

/* NULL unless gradpipe wrote it. */
const Hdf5File *open_own_file(Arena *arena, const char *directory, const char *name);
/* The name of a file in a locked directory until it is whole. What is still under it goes with the arena. */
const char *partial_until_freed(Arena *arena, const char *path);

#endif
