/* A tensor that stays in its file until a part of it is wanted. */
#ifndef CORE_READABLE_H
#define CORE_READABLE_H

#include "core/arena.h"
#include "core/packing.h"
#include "gradpipe_op.h"

/* Elements start + i step, for i below count, on each axis. Steps are positive. */
typedef struct {
    int64_t start[GP_MAX_RANK], step[GP_MAX_RANK], count[GP_MAX_RANK];
} Window;

Window window_of_all(const gp_type *type);

/* A window, and the place in the result of its first element. */
typedef struct {
    Window window;
    int64_t to[GP_MAX_RANK];
} Piece;

/* Pieces that fill a row-major result. They are asked for together, so that a chunk which several touch is inflated
 * once. */
typedef struct {
    const Piece *pieces;
    int64_t count;
    int64_t shape[GP_MAX_RANK];
    void *out;
    bool packed;   /* narrow integers stay as they are stored */
    int threads;   /* that may work on it */
    char why[512]; /* it failed */
} ReadRequest;

typedef struct Readable {
    gp_type type;
    const char *name;
    /* Any thread may call it, so it uses no arena. */
    bool (*read)(const struct Readable *readable, ReadRequest *request);
    Packing packing;
    int64_t chunk[GP_MAX_RANK]; /* what is compressed as one; zeros if nothing is */
    uint64_t selection;         /* tells apart those that have the same name */
    int count_bits;             /* of integers that are stored narrower than their dtype; else 0 */
    bool is_computed;           /* by the run's stages, so a dry pass knows only its type */
} Readable;

/* Fills `out` densely. Returns NULL, or why it could not. */
const char *readable_read(Arena *arena, const Readable *readable, const Window *window, void *out);
bool request_fail(ReadRequest *request, const char *format, ...) GP_PRINTF(2, 3); /* returns false */

/* Serves a request from an array that is at hand. `first` and `step` count elements. */
typedef void (*RowReader)(const Readable *readable, int64_t first, int64_t step, int64_t count, void *out);
void request_read_rows(const ReadRequest *request, const Readable *readable, RowReader read_row);

/* Steps through the rows of a box: every axis but the last. Start with zeros; false after the last row. */
bool box_next_row(int rank, const int64_t *count, int64_t *index);

#endif
