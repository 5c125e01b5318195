/* An image is held as a sheet, [strips, height] of Lanes, whose strips are eight columns wide. Lines are only ever
 * transformed with the positive exponent, so a forward transform conjugates before and after. */
#include "common/image_fft.h"

#include "common/lanes_chirp.h"

struct ImageFft {
    AnyLinePlan down, across;
    Lanes factors[]; /* [strips of rows, width] */
};

bool image_fft_suits(int64_t height, int64_t width) {
    return suits_any_line(height) && suits_any_line(width);
}

int64_t image_fft_plan_bytes(int64_t height, int64_t width) {
    return (int64_t)sizeof(ImageFft) + strip_count(height) * width * (int64_t)sizeof(Lanes);
}

/* Odd, so that the strips of a row fall in different sets of the cache. */
GP_SHARED int64_t strip_pitch(int64_t height) {
    return height | 1;
}

GP_SHARED int64_t sheet_length(int64_t height, int64_t width) {
    return strip_count(width) * strip_pitch(height);
}

int64_t image_fft_scratch_bytes(int64_t height, int64_t width) {
    return 2 * sheet_length(height, width) * (int64_t)sizeof(Lanes);
}

const ImageFft *plan_image_fft(void *memory, int64_t height, int64_t width, const void *factors, bool conjugated) {
    ImageFft *fft = memory;
    plan_any_line(&fft->down, (int)height);
    plan_any_line(&fft->across, (int)width);
    const float scale = 1 / (float)(height * width);
    for (int64_t i = 0; factors && i < strip_count(height) * width; i++) {
        for (int l = 0; l < LANES; l++) {
            const float *factor =
                (const float *)factors + 2 * ((strip_start(i / width, height) + l) * width + i % width);
            fft->factors[i].re[l] = factor[0] * scale;
            fft->factors[i].im[l] = factor[1] * (conjugated ? -scale : scale);
        }
    }
    return fft;
}

/* Imaginary parts are multiplied by `sign`. */
GP_SHARED void load_sheet(const ImageFft *fft, const float *image, float sign, Lanes *sheet) {
    const int64_t height = fft->down.length, width = fft->across.length;
    for (int64_t y = 0; y < height; y++) {
        for (int64_t strip = 0; strip < strip_count(width); strip++) {
            Lanes z = load_lanes(image + 2 * (y * width + strip_start(strip, width)));
            Lanes *to = sheet + strip * strip_pitch(height) + y;
            to->re = z.re;
            to->im = z.im * sign;
        }
    }
}

/* `place` says where each row lies in a strip; NULL if they are in order. */
GP_SHARED void store_sheet(const ImageFft *fft, const Lanes *sheet, const short *place, float sign, float *image) {
    const int64_t height = fft->down.length, width = fft->across.length;
    for (int64_t y = 0; y < height; y++) {
        for (int64_t strip = 0; strip < strip_count(width); strip++) {
            const Lanes *z = sheet + strip * strip_pitch(height) + (place ? place[y] : y);
            store_lanes((Lanes){z->re, z->im * sign}, image + 2 * (y * width + strip_start(strip, width)));
        }
    }
}

GP_SHARED void transform_columns(const ImageFft *fft, Lanes *sheet) {
    for (int64_t strip = 0; strip < strip_count(fft->across.length); strip++)
        transform_any_line(&fft->down, sheet + strip * strip_pitch(fft->down.length));
}

/* From the sheet that transform_columns left to another, in order. To filter is to transform there and back. */
GP_SHARED void transform_rows(const ImageFft *fft, const Lanes *from, bool filtering, Lanes *to) {
    const int64_t height = fft->down.length, width = fft->across.length;
    for (int64_t rows = 0; rows < strip_count(height); rows++) {
        Lanes line[LONGEST_LINE], filtered[LONGEST_LINE];
        const int64_t top = strip_start(rows, height);
        for (int64_t strip = 0; strip < strip_count(width); strip++)
            transpose_outputs(from + strip * strip_pitch(height), fft->down.place + top,
                              line + strip_start(strip, width));
        transform_any_line(&fft->across, line);
        if (filtering) {
            for (int64_t x = 0; x < width; x++) {
                const Lanes *factor = &fft->factors[rows * width + x], *conjugate = &line[fft->across.place[x]];
                filtered[x].re = factor->re * conjugate->re + factor->im * conjugate->im;
                filtered[x].im = factor->im * conjugate->re - factor->re * conjugate->im;
            }
            transform_any_line(&fft->across, filtered);
        }
        for (int64_t strip = 0; strip < strip_count(width); strip++)
            transpose_outputs(filtering ? filtered : line, fft->across.place + strip_start(strip, width),
                              to + strip * strip_pitch(height) + top);
    }
}

GP_VECTORISED void transform_image(const ImageFft *fft, gp_fft_kind kind, const void *in, void *out, void *scratch) {
    Lanes *first = scratch, *second = first + sheet_length(fft->down.length, fft->across.length);
    const float sign = kind == GP_FFT_FORWARD ? -1 : 1;
    load_sheet(fft, in, sign, first);
    transform_columns(fft, first);
    transform_rows(fft, first, false, second);
    store_sheet(fft, second, NULL, sign, out);
}

GP_VECTORISED void filter_image(const ImageFft *fft, const void *in, void *out, void *scratch) {
    Lanes *first = scratch, *second = first + sheet_length(fft->down.length, fft->across.length);
    load_sheet(fft, in, -1, first);
    transform_columns(fft, first);
    transform_rows(fft, first, true, second);
    transform_columns(fft, second);
    store_sheet(fft, second, fft->down.place, 1, out);
}
