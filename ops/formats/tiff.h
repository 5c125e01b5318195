/* What the parts of the TIFF reader and writer share. */
#ifndef OPS_FORMATS_TIFF_H
#define OPS_FORMATS_TIFF_H

#include "gradpipe_op.h"

#include <tiffio.h>

/* ---- tiff_open.c ---- */

/* A place in a file that is in memory. Each handle of libtiff's has its own. */
typedef struct {
    const char *bytes;
    int64_t size, at;
} TiffCursor;

TIFF *tiff_open(TiffCursor *cursor, const char *mode);
TIFF *tiff_create(const char *path, const char *mode);

/* ---- tiff_pages.c ---- */

typedef struct {
    uint32_t width, height, depth; /* a volumetric page has several planes */
    bool is_readable;
    gp_stored stored;
} TiffPage;

typedef struct {
    TiffCursor file;
    gp_dtype dtype;
    TiffPage page;         /* the first */
    uint64_t *directories; /* their offsets */
    int64_t *places;       /* for each plane of the array, its place among the stored ones */
    int64_t raw_offset;    /* of planes that follow each other with no directories of their own; else 0 */
    bool big_endian;
} TiffStack;

TiffPage tiff_page(TIFF *tiff); /* the present one */
int64_t tiff_sample_bytes(TiffPage page);
const char *tiff_decode(const void *contents, int64_t plane, int64_t first_row, int64_t rows,
                        void *out); /* gp_planes' */

/* ---- tiff_description.c: what ImageJ, OME and tifffile say in the first page's description ---- */

enum { TIFF_MOST_AXES = GP_MAX_RANK - 2 };

typedef struct {
    int64_t planes; /* that the file must have; 0 if it does not say */
    int rank;       /* of the axes that the planes run through, the slowest first */
    int64_t lengths[TIFF_MOST_AXES];
    char names[TIFF_MOST_AXES + 1]; /* such as "TZC"; "" if they have none */
    int64_t *pages;                 /* by plane, or NULL if they are in order */
    double spacing[3];              /* (x, y, z) in angstroms; 0 where it is not given */
    const char *unknown_unit;
} TiffDescription;

TiffDescription tiff_describe(gp_graph *graph, TIFF *tiff, int64_t pages);

#endif
