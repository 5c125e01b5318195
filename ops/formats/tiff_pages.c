/* Decodes the pages of a TIFF file, in strips or tiles and with any compression that libtiff knows. */
#include "common/kernel.h"
#include "formats/tiff.h"

#include <stdlib.h>
#include <string.h>

static const char DAMAGED[] = "the TIFF file is damaged, or has a compression that libtiff lacks";

static const struct {
    uint16_t format, bits;
    gp_stored stored;
} SAMPLES[] = {{SAMPLEFORMAT_UINT, 8, GP_STORED_UINT8},      {SAMPLEFORMAT_INT, 8, GP_STORED_INT8},
               {SAMPLEFORMAT_UINT, 16, GP_STORED_UINT16},    {SAMPLEFORMAT_INT, 16, GP_STORED_INT16},
               {SAMPLEFORMAT_UINT, 32, GP_STORED_UINT32},    {SAMPLEFORMAT_INT, 32, GP_STORED_INT32},
               {SAMPLEFORMAT_UINT, 64, GP_STORED_UINT64},    {SAMPLEFORMAT_INT, 64, GP_STORED_INT64},
               {SAMPLEFORMAT_IEEEFP, 16, GP_STORED_FLOAT16}, {SAMPLEFORMAT_IEEEFP, 32, GP_STORED_FLOAT32},
               {SAMPLEFORMAT_IEEEFP, 64, GP_STORED_FLOAT64}, {0}};

TiffPage tiff_page(TIFF *tiff) {
    TiffPage page = {0};
    uint16_t bits = 0, format = 0, samples = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_IMAGEDEPTH, &page.depth);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    for (int i = 0; SAMPLES[i].bits; i++) {
        if (SAMPLES[i].format == format && SAMPLES[i].bits == bits) {
            page.is_readable = samples == 1 && page.width > 0 && page.height > 0 && page.depth > 0;
            page.stored = SAMPLES[i].stored;
        }
    }
    return page;
}

int64_t tiff_sample_bytes(TiffPage page) {
    int i = 0;
    while (SAMPLES[i].stored != page.stored)
        i++;
    return SAMPLES[i].bits / 8;
}

/* Rows of one plane of the present page, and where they go. */
typedef struct {
    TIFF *tiff;
    TiffPage page;
    uint32_t z;
    int64_t first, end;
    gp_dtype dtype;
    char *out;
} Rows;

/* A strip is a tile as wide as the page. */
typedef struct {
    uint32_t width, height, depth;
    tmsize_t bytes;
    char *data;
} Tile;

/* libtiff takes every tile to be one plane deep, unless it is handed the stored bytes. */
static tmsize_t decode_deep_tile(TIFF *tiff, uint32_t number, const Tile *tile) {
    const tmsize_t bytes = (tmsize_t)TIFFGetStrileByteCount(tiff, number);
    void *stored = malloc((size_t)bytes + 1);
    const bool ok = stored && TIFFReadRawTile(tiff, number, stored, bytes) == bytes &&
                    TIFFReadFromUserBuffer(tiff, number, stored, bytes, tile->data, tile->bytes);
    free(stored);
    return ok ? tile->bytes : -1;
}

/* Returns how many bytes it gave. */
static tmsize_t decode_tile(const Rows *rows, const Tile *tile, uint32_t top, uint32_t left) {
    TIFF *tiff = rows->tiff;
    if (!TIFFIsTiled(tiff))
        return TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, 0), tile->data, tile->bytes);
    const uint32_t number = TIFFComputeTile(tiff, left, top, rows->z, 0);
    return tile->depth > 1 ? decode_deep_tile(tiff, number, tile)
                           : TIFFReadEncodedTile(tiff, number, tile->data, tile->bytes);
}

static bool read_tile(const Rows *rows, const Tile *tile, int64_t top, int64_t left) {
    const int64_t size = tiff_sample_bytes(rows->page), end = lesser(top + tile->height, rows->end);
    const int64_t rows_before = (int64_t)(rows->z % tile->depth) * tile->height - top;
    if (decode_tile(rows, tile, (uint32_t)top, (uint32_t)left) < (rows_before + end) * tile->width * size)
        return false;
    const bool big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__; /* libtiff has swapped them */
    for (int64_t y = top > rows->first ? top : rows->first; y < end; y++)
        gp_convert_stored(rows->page.stored, big_endian, tile->data + (rows_before + y) * tile->width * size,
                          lesser(tile->width, rows->page.width - left), rows->dtype,
                          rows->out + ((y - rows->first) * rows->page.width + left) * gp_dtype_size(rows->dtype));
    return true;
}

static bool read_rows(const Rows *rows) {
    TIFF *tiff = rows->tiff;
    Tile tile = {rows->page.width, .depth = 1};
    if (TIFFIsTiled(tiff)) {
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &tile.width);
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &tile.height);
        TIFFGetFieldDefaulted(tiff, TIFFTAG_TILEDEPTH, &tile.depth);
        if (__builtin_mul_overflow(TIFFTileSize(tiff), tile.depth, &tile.bytes))
            return false;
    } else {
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &tile.height);
        tile.bytes = TIFFStripSize(tiff);
    }
    if (tile.bytes <= 0 || tile.width == 0 || tile.height == 0 || tile.depth == 0)
        return false;
    tile.data = malloc((size_t)tile.bytes);
    bool ok = tile.data != NULL;
    for (int64_t top = rows->first / tile.height * tile.height; ok && top < rows->end; top += tile.height)
        for (int64_t left = 0; ok && left < rows->page.width; left += tile.width)
            ok = read_tile(rows, &tile, top, left);
    free(tile.data);
    return ok;
}

const char *tiff_decode(const void *contents, int64_t plane, int64_t first_row, int64_t rows, void *out) {
    const TiffStack *stack = contents;
    const TiffPage first = stack->page;
    const int64_t place = stack->places[plane];
    if (stack->raw_offset) {
        const int64_t skipped = (place * first.height + first_row) * first.width * tiff_sample_bytes(first);
        gp_convert_stored(first.stored, stack->big_endian, stack->file.bytes + stack->raw_offset + skipped,
                          rows * first.width, stack->dtype, out);
        return NULL;
    }
    TiffCursor cursor = stack->file;
    TIFF *tiff = tiff_open(&cursor, "rmh"); /* h: no directory yet */
    if (!tiff)
        return DAMAGED;
    bool ok = TIFFSetSubDirectory(tiff, stack->directories[place / first.depth]);
    const TiffPage page = ok ? tiff_page(tiff) : first;
    ok =
        ok && page.is_readable && page.width == first.width &&
        read_rows(&(Rows){tiff, page, (uint32_t)(place % first.depth), first_row, first_row + rows, stack->dtype, out});
    TIFFClose(tiff);
    return ok ? NULL : DAMAGED;
}
