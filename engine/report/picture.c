#include "report/picture.h"

#include "core/type.h"

#include <math.h>
#include <stdlib.h>

enum { ANCHORS = 5, RANKED_SAMPLES = 4096 };

static const double TAIL = 0.005;

const char *const COLOUR_NAMES[] = {"grey", "heat", "diverging", "cyclic", NULL};

Rgb colour_at(Colours colours, double fraction) {
    static const double anchors[][ANCHORS][3] = {
        [COLOURS_HEAT] = {{10, 10, 45}, {90, 25, 120}, {190, 55, 85}, {245, 145, 35}, {252, 245, 180}},
        [COLOURS_DIVERGING] = {{20, 60, 140}, {115, 165, 215}, {245, 245, 245}, {230, 135, 105}, {145, 15, 35}},
        [COLOURS_CYCLIC] = {{235, 230, 235}, {90, 125, 190}, {45, 20, 55}, {180, 85, 75}, {235, 230, 235}}};
    fraction = fmin(fmax(fraction, 0), 1);
    const int below = (int)fmin(fraction * (ANCHORS - 1), ANCHORS - 2);
    const double *a = anchors[colours][below];
    const double *b = anchors[colours][below + 1];
    const double t = fraction * (ANCHORS - 1) - below;
    uint8_t parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = (uint8_t)(0.5 + (colours == COLOURS_GREY ? 255 * fraction : a[i] + t * (b[i] - a[i])));
    return (Rgb){parts[0], parts[1], parts[2]};
}

static double phase_of(double real, double imag) {
    return atan2(imag, real);
}

static const double *parts_of(Arena *arena, gp_dtype dtype, const Panel *panel, double (*part)(double, double)) {
    double *values = NEW_ARRAY(arena, double, panel->height * panel->width);
    for (int64_t i = 0; i < panel->height * panel->width; i++)
        values[i] = gp_is_complex(dtype) ? part(element_as_real(dtype, panel->samples, 2 * i),
                                                element_as_real(dtype, panel->samples, 2 * i + 1))
                                         : element_as_real(dtype, panel->samples, i);
    return values;
}

const double *panel_reals(Arena *arena, const Thumbnails *thumbnails, const Panel *panel) {
    return parts_of(arena, thumbnails->type.dtype, panel, hypot);
}

/* A large picture is ranked by samples at multiples of the golden ratio, which no pattern of pixels follows. */
static void choose_limits(Arena *arena, Picture *picture) {
    const int64_t count = picture->panel->height * picture->panel->width;
    double *ranked = NEW_ARRAY(arena, double, RANKED_SAMPLES);
    double least = INFINITY;
    double most = -INFINITY;
    int finite = 0;
    for (int i = 0; i < count && i < RANKED_SAMPLES; i++) {
        ranked[finite] =
            picture->values[count > RANKED_SAMPLES ? (int64_t)(fmod(i * 0.6180339887, 1) * (double)count) : i];
        finite += isfinite(ranked[finite]) != 0;
    }
    qsort(ranked, (size_t)finite, sizeof *ranked, reals_ascending);
    const int tail = (int)(TAIL * finite);
    picture->low = finite ? ranked[tail] : 0;
    picture->high = finite ? ranked[finite - 1 - tail] : 0;
    if (picture->low < picture->high)
        return;
    for (int64_t i = 0; i < count; i++) /* it is flat but for a few pixels, which are then what matters */
        if (isfinite(picture->values[i])) {
            least = fmin(least, picture->values[i]);
            most = fmax(most, picture->values[i]);
        }
    if (least <= most) {
        picture->low = least;
        picture->high = most;
    }
}

/* A field that takes both signs is centred on zero. */
static void colour_map(Picture *picture) {
    const double reach = fmax(-picture->low, picture->high);
    picture->colours = fmin(-picture->low, picture->high) > 0.1 * reach ? COLOURS_DIVERGING : COLOURS_HEAT;
    if (picture->colours == COLOURS_DIVERGING) {
        picture->low = -reach;
        picture->high = reach;
    }
}

Picture *thumbnails_pictures(Arena *arena, const Thumbnails *thumbnails) {
    const int panels = thumbnails->panels.count;
    const bool is_complex = gp_is_complex(thumbnails->type.dtype);
    Picture *pictures = NEW_ARRAY(arena, Picture, 2 * panels);
    double low = INFINITY;
    double high = -INFINITY;
    for (int i = 0; i < panels; i++) {
        const Panel *panel = &thumbnails->panels.items[i];
        pictures[i] = (Picture){panel, is_complex ? "amplitude" : "", panel_reals(arena, thumbnails, panel)};
        choose_limits(arena, &pictures[i]);
        low = fmin(low, pictures[i].low);
        high = fmax(high, pictures[i].high);
        if (thumbnails->show == SHOW_MAP)
            colour_map(&pictures[i]);
        if (is_complex)
            pictures[panels + i] = (Picture){panel, "phase", parts_of(arena, thumbnails->type.dtype, panel, phase_of),
                                             -M_PI, M_PI,    COLOURS_CYCLIC};
    }
    for (int i = 0; thumbnails->show == SHOW_VOLUME && i < panels; i++) {
        pictures[i].low = low;
        pictures[i].high = high;
    }
    return pictures;
}
