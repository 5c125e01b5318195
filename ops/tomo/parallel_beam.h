/* What the direct and the Fourier projectors share. */
#ifndef OPS_TOMO_PARALLEL_BEAM_H
#define OPS_TOMO_PARALLEL_BEAM_H

#include "tomo/project.h"
#include "tomo/scan.h"

#define BAD_VIEW "the angle, shift or centre of view {} is not finite, or is beyond 1e8"
#define LENGTH(name, help)                                                                                             \
    { name, help, GP_INTEGER, .optional = true, .min = 1, .max = INFINITY }

static inline int64_t setting_or(const gp_call *call, int setting, int64_t otherwise) {
    return gp_given(call, setting) ? gp_integer_setting(call, setting) : otherwise;
}

/* Returns the sizes. The shifts and the centre may be NULL. */
ProjectArgs checked_geometry(ProjectArgs p, gp_value *angles, gp_value *shifts, gp_value *centre);
/* The first two ports are the data and the angles. The settings from `first_size` on are the detector's width, or a
 * transpose's height and width. */
ProjectArgs parallel_beam_sizes(const gp_call *call, bool is_transposed, int first_size);

#endif
