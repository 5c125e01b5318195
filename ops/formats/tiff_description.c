/* The axes and the pixel size of a stack, as ImageJ, OME-TIFF and tifffile put them in its first page's description. */
#include "formats/tiff.h"
#include "formats/units.h"

#include <expat.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLANES = 1 << 30 };

/* -1 for anything but a count. */
static int64_t count_in(const char *text, int64_t otherwise) {
    const long long count = text ? strtoll(text, NULL, 10) : otherwise;
    return count >= 0 && count <= MOST_PLANES ? count : -1;
}

static void add_axis(TiffDescription *d, char name, int64_t length) {
    d->names[d->rank] = name;
    d->lengths[d->rank++] = length;
}

static int64_t plane_count(const TiffDescription *d) {
    double count = 1;
    for (int axis = 0; axis < d->rank; axis++)
        count *= d->lengths[axis] > 0 ? (double)d->lengths[axis] : NAN;
    return count <= MOST_PLANES ? (int64_t)count : -1;
}

/* Pixels and inches are what programs write when they know no size. */
static void set_spacing(TiffDescription *d, int axis, double size, const char *unit) {
    if (!unit || !(size > 0 && isfinite(size)) || strncmp(unit, "pixel", 5) == 0 || strncmp(unit, "inch", 4) == 0)
        return;
    d->spacing[axis] = size * angstroms_in(unit);
    if (d->spacing[axis] == 0 && axis < 2)
        d->unknown_unit = unit;
}

static double pixel_side(TIFF *tiff, uint32_t resolution_tag) {
    float resolution = 0;
    TIFFGetField(tiff, resolution_tag, &resolution);
    return 1 / (double)resolution;
}

/* ---- ImageJ: lines of key=value ---- */

static const char *imagej_value(gp_graph *graph, const char *text, const char *key) {
    const char *line = strstr(text, gp_printf(graph, "\n%s=", key));
    const char *value = line ? strchr(line, '=') + 1 : NULL;
    return value && *value != '\n' ? gp_printf(graph, "%.*s", (int)strcspn(value, "\r\n"), value) : NULL;
}

static void read_imagej(gp_graph *graph, TIFF *tiff, const char *text, TiffDescription *d) {
    d->planes = count_in(imagej_value(graph, text, "images"), 0);
    add_axis(d, 'T', count_in(imagej_value(graph, text, "frames"), 1));
    add_axis(d, 'Z', count_in(imagej_value(graph, text, "slices"), 1));
    add_axis(d, 'C', count_in(imagej_value(graph, text, "channels"), 1));
    const char *unit = imagej_value(graph, text, "unit");
    const char *y_unit = imagej_value(graph, text, "yunit");
    const char *z_unit = imagej_value(graph, text, "zunit");
    const char *depth = imagej_value(graph, text, "spacing");
    set_spacing(d, 0, pixel_side(tiff, TIFFTAG_XRESOLUTION), unit);
    set_spacing(d, 1, pixel_side(tiff, TIFFTAG_YRESOLUTION), y_unit ? y_unit : unit);
    set_spacing(d, 2, depth ? fabs(strtod(depth, NULL)) : 0, z_unit ? z_unit : unit);
}

/* ---- OME-TIFF: XML. Its callbacks must not raise, so they take no memory. ---- */

typedef struct {
    TiffDescription *description;
    int64_t pages;
    int images;
    bool names_files; /* its planes may then lie in other files */
    char units[3][32];
    double sizes[3];
} Ome;

