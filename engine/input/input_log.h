/* The inputs that a job has opened. Lowering fills the log as it opens them, and `store` reads it to record their
 * hashes and to keep from overwriting them. */
#ifndef INPUT_INPUT_LOG_H
#define INPUT_INPUT_LOG_H

#include "io/file_hasher.h"
#include "ir/graph.h"

typedef struct {
    const char *root;    /* the path that an input of the recipe names */
    HashedFile *file;    /* one that was read on its account; NULL for a list of files */
    const char *listing; /* the fingerprint of such a list's names */
} LoggedFile;

typedef struct {
    Arena *arena;
    Graph *graph;
    Table opened; /* handles and lists of files, by path and dtype, so that each is opened once */
    FileHasher *hasher;
    VECTOR(LoggedFile) entries;
    Table by_path, by_inode;
    Table noted; /* pairs of a root and a path, and of a sweep point and a root */

    const gp_array *given;           /* in the caller's memory; the last has no name. May be NULL */
    VECTOR(const Readable *) arrays; /* the same, once they are checked */
    const char *began_in;            /* of a rerun: the first run's working directory; otherwise NULL */
} InputLog;

InputLog *input_log_create(Graph *graph, const gp_array *given);

void input_log_note(InputLog *inputs, const char *root, const char *path);
void input_log_note_list(InputLog *inputs, const char *root, const char *const *paths, int count);
/* `point` is a sweep point's name, or NULL. Each point records only the inputs that it has used. */
void input_log_note_use(InputLog *inputs, const char *point, const char *root);
bool input_log_was_used(const InputLog *inputs, Arena *scratch, const char *point, const char *root);
bool input_log_includes(const InputLog *inputs, const char *path); /* under any name */

#endif
