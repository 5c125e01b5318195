/* What sphere_attention and its layer share. */
#ifndef OPS_SPHERE_ATTEND_H
#define OPS_SPHERE_ATTEND_H

#include "sphere/neighbours.h"

enum { HEADS = NEIGHBOUR_PARAMETER_COUNT, SCALE };

#define ATTENTION_PARAMETERS                                                                                           \
    NEIGHBOUR_PARAMETERS, {"heads",    "blocks of neighbouring channels that attend on their own",                     \
                           GP_INTEGER, .preset = "1",                                                                  \
                           .min = 1,   .max = 1 << 30},                                                                \
    {                                                                                                                  \
        "scale", "of the logits; by default 1 / sqrt(a head's key channels)", GP_REAL, .optional = true, .min = -1e30, \
                                                                                       .max = 1e30                     \
    }

/* The three are [B, C, H, W] and of one dtype. `first` is the place of the parameters above. */
gp_value *attend_over_sphere(const gp_call *call, int first, LayerGrids grids, gp_value *query, gp_value *key,
                             gp_value *value);

/* The channels of one head. `what` names the tensor. */
int64_t head_channels(const gp_call *call, int first, gp_value *x, const char *what);

#endif
