/* The header of MRC2014 (Cheng et al., J. Struct. Biol. 192, 146, 2015), and of CCP4 maps. */
#ifndef OPS_FORMATS_MRC_H
#define OPS_FORMATS_MRC_H

#include "gradpipe_op.h"

typedef struct {
    int32_t size[3], mode, start[3]; /* by column, row and section */
    int32_t sampling[3];             /* this, the cell and the origin are by x, y and z */
    float cell[3], cell_angles[3];
    int32_t axes[3]; /* of column, row and section: 1 for x, 2 for y, 3 for z */
    float min, max, mean;
    int32_t space_group, extended_bytes, unused_before[3], version, unused_between[10];
    int32_t imod_stamp, imod_flags, unused_after[9];
    float origin[3];
    char magic[4];
    uint8_t byte_order[4];
    float deviation;
    int32_t label_count;
    char labels[10][80];
} MrcHeader;

_Static_assert(sizeof(MrcHeader) == 1024, "the header has no padding");

MrcHeader mrc_header(const gp_file *file); /* in this machine's byte order */
bool mrc_is_big_endian(const gp_file *file);
bool mrc_is_sane(const MrcHeader *h);
/* Which of column, row and section each of x, y and z is stored as. */
void mrc_find_axes(gp_graph *graph, const gp_file *file, const MrcHeader *h, int stored_as[3]);

/* As it would be if columns, rows and sections ran along x, y and z. */
MrcHeader mrc_header_by_xyz(gp_graph *graph, const gp_file *file);
double mrc_spacing(const MrcHeader *by_xyz, int axis); /* in angstroms */
double mrc_origin(const MrcHeader *by_xyz, int axis);  /* of the first voxel: ORIGIN, or else by the start indices */

#endif
