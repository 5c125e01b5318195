/* A scan's views in the order of their directions, and those that look opposite ways. */
#ifndef OPS_TOMO_DIRECTIONS_H
#define OPS_TOMO_DIRECTIONS_H

#include "common/ports.h"

typedef struct {
    double angle; /* in [0, period) */
    int64_t view;
} Direction;

typedef struct {
    int64_t count;
    double period;
    Direction *items; /* ascending */
} Directions;

/* Of a constant port of angles. */
Directions directions_of(const gp_call *call, int port, double period);

enum { MOST_PAIRS = 4, MOST_TERMS = 8 };

/* The view in one direction, as a weighted sum of its neighbours. Unused terms repeat a view with a weight of 0. */
typedef struct {
    int64_t views[MOST_TERMS];
    double weights[MOST_TERMS];
} ViewEstimate;

typedef struct {
    int count;
    double gap; /* radians: by how much the best two views miss being opposite */
    ViewEstimate sides[2][MOST_PAIRS];
} OppositeViews;

/* From the directions of a full turn, for views of [rows, columns]. */
OppositeViews opposite_views(gp_graph *graph, const Directions *turn, int64_t rows, int64_t columns);

#endif
