/* Writes MRC2014 in this machine's byte order. */
#include "formats/mrc.h"
#include "formats/volume_file.h"
#include "xtal/arguments.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CELL = VOLUME_ORIGIN + 1, LIKE };

/* Programs place a map by its start indices or by ORIGIN, so a copy keeps both. */
static void place_like(MrcHeader *header, const MrcHeader *original) {
    memcpy(header->start, original->start, sizeof header->start);
    memcpy(header->sampling, original->sampling, sizeof header->sampling);
    memcpy(header->cell, original->cell, sizeof header->cell);
    memcpy(header->cell_angles, original->cell_angles, sizeof header->cell_angles);
    memcpy(header->origin, original->origin, sizeof header->origin);
    if (memcmp(header->size, original->size, sizeof header->size) == 0) /* symmetry need not hold in another box */
        header->space_group = original->space_group;
}

/* `original` gives what the ports do not, and may be NULL. */
static void place_by_ports(MrcHeader *header, const gp_call *call, const MrcHeader *original) {
    for (int axis = 0; axis < 3; axis++) {
        const float spacing =
            volume_element(call, VOLUME_SPACING, axis, original ? (float)mrc_spacing(original, axis) : 1);
        header->sampling[axis] = header->size[axis];
        header->cell[axis] = volume_element(call, CELL, axis, (float)header->size[axis] * spacing);
        header->cell_angles[axis] = volume_element(call, CELL, 3 + axis, original ? original->cell_angles[axis] : 90);
        header->origin[axis] =
            volume_element(call, VOLUME_ORIGIN, axis, original ? (float)mrc_origin(original, axis) : 0);
    }
}

static MrcHeader describe(const gp_call *call, VolumeSize size) {
    const uint8_t stamp = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0x44 : 0x11;
    MrcHeader header = {.size = {(int32_t)size.width, (int32_t)size.height, (int32_t)size.depth},
                        .mode = 2,
                        .axes = {1, 2, 3},
                        .min = INFINITY,
                        .max = -INFINITY,
                        .space_group = gp_type_of(gp_port(call, VOLUME_VALUE))->rank == 3,
                        .version = 20141,
                        .magic = {'M', 'A', 'P', ' '},
                        .byte_order = {stamp, stamp},
                        .label_count = 1,
                        .labels = {"Written by gradpipe"}};
    const gp_file *like = gp_input_setting(call, LIKE);
    const MrcHeader original = like ? mrc_header_by_xyz(gp_graph_of(call), like) : header;
    if (like && !gp_given(call, VOLUME_SPACING) && !gp_given(call, VOLUME_ORIGIN) && !gp_given(call, CELL))
        place_like(&header, &original);
    else
        place_by_ports(&header, call, like ? &original : NULL);
    return header;
}

/* The header goes in last, once the rows have given their statistics. */
static bool write_to(const gp_call *call, FILE *file, VolumeSize size, float *row) {
    MrcHeader header = describe(call, size);
    double shift = 0, sum = 0, squares = 0;
    bool ok = fseek(file, sizeof header, SEEK_SET) == 0;
    for (int64_t r = 0; ok && r < size.depth * size.height; r++) {
        if (!volume_row(call, r, size, row))
            return false;
        shift = r == 0 ? row[0] : shift;
        for (int64_t i = 0; i < size.width; i++) {
            header.min = fminf(header.min, row[i]);
            header.max = fmaxf(header.max, row[i]);
            sum += row[i] - shift;
            squares += (row[i] - shift) * (row[i] - shift);
        }
        ok = fwrite(row, sizeof *row, (size_t)size.width, file) == (size_t)size.width;
    }
    double count = (double)(size.depth * size.height * size.width);
    header.mean = (float)(shift + sum / count);
    header.deviation = (float)sqrt(fmax(squares / count - sum * sum / (count * count), 0));
    return ok && fseek(file, 0, SEEK_SET) == 0 && fwrite(&header, sizeof header, 1, file) == 1;
}

static const char *write_mrc(gp_call *call, const char *path) {
    VolumeSize size = volume_size(call);
    float *row = gp_allocate(gp_graph_of(call), (size_t)size.width * sizeof *row);
    FILE *file = fopen(path, "wb");
    bool ok = file && write_to(call, file, size, row);
    return file && fclose(file) == 0 && ok ? NULL : strerror(errno);
}

static void check(gp_call *call) {
    volume_check(call);
    volume_check_triple(call, VOLUME_ORIGIN);
    if (expect_rows(call, CELL, 6, 0))
        check_cell(gp_graph_of(call), expect_finite(call, CELL));
}

const gp_format MRC_WRITER = {
    .op = {"mrc", "An MRC2014 map.",
           .parameters =
               (const gp_parameter[]){VOLUME_PORTS,
                                      {"origin", "(x, y, z) of the first voxel, in angstroms; 0 by default",
                                       .optional = true, .accepts = GP_FLOATS},
                                      {"cell", "[6]: in place of the spacing, for a map of a crystal's whole cell",
                                       .optional = true, .accepts = GP_FLOATS, .constant = true},
                                      {"like", "a map, where this one is to lie", GP_INPUT, .optional = true},
                                      {0}},
           .build = check},
    .extensions = (const char *const[]){".mrc", ".map", ".ccp4", ".rec", NULL},
    .write = write_mrc,
    .writes_rows = true,
    .copies_header = true,
};
