/* What the writers of images and volumes share. */
#ifndef OPS_FORMATS_VOLUME_FILE_H
#define OPS_FORMATS_VOLUME_FILE_H

#include "gradpipe_op.h"

enum { VOLUME_VALUE, VOLUME_SPACING, VOLUME_ORIGIN };

#define VOLUME_PORTS                                                                                                   \
    {"value", "[Z, Y, X] or [Y, X]; it is stored as float32", .accepts = GP_FLOATS}, {                                 \
        "spacing", "of the voxels in angstroms: one number, or (x, y, z); 1 by default", .optional = true,             \
                                                                                         .accepts = GP_FLOATS          \
    }

typedef struct {
    int64_t depth, height, width;
} VolumeSize;

static inline VolumeSize volume_size(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, VOLUME_VALUE));
    return (VolumeSize){type->rank == 3 ? type->shape[0] : 1, type->shape[type->rank - 2], type->shape[type->rank - 1]};
}

static inline void volume_check_triple(const gp_call *call, int port) {
    gp_value *triple = gp_port(call, port);
    if (triple && gp_size(gp_type_of(triple)) != 1 && gp_size(gp_type_of(triple)) != 3)
        gp_fail(gp_graph_of(call), "'%s' must be one number or three, not of shape %s",
                gp_op_of(call)->parameters[port].name, gp_shape_text(triple));
}

static inline void volume_check(gp_call *call) {
    gp_value *value = gp_port(call, VOLUME_VALUE);
    const gp_type *type = gp_type_of(value);
    bool fits = (type->rank == 2 || type->rank == 3) && gp_size(type) > 0;
    for (int axis = 0; axis < type->rank; axis++)
        fits = fits && type->shape[axis] <= INT32_MAX;
    if (!fits)
        gp_fail(gp_graph_of(call), "this format holds an image or a volume, not shape %s", gp_shape_text(value));
    volume_check_triple(call, VOLUME_SPACING);
}

/* Element `index` of a port; a port of one element repeats. */
static inline float volume_element(const gp_call *call, int port, int64_t index, float otherwise) {
    if (!gp_given(call, port))
        return otherwise;
    const gp_type *type = gp_type_of(gp_port(call, port));
    const void *data = gp_port_data(call, port, 0);
    index = gp_size(type) == 1 ? 0 : index;
    return type->dtype == GP_FLOAT32 ? ((const float *)data)[index] : (float)((const double *)data)[index];
}

/* Rows count through the whole volume, and must not go back. False if it could not be computed. */
static inline bool volume_row(const gp_call *call, int64_t row, VolumeSize size, float *out) {
    const gp_type *type = gp_type_of(gp_port(call, VOLUME_VALUE));
    const void *data = gp_written_row(call, type->rank == 3 ? row / size.height : row);
    const int64_t first = type->rank == 3 ? row % size.height * size.width : 0;
    for (int64_t i = 0; data && i < size.width; i++)
        out[i] =
            type->dtype == GP_FLOAT32 ? ((const float *)data)[first + i] : (float)((const double *)data)[first + i];
    return data != NULL;
}

#endif
