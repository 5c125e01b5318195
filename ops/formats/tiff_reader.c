/* Reads a TIFF image or stack of grey pages. Its directories are checked at once, and its pages decoded as needed. */
#include "common/ports.h"
#include "formats/tiff.h"

#include <stdlib.h>
#include <string.h>

enum { DATA, SPACING, ORIGIN };

static const char CUT_SHORT[] = "is cut short, or does not list all its pages";

/* What stays with the file. */
typedef struct {
    TiffStack stack;
    TiffCursor cursor;
    TIFF *tiff; /* while it is being surveyed */
    int64_t pages;
    gp_planes planes; /* `decode` is NULL until the survey is done */
    double spacing[3];
    char unknown_unit[32];
} Survey;

static bool is_tiff(gp_graph *graph, gp_file *file) {
    int64_t size;
    const char *bytes = gp_file_bytes(file, &size);
    return size >= 8 && ((memcmp(bytes, "II", 2) == 0 && (bytes[2] == 42 || bytes[2] == 43) && bytes[3] == 0) ||
                         (memcmp(bytes, "MM", 2) == 0 && bytes[2] == 0 && (bytes[3] == 42 || bytes[3] == 43)));
}

static void release(void *contents) {
    Survey *survey = contents;
    if (survey->tiff)
        TIFFClose(survey->tiff);
    free(survey->stack.directories);
    free(survey->stack.places);
    free(survey);
}

/* ---- Directories. These return NULL, or what is wrong with the file. ---- */

static uint32_t strip_count(TIFF *tiff) {
    return TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
}

static const char *check_page(const Survey *survey) {
    const TiffPage page = tiff_page(survey->tiff), first = survey->stack.page;
    if (!page.is_readable)
        return "must be grey, with integers of 8, 16, 32 or 64 bits or floats of 16, 32 or 64";
    if (page.width != first.width || page.height != first.height || page.depth != first.depth)
        return "has pages of different sizes";
    const uint64_t size = (uint64_t)survey->cursor.size;
    for (uint32_t i = 0; i < strip_count(survey->tiff); i++) {
        const uint64_t offset = TIFFGetStrileOffset(survey->tiff, i), bytes = TIFFGetStrileByteCount(survey->tiff, i);
        if (offset == 0 || bytes == 0 || offset > size || bytes > size - offset)
            return "is cut short, or has parts that were never written";
    }
    return NULL;
}

/* Thumbnails are passed over. It leaves the handle at the first page. */
static const char *list_pages(Survey *survey) {
    TIFF *tiff = survey->tiff;
    TiffStack *stack = &survey->stack;
    free(stack->directories);
    stack->directories = calloc((size_t)TIFFNumberOfDirectories(tiff) + 1, sizeof *stack->directories);
    survey->pages = 0;
    for (bool found = stack->directories && TIFFSetDirectory(tiff, 0); found; found = TIFFReadDirectory(tiff)) {
        uint32_t kind = 0;
        TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
        const bool is_last = TIFFLastDirectory(tiff);
        if (!(kind & FILETYPE_REDUCEDIMAGE) || (is_last && survey->pages == 0)) {
            if (survey->pages == 0)
                stack->page = tiff_page(tiff);
            const char *why = check_page(survey);
            if (why)
                return why;
            stack->directories[survey->pages++] = TIFFCurrentDirOffset(tiff);
        }
        if (is_last)
            return TIFFSetSubDirectory(tiff, stack->directories[0]) ? NULL : CUT_SHORT;
    }
    return CUT_SHORT;
}

/* ImageJ beyond 4 GB, and tifffile on request, write one directory, and then all the planes uncompressed. */
static const char *find_raw_planes(Survey *survey, int64_t planes) {
    TIFF *tiff = survey->tiff;
    const TiffPage page = survey->stack.page;
    uint16_t compression = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    const uint64_t first = TIFFGetStrileOffset(tiff, 0);
    bool is_raw = survey->pages == 1 && compression == COMPRESSION_NONE && !TIFFIsTiled(tiff);
    for (uint32_t i = 1; is_raw && i < strip_count(tiff); i++)
        is_raw = TIFFGetStrileOffset(tiff, i) == TIFFGetStrileOffset(tiff, i - 1) + TIFFGetStrileByteCount(tiff, i - 1);
    if (!is_raw && page.depth > 1)
        return "is a volume in strips that libtiff cannot read; save it in tiles, or with a page for each slice";
    const double bytes = (double)planes * page.height * page.width * (double)tiff_sample_bytes(page);
    survey->stack.raw_offset = (int64_t)first;
    return is_raw && (double)first + bytes <= (double)survey->cursor.size ? NULL : CUT_SHORT;
}

/* ---- Axes ---- */

/* The stored axes that the array has, in its order. Times, channels and slices come so, and only if there are several.
 */
static int choose_axes(const TiffDescription *d, int axes[TIFF_MOST_AXES]) {
    static const char ORDER[] = "TCZ";
    const bool is_hyperstack = d->rank > 0 && strspn(d->names, ORDER) >= (size_t)d->rank;
    int rank = 0;
    for (const char *name = ORDER; is_hyperstack && *name; name++)
        for (int axis = 0; axis < d->rank; axis++)
            if (d->names[axis] == *name && d->lengths[axis] > 1)
                axes[rank++] = axis;
    for (; !is_hyperstack && rank < d->rank; rank++)
        axes[rank] = rank;
    return rank;
}

