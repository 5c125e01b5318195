/* Writes a stack of float32 pages, as BigTIFF if it needs to be. */
#include "formats/volume_file.h"

#ifdef GP_WITH_TIFF
#include <errno.h>
#include <string.h>
#include <tiffio.h>

static bool write_page(const gp_call *call, TIFF *file, VolumeSize size, int64_t page, float *row) {
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, (uint32_t)size.width);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, (uint32_t)size.height);
    TIFFSetField(file, TIFFTAG_ROWSPERSTRIP, (uint32_t)size.height);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 32);
    TIFFSetField(file, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    if (gp_given(call, VOLUME_SPACING)) {
        TIFFSetField(file, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
        TIFFSetField(file, TIFFTAG_XRESOLUTION, 1e8 / volume_element(call, VOLUME_SPACING, 0, 1));
        TIFFSetField(file, TIFFTAG_YRESOLUTION, 1e8 / volume_element(call, VOLUME_SPACING, 1, 1));
    }
    for (int64_t y = 0; y < size.height; y++) {
        if (!volume_row(call, page * size.height + y, size, row) || TIFFWriteScanline(file, row, (uint32_t)y, 0) < 0)
            return false;
    }
    return TIFFWriteDirectory(file);
}

static const char *write_tiff(gp_call *call, const char *path) {
    VolumeSize size = volume_size(call);
    float *row = gp_allocate(gp_graph_of(call), (size_t)size.width * sizeof *row);
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
    TIFF *file = TIFFOpen(path, size.depth * (4 * size.height * size.width + 512) < INT32_MAX ? "w" : "w8");
    bool ok = file != NULL;
    for (int64_t page = 0; ok && page < size.depth; page++)
        ok = write_page(call, file, size, page, row);
    const char *why = ok ? NULL : strerror(errno);
    if (file)
        TIFFClose(file);
    return why;
}

static void check(gp_call *call) {
    volume_check(call);
}
#else
static const char *write_tiff(gp_call *call, const char *path) {
    return "this build has no libtiff";
}

static void check(gp_call *call) {
    gp_fail(gp_graph_of(call), "%s; install it and build again, or write an .mrc or .h5 file", write_tiff(call, NULL));
}
#endif

const gp_format TIFF_WRITER = {
    .op = {"tiff", "A TIFF image, or a stack with one page for each Z.",
           .parameters = (const gp_parameter[]){VOLUME_PORTS, {0}}, .build = check},
    .extensions = (const char *const[]){".tif", ".tiff", NULL},
    .write = write_tiff,
    .writes_rows = true,
};
