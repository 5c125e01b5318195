/* Sorts a list of rotations into the tasks of a search: see kernels/fit/search.h. */
#ifndef OPS_FIT_ORBITS_H
#define OPS_FIT_ORBITS_H

#include "fit/family.h"
#include "fit/search.h"

typedef struct {
    int pairs;
    double *bases; /* [pairs, 2, 3, 3] */
    int64_t task_count;
    SearchTask *tasks;
    int64_t *starts; /* as in Search */
} Schedule;

/* A rotation counts as a symmetry's image of another if their elements differ by at most `tolerance`. */
Schedule schedule_rotations(gp_graph *graph, Grid grid, const double *rotations, int count, double tolerance);

#endif
