#include "ptycho/patches.h"

#include <string.h>

CPU_KERNEL(cut_patches, PatchesArgs) {
    const Windows *w = &args->windows;
#pragma omp parallel for if (w->batch * w->planes * w->height * w->width > 32768)
    for (int64_t image = 0; image < w->batch * w->planes; image++) {
        const real *window = (const real *)args->object + window_start(w, image / w->planes, image % w->planes);
        real *patch = (real *)args->patches + image * w->height * w->width;
        for (int64_t y = 0; y < w->height; y++)
            memcpy(patch + y * w->width, window + y * w->columns, (size_t)w->width * sizeof(real));
    }
}

GP_VECTORISED static void add_to_row(const PatchesArgs *args, int64_t plane, int64_t y) {
    const Windows *w = &args->windows;
    real *row = (real *)args->object + (plane * w->rows + y) * w->columns;
    if (!args->accumulate)
        memset(row, 0, (size_t)w->columns * sizeof(real));
    for (int64_t position = 0; position < w->batch; position++) {
        Corner corner = window_corner(w, position);
        int64_t inside = y - corner.top;
        if (inside < 0 || inside >= w->height)
            continue;
        const int64_t first = ((position * w->planes + plane) * w->height + inside) * w->width;
        const real *from = args->patches;
        real *to = row + corner.left;
        for (int64_t x = 0; x < w->width; x++)
            to[x] += from ? from[first + x] : 1;
    }
}

CPU_KERNEL(add_patches, PatchesArgs) {
    const Windows *w = &args->windows;
#pragma omp parallel for schedule(static, 8) if (w->planes * w->rows * w->columns > 32768)
    for (int64_t row = 0; row < w->planes * w->rows; row++)
        add_to_row(args, row / w->rows, row % w->rows);
}
