/* What the K-Planes ops share. */
#ifndef OPS_KPLANES_FAMILY_H
#define OPS_KPLANES_FAMILY_H

#include "common/ports.h"

extern const gp_op KPLANES, DECODE, RAYS, RAY_SUM;

/* features @ transpose(weight), [B, O], for the features of a call of `kplanes`, which are then not stored. */
gp_value *kplanes_times(const gp_call *kplanes, gp_value *weight);

#endif
