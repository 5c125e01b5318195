/* A tensor that stays in its file until a part of it is wanted. */
#ifndef CORE_READABLE_H
#define CORE_READABLE_H

#include "core/type.h"

/* Elements start + i step, for i below count, on each axis. Steps are positive. */
typedef struct {
    int64_t start[GP_MAX_RANK], step[GP_MAX_RANK], count[GP_MAX_RANK];
} Window;

typedef struct Readable {
    gp_type type;
    const char *name;
    /* Fills `out` densely. Returns NULL, or why it could not. */
    const char *(*read)(const struct Readable *readable, const Window *window, void *out);
} Readable;

#endif
