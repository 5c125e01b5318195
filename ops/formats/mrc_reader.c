#include "formats/crystal_file.h"
#include "formats/mrc.h"

#include <stddef.h>
#include <string.h>

enum { DATA, SPACING, ORIGIN, SPACINGS, UNIT_CELL, SAMPLING };
enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1 };

static const bool HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

static MrcHeader header_of(FileBytes file, bool big_endian) {
    MrcHeader header;
    for (size_t i = 0; i < sizeof header; i++) {
        const size_t from = big_endian != HOST_IS_BIG_ENDIAN && i < offsetof(MrcHeader, magic) ? i ^ 3 : i;
        ((char *)&header)[i] = (char)((int64_t)from < file.size ? file.bytes[from] : 0);
    }
    return header;
}

static bool is_sane(const MrcHeader *h) {
    bool sane = (h->mode >= 0 && h->mode <= 16) || h->mode == 101;
    for (int i = 0; i < 3; i++)
        sane &= h->size[i] > 0 && h->size[i] < 1 << 24 && h->axes[i] >= 0 && h->axes[i] <= 3;
    return sane;
}

/* Many programs leave the stamp unset, or set it wrongly, so it decides only where both orders make sense. */
static bool is_big_endian(FileBytes file) {
    const MrcHeader little = header_of(file, false), big = header_of(file, true);
    if (is_sane(&little) != is_sane(&big))
        return is_sane(&big);
    return little.byte_order[0] == 0x11 || (little.byte_order[0] != 0x44 && big.size[0] < little.size[0]);
}

static bool is_mrc(gp_graph *graph, gp_file *file) {
    const MrcHeader header = header_of(file_bytes(file), is_big_endian(file_bytes(file)));
    const bool is_binary = memchr(&header, 0, offsetof(MrcHeader, magic)) != NULL;
    return is_sane(&header) || (is_binary && memcmp(header.magic, "MAP ", 4) == 0);
}

static gp_layout layout_of(gp_graph *graph, gp_file *file, const MrcHeader *h) {
    static const struct {
        int32_t mode, bytes;
        gp_stored stored;
    } modes[] = {{0, 1, GP_STORED_INT8},   {1, 2, GP_STORED_INT16},    {2, 4, GP_STORED_FLOAT32},
                 {6, 2, GP_STORED_UINT16}, {12, 2, GP_STORED_FLOAT16}, {-1}},
      *mode = modes;
    const FileBytes bytes = file_bytes(file);
    while (mode->mode >= 0 && mode->mode != h->mode)
        mode++;
    if (!is_sane(h) || h->extended_bytes < 0)
        gp_fail(graph,
                "the header of the map '%s' is damaged: it gives a size of %d x %d x %d, mode %d and %d more bytes",
                bytes.name, h->size[0], h->size[1], h->size[2], h->mode, h->extended_bytes);
    if (mode->mode < 0)
        gp_fail(graph, "the map '%s' has mode %d; modes 0, 1, 2, 6 and 12 can be read", bytes.name, h->mode);
    gp_layout layout = {(int64_t)sizeof *h + h->extended_bytes,
                        mode->stored,
                        is_big_endian(bytes),
                        3,
                        {h->size[2], h->size[1], h->size[0]}};
    const double needed = (double)layout.offset + (double)h->size[0] * h->size[1] * h->size[2] * mode->bytes;
    if (needed > (double)bytes.size)
        gp_fail(graph, "the map '%s' is cut short: its %d x %d x %d voxels need %.0f bytes, and it has %" PRId64,
                bytes.name, h->size[0], h->size[1], h->size[2], needed, bytes.size);
    if (h->mode == 0 && h->imod_stamp == IMOD_STAMP && !(h->imod_flags & IMOD_SIGNED_BYTES))
        layout.stored = GP_STORED_UINT8;
    return layout;
}

/* Which of column, row and section each of x, y and z is stored as. */
static void find_axes(gp_graph *graph, gp_file *file, const MrcHeader *h, int stored_as[3]) {
    const bool unset = !h->axes[0] && !h->axes[1] && !h->axes[2];
    if (!unset && h->axes[0] * h->axes[1] * h->axes[2] != 6)
        gp_fail(graph, "the map '%s' has the axis order %d, %d, %d, which is not an order of 1, 2 and 3",
                gp_file_name(file), h->axes[0], h->axes[1], h->axes[2]);
    for (int i = 0; i < 3; i++)
        stored_as[unset ? i : h->axes[i] - 1] = i;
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
    const MrcHeader h = header_of(file_bytes(file), is_big_endian(file_bytes(file)));
    const gp_layout layout = layout_of(graph, file, &h);
    int stored_as[3] = {0};
    find_axes(graph, file, &h, stored_as);
    const bool has_origin = h.origin[0] != 0 || h.origin[1] != 0 || h.origin[2] != 0;
    double spacings[3], origin[3], cell[6];
    int32_t sampling[3];
    for (int i = 0; i < 3; i++) {
        sampling[i] = h.sampling[i] > 0 ? h.sampling[i] : h.size[stored_as[i]];
        cell[i] = h.cell[i], cell[3 + i] = h.cell_angles[i], spacings[i] = cell[i] / sampling[i];
        origin[i] = has_origin ? h.origin[i] : h.start[stored_as[i]] * spacings[i];
    }
    gp_value *spacing = reals_literal(graph, gp_file_precision(file), spacings, 1, 0);
    const char *why = why_no_spacing(graph, &h, spacings);
    if (why)
        spacing = gp_notice(spacing, gp_integer(graph, 1), GP_ERROR,
                            gp_printf(graph, "the map '%s' %s", gp_file_name(file), why));
    gp_set_result(
        call, DATA,
        gp_transpose(gp_file_array(file, &layout), (int[]){2 - stored_as[2], 2 - stored_as[1], 2 - stored_as[0]}));
    gp_set_result(call, SPACING, spacing);
    gp_set_result(call, ORIGIN, reals_literal(graph, gp_file_precision(file), origin, 3, 0));
    gp_set_result(call, SPACINGS, reals_literal(graph, gp_file_precision(file), spacings, 3, 0));
    gp_set_result(call, UNIT_CELL, reals_literal(graph, GP_FLOAT64, cell, 6, 0));
    gp_set_result(call, SAMPLING, integers_literal(graph, sampling, 3, 0));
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
