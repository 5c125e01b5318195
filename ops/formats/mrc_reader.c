#include "formats/crystal_file.h"
#include "formats/mrc.h"

#include <stddef.h>
#include <string.h>

enum { DATA, SPACING, ORIGIN, SPACINGS, UNIT_CELL, SAMPLING };
enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1, NIBBLE_MODE = 101 };

static bool is_mrc(gp_graph *graph, gp_file *file) {
    const MrcHeader header = mrc_header(file);
    const bool is_binary = memchr(&header, 0, offsetof(MrcHeader, magic)) != NULL;
    return mrc_is_sane(&header) || (is_binary && memcmp(header.magic, "MAP ", 4) == 0);
}

/* MRC2014 has signed bytes, but most older programs wrote unsigned ones. IMOD says which; else the range may. */
static bool has_unsigned_bytes(const MrcHeader *h) {
    if (h->imod_stamp == IMOD_STAMP)
        return !(h->imod_flags & IMOD_SIGNED_BYTES);
    return h->min >= 0 && h->max > INT8_MAX && h->max <= UINT8_MAX;
}

/* Two pixels share a byte, the first in its low half, and each row starts a new byte. */
static int64_t nibble_row_bytes(const MrcHeader *h) {
    return (h->size[0] + 1) / 2;
}

static const char *decode_nibbles(const void *file, int64_t plane, int64_t first_row, int64_t rows, void *out) {
    const MrcHeader h = mrc_header(file);
    const uint8_t *data = (const uint8_t *)file_bytes(file).bytes + sizeof h + h.extended_bytes;
    for (int64_t y = 0; y < rows; y++) {
        const uint8_t *row = data + (plane * h.size[1] + first_row + y) * nibble_row_bytes(&h);
        for (int64_t x = 0; x < h.size[0]; x++)
            ((int32_t *)out)[y * h.size[0] + x] = row[x / 2] >> (x % 2 * 4) & 15;
    }
    return NULL;
}

/* [sections, rows, columns] */
static gp_value *stored_voxels(gp_graph *graph, gp_file *file, const MrcHeader *h) {
    static const struct {
        int32_t mode, bytes;
        gp_stored stored;
    } modes[] = {{0, 1, GP_STORED_INT8},
                 {1, 2, GP_STORED_INT16},
                 {2, 4, GP_STORED_FLOAT32},
                 {4, 8, GP_STORED_COMPLEX64},
                 {6, 2, GP_STORED_UINT16},
                 {12, 2, GP_STORED_FLOAT16},
                 {NIBBLE_MODE},
                 {-1}},
      *mode = modes;
    const FileBytes bytes = file_bytes(file);
    while (mode->mode >= 0 && mode->mode != h->mode)
        mode++;
    if (!mrc_is_sane(h) || h->extended_bytes < 0)
        gp_fail(graph,
                "the header of the map '%s' is damaged: it gives a size of %d x %d x %d, mode %d and %d more bytes",
                bytes.name, h->size[0], h->size[1], h->size[2], h->mode, h->extended_bytes);
    if (mode->mode < 0)
        gp_fail(graph, "the map '%s' has mode %d; modes 0, 1, 2, 4, 6, 12 and 101 can be read", bytes.name, h->mode);
    const gp_layout layout = {(int64_t)sizeof *h + h->extended_bytes,
                              h->mode == 0 && has_unsigned_bytes(h) ? GP_STORED_UINT8 : mode->stored,
                              mrc_is_big_endian(file),
                              3,
                              {h->size[2], h->size[1], h->size[0]}};
    const int64_t row_bytes = h->mode == NIBBLE_MODE ? nibble_row_bytes(h) : (int64_t)h->size[0] * mode->bytes;
    const double needed = (double)layout.offset + (double)row_bytes * h->size[1] * h->size[2];
    if (needed > (double)bytes.size)
        gp_fail(graph, "the map '%s' is cut short: its %d x %d x %d voxels need %.0f bytes, and it has %" PRId64,
                bytes.name, h->size[0], h->size[1], h->size[2], needed, bytes.size);
    if (h->mode != NIBBLE_MODE)
        return gp_file_array(file, &layout);
    const gp_type type = {GP_INT32, 3, {h->size[2], h->size[1], h->size[0]}};
    return gp_file_planes(file, &(gp_planes){type, .count_bits = 4, .decode = decode_nibbles, .contents = file});
}

