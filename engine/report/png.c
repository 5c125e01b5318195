#include "report/png.h"

#include <math.h>
#include <png.h>

/* The places in a palette. */
enum { LEVELS = 254, NOT_FINITE = LEVELS, CLEAR, PALETTE_SIZE };
enum { GAP = 4 }; /* pixels between pictures */

static const Rgb NOT_FINITE_COLOUR = {0, 200, 90};

static Png encode(Arena *arena, png_image image, const void *pixels, const void *palette) {
    image.version = PNG_IMAGE_VERSION;
    image.flags = PNG_IMAGE_FLAG_FAST;
    png_alloc_size_t length = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = arena_alloc(arena, length);
    return png_image_write_to_memory(&image, bytes, &length, 0, pixels, 0, palette) ? (Png){bytes, length} : (Png){0};
}

/* Halves keep the difference of the largest doubles finite. */
static double fraction_of(const Picture *picture, double value) {
    const double low = picture->low / 2;
    const double high = picture->high / 2;
    return low == high ? 0.5 : fmin(fmax((value / 2 - low) / (high - low), 0), 1);
}

static uint8_t level_at(const Picture *picture, int64_t sample) {
    const double value = picture->values[sample];
    return isfinite(value) ? (uint8_t)lround(fraction_of(picture, value) * (LEVELS - 1)) : NOT_FINITE;
}

static Png encode_levels(Arena *arena, const uint8_t *levels, int64_t height, int64_t width, Colours colours) {
    struct {
        Rgb colour;
        uint8_t alpha;
    } palette[PALETTE_SIZE] = {[NOT_FINITE] = {NOT_FINITE_COLOUR, 255}};
    for (int i = 0; i < LEVELS; i++) {
        palette[i].colour = colour_at(colours, i / (LEVELS - 1.0));
        palette[i].alpha = 255;
    }
    return encode(arena,
                  (png_image){.width = (png_uint_32)width,
                              .height = (png_uint_32)height,
                              .format = PNG_FORMAT_RGBA_COLORMAP,
                              .colormap_entries = PALETTE_SIZE},
                  levels, palette);
}

Png png_of_picture(Arena *arena, const Picture *picture) {
    const int64_t height = picture->panel->height;
    const int64_t width = picture->panel->width;
    uint8_t *levels = NEW_ARRAY(arena, uint8_t, height * width);
    for (int64_t i = 0; i < height * width; i++)
        levels[i] = level_at(picture, i);
    return encode_levels(arena, levels, height, width, picture->colours);
}

Png png_of_globe(Arena *arena, const Picture *picture, int64_t height) {
    const Panel *panel = picture->panel;
    const int64_t width = 2 * height;
    uint8_t *levels = NEW_ARRAY(arena, uint8_t, height * width);
    for (int64_t y = 0; y < height; y++) {
        const double angle = asin(1 - (2.0 * (double)y + 1) / (double)height);
        const double half_width = cos(angle);
        const double latitude = asin((2 * angle + sin(2 * angle)) / M_PI);
        const int64_t row = (int64_t)((0.5 - latitude / M_PI) * (double)panel->height);
        for (int64_t x = 0; x < width; x++) {
            const double turns = (((double)x + 0.5) / (double)width - 0.5) / half_width;
            const int64_t column = (int64_t)((turns + 1) * (double)panel->width + 0.5) % panel->width;
            levels[y * width + x] = fabs(turns) > 0.5 ? CLEAR : level_at(picture, row * panel->width + column);
        }
    }
    return encode_levels(arena, levels, height, width, picture->colours);
}

Png png_of_colours(Arena *arena, const Rgb *pixels, int64_t height, int64_t width) {
    uint8_t *greys = NEW_ARRAY(arena, uint8_t, height * width);
    bool is_grey = true;
    for (int64_t i = 0; is_grey && i < height * width; i++) {
        greys[i] = pixels[i].red;
        is_grey = pixels[i].red == pixels[i].green && pixels[i].red == pixels[i].blue;
    }
    return encode(arena,
                  (png_image){.width = (png_uint_32)width,
                              .height = (png_uint_32)height,
                              .format = is_grey ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB},
                  is_grey ? (const void *)greys : pixels, NULL);
}

Png png_side_by_side(Arena *arena, const Picture *pictures, int count) {
    int64_t height = 0;
    int64_t width = -GAP;
    for (int i = 0; i < count; i++) {
        height = MAX(pictures[i].panel->height, height);
        width += pictures[i].panel->width + GAP;
    }
    Rgb *pixels = NEW_ARRAY(arena, Rgb, height * width);
    Rgb *corner = pixels;
    for (const Picture *p = pictures; p < pictures + count; corner += p->panel->width + GAP, p++) {
        const double *value = p->values;
        for (int64_t y = 0; y < p->panel->height; y++)
            for (int64_t x = 0; x < p->panel->width; x++, value++)
                corner[y * width + x] =
                    isfinite(*value) ? colour_at(p->colours, fraction_of(p, *value)) : NOT_FINITE_COLOUR;
    }
    return png_of_colours(arena, pixels, height, width);
}
