/* What the ptychography ops know of each other, for the rule that fuses them. */
#ifndef OPS_PTYCHO_H
#define OPS_PTYCHO_H

#include "common/ports.h"

extern const gp_op PATCHES, FOURIER_SHIFT;
enum { PATCHES_OBJECT, PATCHES_CORNERS, PATCHES_HEIGHT, PATCHES_WIDTH };
enum { SHIFT_PROBE, SHIFT_SHIFTS };

/* The transform of a probe [M, H, W], divided by H W. */
gp_value *probe_spectrum(gp_value *probe);
gp_value *probe_of_spectrum(gp_value *spectrum);                /* its inverse */
gp_value *shifted_probes(gp_value *spectrum, gp_value *shifts); /* [B, M, H, W] */

/* A window's pixels are counted in 32 bits. */
enum { LONGEST_WINDOW = 32768, LONGEST_OBJECT = 1 << 19 };

#define WINDOW_SIDE(name, help)                                                                                        \
    { name, help, GP_INTEGER, .min = 1, .max = LONGEST_WINDOW }
#define WINDOW_CORNERS                                                                                                 \
    { "corners", "[B, 2]: the first row and column of each window", .accepts = GP_INDICES }
#define WINDOW_OUTSIDE "the window at position {} of the batch leaves the object"

/* The lengths of a port that must have `rank` axes, none empty. `layout` names them. */
static inline const int64_t *port_shape(const gp_call *call, int port, int rank, const char *layout) {
    gp_value *value = gp_port(call, port);
    if (gp_type_of(value)->rank != rank || gp_size(gp_type_of(value)) == 0)
        gp_fail(gp_graph_of(call), "'%s' must have shape %s with no empty axis, not %s", port_name(call, port), layout,
                gp_shape_text(value));
    return gp_type_of(value)->shape;
}

/* B, of a port that must have shape [B, 2]. */
static inline int64_t pair_count(const gp_call *call, int port) {
    const int64_t *shape = port_shape(call, port, 2, "[B, 2]");
    if (shape[1] != 2)
        gp_fail(gp_graph_of(call), "'%s' must have shape [B, 2], as (row, column), not %s", port_name(call, port),
                gp_shape_text(gp_port(call, port)));
    return shape[0];
}

/* `plane` is the object's [Y, X]. */
static inline void require_window_fits(gp_graph *graph, int64_t height, int64_t width, const int64_t *plane) {
    if (height > plane[0] || width > plane[1])
        gp_fail(graph, "a window of %" PRId64 " x %" PRId64 " is larger than the object, of %" PRId64 " x %" PRId64,
                height, width, plane[0], plane[1]);
    if (plane[0] > LONGEST_OBJECT || plane[1] > LONGEST_OBJECT)
        gp_fail(graph, "the object, of %" PRId64 " x %" PRId64 ", is beyond the limit of %d pixels a side", plane[0],
                plane[1], LONGEST_OBJECT);
}

#endif