/* NULL if the voxels are cubes. An image stack has no depth to compare. */
static const char *why_no_spacing(gp_graph *graph, const MrcHeader *h, const double spacings[3]) {
    const float *angles = h->cell_angles;
    for (int i = 0; i < 3; i++)
        if (angles[i] != 0 && !(fabsf(angles[i] - 90) < 0.01F))
            return gp_printf(graph, "has a skew cell, with the angles %g, %g and %g", angles[0], angles[1], angles[2]);
    if (!(spacings[0] > 0 && isfinite(spacings[0])))
        return "gives no voxel size";
    const bool is_stack = h->space_group == 0 && h->sampling[2] == 1;
    for (int i = 1; i < 3 - is_stack; i++)
        if (!(fabs(spacings[i] / spacings[0] - 1) < 1e-3))
            return gp_printf(graph, "has unequal voxel spacings: %g, %g and %g", spacings[0], spacings[1], spacings[2]);
    return NULL;
}

static void read_mrc(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const MrcHeader stored = mrc_header(file);
    gp_value *voxels = stored_voxels(graph, file, &stored);
    int stored_as[3] = {0};
    mrc_find_axes(graph, file, &stored, stored_as);
    const MrcHeader h = mrc_header_by_xyz(graph, file);
    double spacings[3], origin[3], cell[6];
    for (int i = 0; i < 3; i++) {
        spacings[i] = mrc_spacing(&h, i);
        origin[i] = mrc_origin(&h, i);
        cell[i] = h.cell[i];
        cell[3 + i] = h.cell_angles[i];
    }
    gp_value *spacing = reals_literal(graph, gp_file_precision(file), spacings, 1, 0);
    const char *why = why_no_spacing(graph, &h, spacings);
    if (why)
        spacing = gp_notice(spacing, gp_integer(graph, 1), GP_ERROR,
                            gp_printf(graph, "the map '%s' %s", gp_file_name(file), why));
    gp_set_result(call, DATA, gp_transpose(voxels, (int[]){2 - stored_as[2], 2 - stored_as[1], 2 - stored_as[0]}));
    gp_set_result(call, SPACING, spacing);
    gp_set_result(call, ORIGIN, reals_literal(graph, gp_file_precision(file), origin, 3, 0));
    gp_set_result(call, SPACINGS, reals_literal(graph, gp_file_precision(file), spacings, 3, 0));
    gp_set_result(call, UNIT_CELL, reals_literal(graph, GP_FLOAT64, cell, 6, 0));
    gp_set_result(call, SAMPLING, integers_literal(graph, h.sampling, 3, 0));
}

const gp_format MRC_READER = {
    .op = {"mrc", "An MRC or CCP4 map or image stack, in any axis order and either byte order.",
           .parameters = (const gp_parameter[]){{0}},
           (const gp_output[]){
               [DATA] = {"data", "[Z, Y, X]"},
               [SPACING] = {"spacing", "[1], in angstroms; using it is an error unless the voxels are cubes"},
               [ORIGIN] = {"origin", "(x, y, z) of the first voxel: ORIGIN if it is set, else from the start indices"},
               [SPACINGS] = {"spacings", "(x, y, z)"},
               [UNIT_CELL] = {"unit_cell", "[6]: edges and angles"},
               [SAMPLING] = {"sampling", "(x, y, z): voxels along the edges of that cell"},
               {0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_mrc,
    .read = read_mrc,
};
