/* Reads a TIFF stack of grey pages, in strips or tiles and with any compression that libtiff knows. */
#include "common/kernel.h"
#include "common/ports.h"

#include <stdlib.h>
#include <string.h>

enum { DATA, SPACING, ORIGIN };

static bool is_tiff(gp_graph *graph, gp_file *file) {
    int64_t size;
    const char *bytes = gp_file_bytes(file, &size);
    return size >= 8 && ((memcmp(bytes, "II", 2) == 0 && (bytes[2] == 42 || bytes[2] == 43) && bytes[3] == 0) ||
                         (memcmp(bytes, "MM", 2) == 0 && bytes[2] == 0 && (bytes[3] == 42 || bytes[3] == 43)));
}

#ifdef GP_WITH_TIFF
#include <tiffio.h>

typedef struct {
    uint32_t width, height;
    uint16_t bits, format, samples;
} Page;

typedef struct {
    const char *bytes;
    int64_t size, at;
    TIFF *tiff;
    gp_type type;
    void *data; /* NULL until every page has been read */
    double spacing;
} Stack;

static tmsize_t read_bytes(thandle_t handle, void *out, tmsize_t wanted) {
    Stack *stack = handle;
    const int64_t left = stack->at < 0 || stack->at > stack->size ? 0 : stack->size - stack->at,
                  count = lesser(wanted, left);
    if (count > 0)
        memcpy(out, stack->bytes + stack->at, (size_t)count);
    stack->at += count;
    return count;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    Stack *stack = handle;
    stack->at = (int64_t)(offset + (toff_t)(whence == SEEK_SET ? 0 : whence == SEEK_CUR ? stack->at : stack->size));
    return (toff_t)stack->at;
}

static toff_t size_of(thandle_t handle) {
    return (toff_t)((Stack *)handle)->size;
}

static int leave_open(thandle_t handle) {
    return 0;
}

static void release(void *contents) {
    Stack *stack = contents;
    if (stack->tiff)
        TIFFClose(stack->tiff);
    free(stack->data);
    free(stack);
}

static Page describe_page(TIFF *tiff) {
    Page page = {0};
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &page.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &page.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.samples);
    return page;
}

static bool is_readable(Page page) {
    if (page.format == SAMPLEFORMAT_IEEEFP)
        return page.bits == 32 || page.bits == 64;
    return (page.format == SAMPLEFORMAT_UINT || page.format == SAMPLEFORMAT_INT) &&
           (page.bits == 8 || page.bits == 16 || page.bits == 32);
}

static double sample(Page page, const void *block, int64_t i) {
    if (page.format == SAMPLEFORMAT_IEEEFP)
        return page.bits == 32 ? ((const float *)block)[i] : ((const double *)block)[i];
    if (page.format == SAMPLEFORMAT_INT)
        return page.bits == 8    ? ((const int8_t *)block)[i]
               : page.bits == 16 ? ((const int16_t *)block)[i]
                                 : ((const int32_t *)block)[i];
    return page.bits == 8    ? ((const uint8_t *)block)[i]
           : page.bits == 16 ? ((const uint16_t *)block)[i]
                             : ((const uint32_t *)block)[i];
}

/* A strip is a tile as wide as the page. */
static bool read_page(TIFF *tiff, Page page, gp_dtype dtype, void *out) {
    const bool tiled = TIFFIsTiled(tiff);
    uint32_t width = page.width, height = 0;
    if (tiled)
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    TIFFGetFieldDefaulted(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &height);
    const tmsize_t room = tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    void *block = room > 0 && width > 0 && height > 0 ? malloc((size_t)room) : NULL;
    bool ok = block != NULL;
    uint32_t number = 0;
    for (int64_t top = 0; ok && top < page.height; top += height) {
        for (int64_t left = 0; ok && left < page.width; left += width) {
            const int64_t rows = lesser(height, page.height - top), columns = lesser(width, page.width - left);
            ok = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, number++, block, room) >=
                 rows * width * (page.bits / 8);
            for (int64_t i = 0; ok && i < rows * columns; i++) {
                const int64_t y = i / columns, x = i % columns, place = (top + y) * page.width + left + x;
                if (dtype == GP_FLOAT32)
                    ((float *)out)[place] = (float)sample(page, block, y * width + x);
                else
                    ((double *)out)[place] = sample(page, block, y * width + x);
            }
        }
    }
    free(block);
    return ok;
}