static int64_t stored_place(const TiffDescription *d, const int *axes, int rank, int64_t plane) {
    int64_t index[TIFF_MOST_AXES] = {0};
    for (int i = rank - 1; i >= 0; i--) {
        index[axes[i]] = plane % d->lengths[axes[i]];
        plane /= d->lengths[axes[i]];
    }
    int64_t place = plane; /* all of it, if there are no axes */
    for (int axis = 0; axis < d->rank; axis++)
        place = place * d->lengths[axis] + index[axis];
    return d->pages ? d->pages[place] : place;
}

static const char *arrange(Survey *survey, const TiffDescription *d, int64_t planes) {
    TiffStack *stack = &survey->stack;
    int axes[TIFF_MOST_AXES];
    const int rank = choose_axes(d, axes);
    gp_type type = {stack->dtype, rank ? rank : 1, {planes}};
    for (int i = 0; i < rank; i++)
        type.shape[i] = d->lengths[axes[i]];
    type.shape[type.rank++] = stack->page.height;
    type.shape[type.rank++] = stack->page.width;
    stack->places = malloc((size_t)planes * sizeof *stack->places);
    if (!stack->places)
        return "has too many pages for the memory";
    for (int64_t plane = 0; plane < planes; plane++)
        stack->places[plane] = stored_place(d, axes, rank, plane);
    uint32_t strip_rows = 0;
    TIFFGetFieldDefaulted(survey->tiff, TIFFIsTiled(survey->tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                          &strip_rows);
    strip_rows = stack->raw_offset ? 0 : strip_rows < stack->page.height ? strip_rows : stack->page.height;
    survey->planes = (gp_planes){type, .strip_rows = strip_rows, .decode = tiff_decode, .contents = stack};
    return NULL;
}

static const char *survey_file(gp_graph *graph, Survey *survey) {
    const char *why = survey->tiff ? list_pages(survey) : "is damaged or cut short";
    if (why)
        return why;
    const TiffDescription d = tiff_describe(graph, survey->tiff, survey->pages);
    const int64_t listed = survey->pages * survey->stack.page.depth;
    const int64_t planes = d.planes > listed ? d.planes : listed;
    if (planes > listed || (survey->stack.page.depth > 1 && !TIFFIsTiled(survey->tiff)))
        why = find_raw_planes(survey, planes);
    if (planes > survey->cursor.size)
        why = CUT_SHORT;
    survey->stack.big_endian = TIFFIsBigEndian(survey->tiff);
    memcpy(survey->spacing, d.spacing, sizeof d.spacing);
    snprintf(survey->unknown_unit, sizeof survey->unknown_unit, "%s", d.unknown_unit ? d.unknown_unit : "");
    return why ? why : arrange(survey, &d, planes);
}

static const Survey *surveyed(gp_graph *graph, gp_file *file) {
    Survey *survey = gp_file_kept(file);
    if (!survey) {
        if (!(survey = calloc(1, sizeof *survey)))
            gp_fail(graph, "there is not enough memory to read '%s'", gp_file_name(file));
        gp_file_keep(file, survey, release);
        survey->cursor.bytes = gp_file_bytes(file, &survey->cursor.size);
        survey->stack = (TiffStack){survey->cursor, gp_file_precision(file)};
        survey->tiff = tiff_open(&survey->cursor, "rm");
    }
    if (survey->planes.decode)
        return survey;
    const char *why = survey_file(graph, survey);
    if (why)
        gp_fail(graph, "the TIFF file '%s' %s", gp_file_name(file), why);
    TIFFClose(survey->tiff);
    survey->tiff = NULL;
    return survey;
}

static gp_value *spacing_of(gp_graph *graph, gp_file *file, const Survey *survey) {
    double spacing[3];
    bool are_cubes = true;
    for (int axis = 0; axis < 3; axis++) {
        spacing[axis] = survey->spacing[0] == 0 ? 1 : survey->spacing[survey->spacing[axis] > 0 ? axis : 0];
        are_cubes &= fabs(spacing[axis] / spacing[0] - 1) < 1e-3;
    }
    gp_value *value = reals_literal(graph, gp_file_precision(file), spacing, are_cubes ? 1 : 3, 0);
    if (!survey->unknown_unit[0])
        return value;
    return gp_notice(value, gp_integer(graph, 1), GP_ERROR,
                     gp_printf(graph, "the pixel size in '%s' has the unknown unit '%s'; give the spacing yourself",
                               gp_file_name(file), survey->unknown_unit));
}

static void read_tiff(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const Survey *survey = surveyed(graph, file);
    gp_set_result(call, DATA, gp_file_planes(file, &survey->planes));
    gp_set_result(call, SPACING, spacing_of(graph, file, survey));
    gp_set_result(call, ORIGIN, gp_full(graph, &(gp_type){gp_file_precision(file), 1, {3}}, 0));
}

const gp_format TIFF_READER = {
    .op = {"tiff", "A TIFF image or stack of grey pages, as floats. ImageJ's, OME's and tifffile's axes are followed.",
           .parameters = (const gp_parameter[]){{0}},
           (const gp_output[]){
               [DATA] = {"data", "[Z, Y, X]; a hyperstack has [T, C, Z] before its rows, where they are longer than 1"},
               [SPACING] = {"spacing", "[1], in angstroms, or (x, y, z) if they differ; 1 if the file gives none"},
               [ORIGIN] = {"origin", "(0, 0, 0)"},
               {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_tiff,
    .read = read_tiff,
};
