/* What the K-Planes ops share. */
#ifndef OPS_KPLANES_FAMILY_H
#define OPS_KPLANES_FAMILY_H

#include "common/ports.h"

extern const gp_op KPLANES, DECODE, RAYS, RAY_SUM;

/* features @ transpose(weight), [B, O], for the features of a call of `kplanes`, which are then not stored. */
gp_value *kplanes_times(const gp_call *kplanes, gp_value *weight);
/* The features, in other ops. `planes` is the call's port for them. */
gp_value *kplanes_formula(const gp_call *call, gp_value *points, gp_value *rotations, int planes);

#endif