/* In angstroms. A resolution in inches is a printer's, not a microscope's. */
static double spacing_of(TIFF *tiff) {
    uint16_t unit = 0;
    float resolution = 0;
    TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &resolution);
    return unit == RESUNIT_CENTIMETER && resolution > 0 ? 1e8 / resolution : 1;
}

/* The last page must end the chain of pages, and ImageJ must not have counted more. */
static bool is_whole(TIFF *tiff, int64_t pages) {
    const char *description = NULL;
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    const char *count = description && strncmp(description, "ImageJ", 6) == 0 ? strstr(description, "images=") : NULL;
    return (!count || strtoll(count + 7, NULL, 10) <= pages) && TIFFSetDirectory(tiff, (tdir_t)(pages - 1)) &&
           TIFFLastDirectory(tiff) && TIFFSetDirectory(tiff, 0);
}

/* NULL, or what is wrong with it. */
static const char *read_stack(Stack *stack, gp_dtype dtype) {
    TIFF *tiff = stack->tiff;
    if (!tiff || !TIFFSetDirectory(tiff, 0))
        return "is damaged or cut short";
    const Page first = describe_page(tiff);
    const int64_t pages = TIFFNumberOfDirectories(tiff);
    if (!is_whole(tiff, pages))
        return "is cut short, or does not list all its pages";
    if (first.samples != 1 || !is_readable(first))
        return "must be grey, with integers of 8, 16 or 32 bits or floats of 32 or 64";
    stack->type = (gp_type){dtype, 3, {pages, first.height, first.width}}, stack->spacing = spacing_of(tiff);
    const double page_bytes = (double)first.height * first.width * (double)gp_dtype_size(dtype);
    char *data = page_bytes * (double)pages < 1e12 ? malloc((size_t)(page_bytes * (double)pages) + 1) : NULL;
    const char *why = data ? NULL : "is too large for the memory";
    for (int64_t i = 0; !why && i < pages; i++) {
        const bool found = i == 0 || TIFFReadDirectory(tiff);
        const Page page = describe_page(tiff);
        if (found &&
            (page.width != first.width || page.height != first.height || page.samples != 1 || !is_readable(page)))
            why = "has pages of different sizes or kinds";
        else if (!found || !read_page(tiff, page, dtype, data + i * (int64_t)page_bytes))
            why = "is damaged or cut short, or has a compression that libtiff lacks";
    }
    if (why)
        free(data);
    stack->data = why ? NULL : data;
    return why;
}

static void read_tiff(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    Stack *stack = gp_file_kept(file);
    if (!stack) {
        if (!(stack = calloc(1, sizeof *stack)))
            gp_fail(graph, "there is not enough memory to read '%s'", gp_file_name(file));
        gp_file_keep(file, stack, release);
        stack->bytes = gp_file_bytes(file, &stack->size);
        TIFFSetErrorHandler(NULL);
        TIFFSetWarningHandler(NULL);
        stack->tiff = TIFFClientOpen(gp_file_name(file), "rm", stack, read_bytes, read_bytes, seek, leave_open, size_of,
                                     NULL, NULL);
    }
    const gp_dtype dtype = gp_file_precision(file);
    const char *why = stack->data ? NULL : read_stack(stack, dtype);
    if (why)
        gp_fail(graph, "the TIFF file '%s' %s", gp_file_name(file), why);
    gp_set_result(call, DATA, gp_literal(graph, &stack->type, stack->data));
    gp_set_result(call, SPACING, reals_literal(graph, dtype, &stack->spacing, 1, 0));
    gp_set_result(call, ORIGIN, gp_full(graph, &(gp_type){dtype, 1, {3}}, 0));
}
#else
static void read_tiff(gp_call *call, gp_file *file) {
    gp_fail(gp_graph_of(call), "'%s' is a TIFF file, and this build has no libtiff; install it and build again",
            gp_file_name(file));
}
#endif

const gp_format TIFF_READER = {
    .op = {"tiff", "A TIFF image or stack of grey pages. It is read whole, as floats.",
           .parameters = (const gp_parameter[]){{0}},
           (const gp_output[]){
               [DATA] = {"data", "[Z, Y, X]"},
               [SPACING] = {"spacing", "[1], in angstroms; 1 unless the resolution is by the centimetre"},
               [ORIGIN] = {"origin", "(0, 0, 0)"},
               {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_tiff,
    .read = read_tiff,
};
