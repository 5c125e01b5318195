/* Outputs as PNG files. */
#include "report/png_format.h"

#include "core/path.h"
#include "core/type.h"
#include "ir/graph.h"
#include "report/png.h"

#include <errno.h>
#include <math.h>

enum { VALUE, LOW, HIGH, COLOURS };
enum { LONGEST_SIDE = 16384 };

static bool has_channels(const gp_type *type) {
    return type->rank == 3 && type->shape[2] == 3 && !gp_is_complex(type->dtype);
}

static void check(gp_call *call) {
    gp_value *value = gp_port(call, VALUE);
    const gp_type *type = gp_type_of(value);
    bool fits = (type->rank == 2 || type->rank == 3) && gp_size(type) > 0;
    for (int axis = 0; axis < type->rank; axis++)
        fits = fits && type->shape[axis] <= LONGEST_SIDE;
    if (!fits)
        gp_fail(gp_graph_of(call), "a PNG holds an image or a volume of up to %d a side, not shape %s", LONGEST_SIDE,
                gp_shape_text(value));
    for (int port = LOW; port <= HIGH; port++)
        if (gp_given(call, port) && gp_size(gp_type_of(gp_port(call, port))) != 1)
            gp_fail(gp_graph_of(call), "'min' and 'max' must each be one number");
}

static double limit(const gp_call *call, int port, double otherwise) {
    return gp_given(call, port) ? element_as_real(gp_port(call, port)->type.dtype, gp_port_data(call, port, 0), 0)
                                : otherwise;
}

static Png draw_channels(Arena *arena, const gp_call *call, const gp_type *type) {
    const int64_t length = 3 * type->shape[1];
    const double low = limit(call, LOW, 0);
    const double high = limit(call, HIGH, 1);
    uint8_t *parts = NEW_ARRAY(arena, uint8_t, gp_size(type));
    for (int64_t y = 0; y < type->shape[0]; y++) {
        const void *row = gp_written_row(call, y);
        for (int64_t i = 0; row && i < length; i++)
            parts[y * length + i] =
                colour_at(COLOURS_GREY, (element_as_real(type->dtype, row, i) - low) / (high - low)).red;
    }
    return png_of_colours(arena, (const Rgb *)parts, type->shape[0], type->shape[1]);
}

static Png draw_slices(Arena *arena, const gp_call *call, const gp_type *type) {
    Thumbnails *thumbnails =
        thumbnails_create(arena, type, type->rank == 3 && type->shape[0] > 1 ? SHOW_VOLUME : SHOW_IMAGES, NULL);
    thumbnails_sample(arena, thumbnails, LONGEST_SIDE);
    const int64_t length = gp_size(type) / type->shape[0];
    const void *row;
    for (int64_t i = 0; i < type->shape[0] && (row = gp_written_row(call, i)); i++)
        thumbnails_feed(thumbnails, i * length, length, row);
    Picture *pictures = thumbnails_pictures(arena, thumbnails);
    for (Picture *p = pictures; p < pictures + thumbnails->panels.count; p++) {
        p->low = limit(call, LOW, p->low);
        p->high = limit(call, HIGH, p->high);
        p->colours = (Colours)gp_integer_setting(call, COLOURS);
    }
    return png_side_by_side(arena, pictures, thumbnails_picture_count(thumbnails));
}

static const char *write_png(gp_call *call, const char *path) {
    const gp_type *type = gp_type_of(gp_port(call, VALUE));
    const Png png = (has_channels(type) ? draw_channels : draw_slices)(gp_graph_of(call)->scratch, call, type);
    return !png.bytes ? strerror(ENOMEM) : path_write(path, png.bytes, png.length) ? NULL : strerror(errno);
}

const gp_format PNG_WRITER = {
    .op = {"png",
           "An 8-bit picture. A volume gives its three central slices side by side, and a complex value its amplitude "
           "and then its phase. What is not finite is green.",
           .parameters =
               (const gp_parameter[]){
                   [VALUE] = {"value", "[Y, X], [Z, Y, X], or [Y, X, 3] for red, green and blue from 0 to 1"},
                   [LOW] = {"min", "the value of the first colour; by default 0.5% of the pixels lie below it",
                            .optional = true, .accepts = GP_FLOATS},
                   [HIGH] = {"max", "likewise, of the last", .optional = true, .accepts = GP_FLOATS},
                   [COLOURS] = {"colours", "from min to max", GP_CHOICE, .preset = "grey", .choices = COLOUR_NAMES},
                   {0}},
           .build = check},
    .extensions = (const char *const[]){".png", NULL},
    .write = write_png,
    .writes_rows = true,
};
