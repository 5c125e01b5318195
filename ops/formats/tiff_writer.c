/* Writes a stack of float32 pages, as BigTIFF if it needs to be. */
#include "formats/tiff.h"
#include "formats/volume_file.h"

#include <errno.h>
#include <string.h>

/* Pixels to the centimetre; 0 if a TIFF rational cannot hold that. */
static double resolution(const gp_call *call, int axis) {
    const double pixels = 1e8 / volume_element(call, VOLUME_SPACING, axis, 0);
    return pixels > 1e-4 && pixels < INT32_MAX ? pixels : 0;
}

/* NULL if the resolution says it all. OME-TIFF has room for any size, and for one along z. */
static const char *ome_description(const gp_call *call, VolumeSize size) {
    double spacing[3];
    for (int axis = 0; axis < 3; axis++)
        spacing[axis] = volume_element(call, VOLUME_SPACING, axis, 0);
    const bool is_known = spacing[0] > 0 && spacing[1] > 0 && spacing[2] > 0;
    if (!is_known || (resolution(call, 0) > 0 && resolution(call, 1) > 0 && spacing[2] == spacing[0]))
        return NULL;
    return gp_printf(gp_graph_of(call),
                     "<?xml version=\"1.0\"?><OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\">"
                     "<Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"XYZCT\" Type=\"float\" "
                     "SizeX=\"%lld\" SizeY=\"%lld\" SizeZ=\"%lld\" SizeC=\"1\" SizeT=\"1\" "
                     "PhysicalSizeX=\"%.9g\" PhysicalSizeY=\"%.9g\" PhysicalSizeZ=\"%.9g\">"
                     "<Channel ID=\"Channel:0:0\" SamplesPerPixel=\"1\"/><TiffData/></Pixels></Image></OME>",
                     (long long)size.width, (long long)size.height, (long long)size.depth, spacing[0] / 1e4,
                     spacing[1] / 1e4, spacing[2] / 1e4); /* in micrometres */
}

static bool write_page(const gp_call *call, TIFF *file, VolumeSize size, int64_t page, float *row) {
    TIFFSetField(file, TIFFTAG_IMAGEWIDTH, (uint32_t)size.width);
    TIFFSetField(file, TIFFTAG_IMAGELENGTH, (uint32_t)size.height);
    TIFFSetField(file, TIFFTAG_ROWSPERSTRIP, (uint32_t)size.height);
    TIFFSetField(file, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(file, TIFFTAG_BITSPERSAMPLE, 32);
    TIFFSetField(file, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    TIFFSetField(file, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(file, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const char *description = page == 0 ? ome_description(call, size) : NULL;
    if (description)
        TIFFSetField(file, TIFFTAG_IMAGEDESCRIPTION, description);
    if (resolution(call, 0) > 0 && resolution(call, 1) > 0) {
        TIFFSetField(file, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
        TIFFSetField(file, TIFFTAG_XRESOLUTION, resolution(call, 0));
        TIFFSetField(file, TIFFTAG_YRESOLUTION, resolution(call, 1));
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
    TIFF *file = tiff_create(path, size.depth * (4 * size.height * size.width + 512) < INT32_MAX ? "w" : "w8");
    bool ok = file != NULL;
    for (int64_t page = 0; ok && page < size.depth; page++)
        ok = write_page(call, file, size, page, row);
    const char *why = ok ? NULL : strerror(errno);
    if (file)
        TIFFClose(file);
    return why;
}

const gp_format TIFF_WRITER = {
    .op = {"tiff", "A TIFF image, or a stack with one page for each Z.",
           .parameters = (const gp_parameter[]){VOLUME_PORTS, {0}}, .build = volume_check},
    .extensions = (const char *const[]){".tif", ".tiff", NULL},
    .write = write_tiff,
    .writes_rows = true,
};
