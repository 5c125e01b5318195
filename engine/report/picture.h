/* From the samples of thumbnails to colours, and to PNG. */
#ifndef REPORT_PICTURE_H
#define REPORT_PICTURE_H

#include "report/thumbnails.h"

typedef enum { COLOURS_GREY, COLOURS_HEAT, COLOURS_DIVERGING, COLOURS_CYCLIC } Colours;

extern const char *const COLOUR_NAMES[]; /* ends with NULL */

typedef struct {
    uint8_t red, green, blue;
} Rgb;

typedef struct {
    const Panel *panel;
    const char *part; /* "amplitude" or "phase"; "" for a real tensor */
    const double *values;
    double low, high; /* at the ends of the colours */
    Colours colours;
} Picture;

Rgb colour_at(Colours colours, double fraction);
const double *panel_reals(Arena *arena, const Thumbnails *thumbnails, const Panel *panel); /* amplitudes, if complex */

/* thumbnails_picture_count of them. The limits leave out the lowest and the highest 0.5% of the samples. */
Picture *thumbnails_pictures(Arena *arena, const Thumbnails *thumbnails);

#endif
