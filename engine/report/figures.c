#include "report/figures.h"

#include "core/type.h"
#include "report/chart.h"
#include "report/html.h"
#include "report/png.h"

#include <math.h>

enum { BAR_STOPS = 9, LONGEST_ASPECT = 6, LEAST_GLOBE = 64, LONGEST_CAPTION = 200 };

static void add_base64(Text *page, const uint8_t *bytes, size_t length) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < length; i += 3) {
        const size_t left = length - i;
        const uint32_t bits =
            (uint32_t)(bytes[i] << 16 | (left > 1 ? bytes[i + 1] << 8 : 0) | (left > 2 ? bytes[i + 2] : 0));
        char four[] = "====";
        for (size_t k = 0; k < 4 && k <= left; k++)
            four[k] = digits[bits >> (18 - 6 * k) & 63];
        text_add_bytes(page, four, 4);
    }
}

static void add_colour_bar(Text *page, const Picture *picture) {
    text_add(page, "<div class=\"bar\"><span>%.4g</span><i style=\"background:linear-gradient(to right", picture->low);
    for (int i = 0; i < BAR_STOPS; i++) {
        const Rgb colour = colour_at(picture->colours, i / (BAR_STOPS - 1.0));
        text_add(page, ",#%02x%02x%02x", colour.red, colour.green, colour.blue);
    }
    text_add(page, ")\"></i><span>%.4g</span></div>", picture->high);
}

/* Meridians every 60 degrees, and the parallels at 0, 30 and 60, in Mollweide's projection. */
static void add_graticule(Text *page) {
    static const double parallels[] = {-0.7624, -0.4040, 0, 0.4040, 0.7624};
    text_add(page, "<svg viewBox=\"-2 -1 4 2\">");
    for (int i = 0; i <= 3; i++)
        text_add(page, "<ellipse rx=\"%.3f\" ry=\"1\"/>", fmax(2 * i / 3.0, 0.001));
    for (int i = 0; i < COUNT_OF(parallels); i++) {
        const double reach = 2 * sqrt(1 - parallels[i] * parallels[i]);
        text_add(page, "<path d=\"M%.3f,%.3fH%.3f\"/>", -reach, parallels[i], reach);
    }
    text_add(page, "</svg>");
}

static void add_captioned_image(Text *page, Arena *arena, const Picture *picture, bool is_map) {
    const Panel *panel = picture->panel;
    const int64_t side = MAX(panel->width, panel->height);
    const Png png = is_map ? png_of_globe(arena, picture, side / 2 + LEAST_GLOBE) : png_of_picture(arena, picture);
    const double aspect =
        fmin(fmax((double)panel->columns / (double)panel->rows, 1.0 / LONGEST_ASPECT), LONGEST_ASPECT);
    const char *caption = text_format(arena, "%s %s", picture->part, panel->title);
    html_element(page, "figcaption", caption);
    text_add(page, "<div><img alt=\"");
    html_text(page, caption, LONGEST_CAPTION);
    text_add(page, "\" style=\"aspect-ratio:%.3f;width:%.0f%%\" src=\"data:image/png;base64,", is_map ? 2 : aspect,
             is_map ? 100 : 100 * fmin(aspect, 1));
    add_base64(page, png.bytes, png.length);
    text_add(page, "\">");
    if (is_map)
        add_graticule(page);
    text_add(page, "</div>");
}

static void add_picture(Text *page, Arena *arena, const Picture *picture, bool is_map) {
    text_add(page, "<figure class=\"%s\">", is_map ? "map" : "picture");
    add_captioned_image(page, arena, picture, is_map);
    add_colour_bar(page, picture);
    text_add(page, "</figure>\n");
}