static const char *attribute(const char **attributes, const char *name) {
    for (; attributes[0]; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

/* The attribute with this start and an axis's name, such as SizeZ. */
static const char *of_axis(const char **attributes, const char *start, char axis, const char *end) {
    char name[32];
    snprintf(name, sizeof name, "%s%c%s", start, axis, end);
    return attribute(attributes, name);
}

static void read_pixels(Ome *ome, const char **attributes) {
    const char *order = attribute(attributes, "DimensionOrder"); /* the fastest first, such as XYCZT */
    for (int i = 4; order && strlen(order) == 5 && i >= 2; i--)
        add_axis(ome->description, order[i], count_in(of_axis(attributes, "Size", order[i], ""), 1));
    for (int axis = 0; axis < 3; axis++) {
        const char *size = of_axis(attributes, "PhysicalSize", "XYZ"[axis], "");
        const char *unit = of_axis(attributes, "PhysicalSize", "XYZ"[axis], "Unit");
        ome->sizes[axis] = size ? strtod(size, NULL) : 0;
        snprintf(ome->units[axis], sizeof ome->units[axis], "%s", unit ? unit : "um");
    }
}

/* It says which pages hold a run of planes. Acquisition programs store them as they come. */
static void read_tiff_data(const Ome *ome, const char **attributes) {
    const TiffDescription *d = ome->description;
    if (plane_count(d) != ome->pages)
        return;
    int64_t plane = 0;
    for (int axis = 0; axis < d->rank; axis++)
        plane = plane * d->lengths[axis] + count_in(of_axis(attributes, "First", d->names[axis], ""), 0);
    const int64_t page = count_in(attribute(attributes, "IFD"), 0);
    const int64_t count = count_in(attribute(attributes, "PlaneCount"), attribute(attributes, "IFD") ? 1 : ome->pages);
    for (int64_t i = 0; plane >= 0 && page >= 0 && i < count && plane + i < ome->pages && page + i < ome->pages; i++)
        d->pages[plane + i] = page + i;
}

static void on_element(void *context, const char *name, const char **attributes) {
    Ome *ome = context;
    const char *local = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    if (strcmp(local, "Pixels") == 0 && ome->images++ == 0)
        read_pixels(ome, attributes);
    else if (strcmp(local, "TiffData") == 0 && ome->images == 1)
        read_tiff_data(ome, attributes);
    ome->names_files |= strcmp(local, "UUID") == 0;
}

static void read_ome(gp_graph *graph, const char *text, int64_t pages, TiffDescription *d) {
    Ome *ome = gp_allocate(graph, sizeof *ome);
    *ome = (Ome){d, pages};
    d->pages = gp_allocate(graph, (size_t)pages * sizeof *d->pages);
    for (int64_t i = 0; i < pages; i++)
        d->pages[i] = i;
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        gp_fail(graph, "there is not enough memory to read an OME-TIFF file");
    XML_SetUserData(parser, ome);
    XML_SetStartElementHandler(parser, on_element);
    XML_Parse(parser, text, (int)strlen(text), true);
    XML_ParserFree(parser);
    for (int axis = 0; axis < 3; axis++)
        set_spacing(d, axis, ome->sizes[axis], ome->units[axis]);
    if (ome->images == 1 && !ome->names_files)
        d->planes = plane_count(d);
}

/* ---- tifffile: JSON with the array's shape ---- */

static void read_shape(const char *text, TiffPage page, TiffDescription *d) {
    json_t *root = json_loads(text, 0, NULL);
    const json_t *shape = json_object_get(root, "shape");
    const char *names = json_string_value(json_object_get(root, "axes"));
    size_t rank = json_array_size(shape);
    if (rank > 2 && page.width > 1 && json_integer_value(json_array_get(shape, rank - 1)) == 1)
        rank--; /* one sample for each pixel */
    if (rank > 2 && rank <= GP_MAX_RANK && json_integer_value(json_array_get(shape, rank - 1)) == page.width &&
        json_integer_value(json_array_get(shape, rank - 2)) == page.height) {
        for (size_t axis = 0; axis < rank - 2; axis++)
            add_axis(d, (char)(names && strlen(names) >= rank ? names[axis] : 0),
                     json_integer_value(json_array_get(shape, axis)));
        if (json_is_true(json_object_get(root, "truncated")))
            d->planes = plane_count(d);
    }
    json_decref(root);
}

TiffDescription tiff_describe(gp_graph *graph, TIFF *tiff, int64_t pages) {
    TiffDescription d = {0};
    const char *text = "";
    uint16_t unit = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    set_spacing(&d, 0, pixel_side(tiff, TIFFTAG_XRESOLUTION), unit == RESUNIT_CENTIMETER ? "cm" : NULL);
    set_spacing(&d, 1, pixel_side(tiff, TIFFTAG_YRESOLUTION), unit == RESUNIT_CENTIMETER ? "cm" : NULL);
    if (strncmp(text, "ImageJ", 6) == 0 || strncmp(text, "SCIFIO", 6) == 0)
        read_imagej(graph, tiff, text, &d);
    else if (text[0] == '{')
        read_shape(text, tiff_page(tiff), &d);
    else if (text[0] == '<' && strstr(text, "OME"))
        read_ome(graph, text, pages, &d);
    const int64_t stored = pages * tiff_page(tiff).depth;
    if (plane_count(&d) != (d.planes > stored ? d.planes : stored)) { /* it describes something else */
        d.rank = 0;
        d.pages = NULL;
    }
    return d;
}
