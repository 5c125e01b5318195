/* Windows cut from a stack of planes, and the transpose, in which each pixel adds up the windows that cover it. */
#ifndef KERNELS_PATCHES_H
#define KERNELS_PATCHES_H

#include "common/kernel.h"

typedef struct {
    int64_t batch, planes;
    int64_t rows, columns;  /* of a plane of the object */
    int64_t height, width;  /* of a window */
    const int64_t *corners; /* [batch, 2] */
    gp_reporter reporter;
} Windows;

typedef struct {
    Windows windows;
    void *object;    /* [planes, rows, columns] */
    void *patches;   /* [batch, planes, height, width]; add_patches takes NULL for ones */
    bool accumulate; /* into the object */
} PatchesArgs;

DECLARE_KERNEL(cut_patches, PatchesArgs)
DECLARE_KERNEL(add_patches, PatchesArgs)

typedef struct {
    int64_t top, left;
} Corner;

/* A window that leaves the object is reported, and moved into it. */
GP_SHARED Corner window_corner(const Windows *w, int64_t position) {
    Corner corner = {w->corners[2 * position], w->corners[2 * position + 1]};
    if (corner.top < 0 || corner.left < 0 || corner.top > w->rows - w->height || corner.left > w->columns - w->width) {
        gp_report(w->reporter, position);
        corner.top = corner.left = 0;
    }
    return corner;
}

/* The place in the object of a window's first pixel. */
GP_SHARED int64_t window_start(const Windows *w, int64_t position, int64_t plane) {
    Corner corner = window_corner(w, position);
    return (plane * w->rows + corner.top) * w->columns + corner.left;
}

#endif
