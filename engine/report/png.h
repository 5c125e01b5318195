/* Pictures as PNG, by libpng. */
#ifndef REPORT_PNG_H
#define REPORT_PNG_H

#include "report/picture.h"

typedef struct {
    const void *bytes; /* NULL if libpng ran out of memory */
    size_t length;
} Png;

Png png_of_picture(Arena *arena, const Picture *picture);
/* In Mollweide's projection. Rows go from north to south, and columns east from longitude 0. */
Png png_of_globe(Arena *arena, const Picture *picture, int64_t height);
Png png_side_by_side(Arena *arena, const Picture *pictures, int count);
Png png_of_colours(Arena *arena, const Rgb *pixels, int64_t height, int64_t width);

#endif