/* Its stops are radio buttons, so that the page needs no script. */
static void add_slider(Text *page, Arena *arena, const Thumbnails *slider) {
    const Picture *pictures = thumbnails_pictures(arena, slider);
    const int count = slider->panels.count;
    const int group = page->bytes.count; /* no other slider has it */
    text_add(page, "<figure class=\"picture\"><div class=\"slider\" style=\"--stops:%d\">", count);
    for (int i = 0; i < count; i++) {
        text_add(page, "<input type=\"radio\" name=\"slice%d\" aria-label=\"%s\"%s><figure>", group,
                 pictures[i].panel->title, i == count / 2 ? " checked" : "");
        add_captioned_image(page, arena, &pictures[i], false);
        text_add(page, "</figure>\n");
    }
    text_add(page, "</div>");
    add_colour_bar(page, pictures);
    text_add(page, "</figure>\n");
}

static void add_curve(Text *page, Arena *arena, const Thumbnails *thumbnails, const Panel *panel) {
    const char *title = text_format(arena, "%s%s%s", gp_is_complex(thumbnails->type.dtype) ? "amplitude " : "",
                                    panel->title, panel->width < panel->columns ? ", thinned" : "");
    html_chart(page, title, panel_reals(arena, thumbnails, panel), panel->width,
               (const char *[]){"0", text_format(arena, "%lld", (long long)panel->columns - 1)});
}

static const char *cell_text(Arena *arena, gp_dtype dtype, const void *samples, int64_t i) {
    if (gp_is_complex(dtype))
        return text_format(arena, "%.4g%+.4gj", element_as_real(dtype, samples, 2 * i),
                           element_as_real(dtype, samples, 2 * i + 1));
    return gp_is_inexact(dtype) ? text_format(arena, "%.4g", element_as_real(dtype, samples, i))
                                : element_text(arena, dtype, samples, i);
}

static void add_table(Text *page, Arena *arena, const Thumbnails *thumbnails, const char *const *headings,
                      const char *const *captions) {
    const Panel *panel = thumbnails->panels.items;
    const char **cells = NEW_ARRAY(arena, const char *, panel->width + 2);
    HtmlTable table = html_table(page, "numbers");
    cells[0] = "";
    for (int x = 0; x < panel->width; x++)
        cells[x + 1] = headings && *headings ? *headings++ : text_format(arena, "%d", x);
    html_row(&table, cells);
    for (int y = 0; y < panel->height; y++) {
        cells[0] = captions && *captions ? *captions++ : panel->rows > 1 ? text_format(arena, "%d", y) : "";
        for (int x = 0; x < panel->width; x++)
            cells[x + 1] = cell_text(arena, thumbnails->type.dtype, panel->samples, y * panel->width + x);
        html_row(&table, cells);
    }
    html_end_table(&table);
    if (panel->height < panel->rows)
        text_add(page, "<p class=\"aside\">The first %d of %lld rows.</p>\n", (int)panel->height,
                 (long long)panel->rows);
    if (panel->width < panel->columns)
        text_add(page, "<p class=\"aside\">The first %d of %lld columns.</p>\n", (int)panel->width,
                 (long long)panel->columns);
}

void html_thumbnails(Text *page, const Thumbnails *thumbnails, const char *const *headings,
                     const char *const *captions) {
    Arena *arena = arena_create(page->arena);
    if (thumbnails->show == SHOW_TABLE) {
        add_table(page, arena, thumbnails, headings, captions);
    } else if (thumbnails->show != SHOW_NOTHING) {
        const int count = thumbnails_picture_count(thumbnails);
        const Picture *pictures = count ? thumbnails_pictures(arena, thumbnails) : NULL;
        text_add(page, "<div class=\"flow\">\n");
        for (int i = 0; i < count; i++)
            add_picture(page, arena, &pictures[i], thumbnails->show == SHOW_MAP);
        if (thumbnails->slider)
            add_slider(page, arena, thumbnails->slider);
        for (int i = 0; thumbnails->show == SHOW_CURVE && i < thumbnails->panels.count; i++)
            add_curve(page, arena, thumbnails, &thumbnails->panels.items[i]);
        text_add(page, "</div>\n");
    }
    arena_destroy(arena);
}
