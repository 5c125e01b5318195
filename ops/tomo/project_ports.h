/* The ports of `project`, of `backproject`, and of the op that the derivatives by the pose are made of. */
#ifndef OPS_TOMO_PROJECT_PORTS_H
#define OPS_TOMO_PROJECT_PORTS_H

#include "tomo/parallel_beam.h"

enum { DATA, ANGLES, SHIFTS, CENTRE, DETECTOR, HEIGHT = DETECTOR, WIDTH };

extern const gp_op PROJECT, BACKPROJECT;

ProjectArgs project_sizes(const gp_call *call);
ProjectArgs project_arguments(const gp_call *call, const void *volume, const void *projections);
void project_decompose(gp_call *call);

#endif
