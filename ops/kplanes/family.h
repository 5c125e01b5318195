/* What the K-Planes ops share. */
#ifndef OPS_KPLANES_FAMILY_H
#define OPS_KPLANES_FAMILY_H

#include "common/ports.h"

extern const gp_op KPLANES, DECODE, RAYS, RAY_SUM;

/* features @ transpose(weight), [B, O], for the features of a call of `kplanes`, which are then not stored. */
gp_value *kplanes_times(const gp_call *kplanes, gp_value *weight);

/* The length of a port that must have shape [length, columns]. `rows` is that length's letter. */
static inline int64_t rows_of(const gp_call *call, int port, const char *rows, int64_t columns) {
    gp_value *table = gp_port(call, port);
    if (gp_type_of(table)->rank != 2 || gp_type_of(table)->shape[1] != columns)
        gp_fail(gp_graph_of(call), "'%s' must have shape [%s, %" PRId64 "], not %s", port_name(call, port), rows,
                columns, gp_shape_text(table));
    return gp_type_of(table)->shape[0];
}

#endif
