#include "tomo/directions.h"

#include <stdlib.h>

static int by_angle(const void *first, const void *second) {
    const Direction *a = first, *b = second;
    return a->angle != b->angle ? (a->angle > b->angle) - (a->angle < b->angle)
                                : (a->view > b->view) - (a->view < b->view);
}

Directions directions_of(const gp_call *call, int port, double period) {
    const int64_t count = expect_rows(call, port, ANY_LENGTH, 0);
    if (count == 0)
        gp_fail(gp_graph_of(call), "'%s' is empty", port_name(call, port));
    const double *angles = expect_finite(call, port);
    Direction *items = gp_allocate(gp_graph_of(call), (size_t)count * sizeof *items);
    for (int64_t view = 0; view < count; view++)
        items[view] = (Direction){angles[view] - period * floor(angles[view] / period), view};
    qsort(items, (size_t)count, sizeof *items, by_angle);
    return (Directions){count, period, items};
}

/* A walk outwards from one angle, nearest first, both ways round. */
typedef struct {
    const Directions *turn;
    double angle;
    int64_t below, above; /* the next on each side; they count on past the ends */
} Walk;

static Walk walk_from(const Directions *turn, double angle) {
    angle -= turn->period * floor(angle / turn->period);
    int64_t low = 0, high = turn->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (turn->items[middle].angle < angle)
            low = middle + 1;
        else
            high = middle;
    }
    return (Walk){turn, angle, low - 1, low};
}

static Direction relative_direction(const Walk *walk, int64_t place) {
    const Direction item = walk->turn->items[(place + walk->turn->count) % walk->turn->count];
    return (Direction){remainder(item.angle - walk->angle, walk->turn->period), item.view};
}

/* Its angle is measured from the walk's. Call it at most once for each view. */
static Direction walk_on(Walk *walk) {
    const bool goes_down =
        fabs(relative_direction(walk, walk->below).angle) < fabs(relative_direction(walk, walk->above).angle);
    return relative_direction(walk, goes_down ? walk->below-- : walk->above++);
}

/* A straight line fitted to the views within `reach`, and to more until they span the way to the nearest, so that
 * extrapolation does not multiply the noise. */
static ViewEstimate estimate_view(gp_graph *graph, const Directions *turn, double angle, double reach) {
    Direction *near = gp_allocate(graph, (size_t)turn->count * sizeof *near);
    Walk walk = walk_from(turn, angle);
    near[0] = walk_on(&walk);
    int64_t count = 1;
    for (double span = 1e-6; count < turn->count; count++) {
        near[count] = walk_on(&walk);
        const double distance = fabs(near[count].angle);
        if (distance > M_PI / 4 || (distance > reach && span >= fabs(near[0].angle)))
            break;
        span = fmax(span, fabs(near[count].angle - near[0].angle));
    }
    const int terms = count < MOST_TERMS ? (int)count : MOST_TERMS;
    double mean = 0, squares = 0;
    for (int i = 0; i < terms; i++) {
        near[i] = near[i ? i * (count - 1) / (terms - 1) : 0];
        mean += near[i].angle / terms;
    }
    for (int i = 0; i < terms; i++)
        squares += pow(near[i].angle - mean, 2);
    const double gain = squares > fmax(0.01 * mean * mean, 1e-12) ? mean / squares : 0;
    ViewEstimate estimate;
    for (int i = 0; i < MOST_TERMS; i++) {
        estimate.views[i] = near[i < terms ? i : 0].view;
        estimate.weights[i] = i < terms ? 1.0 / terms - gain * (near[i].angle - mean) : 0;
    }
    return estimate;
}

OppositeViews opposite_views(gp_graph *graph, const Directions *turn, int64_t rows, int64_t columns) {
    const double reach = fmin(4.0 / (double)columns, M_PI / 90); /* the turn that moves the edges by two columns */
    double *misses = gp_allocate(graph, (size_t)turn->count * sizeof *misses);
    int64_t next = 0;
    for (int64_t i = 0; i < turn->count; i++) {
        Walk walk = walk_from(turn, turn->items[i].angle + M_PI);
        misses[i] = walk_on(&walk).angle;
        next = fabs(misses[i]) < fabs(misses[next]) - 1e-6 ? i : next;
    }
    OppositeViews pairs = {.gap = fabs(misses[next])};
    const int wanted = rows > 16 ? MOST_PAIRS / 2 : MOST_PAIRS; /* many rows give enough to compare */
    double chosen[MOST_PAIRS];
    while (next >= 0 && pairs.count < wanted) {
        const double angle = turn->items[next].angle + misses[next] / 2;
        pairs.sides[0][pairs.count] = estimate_view(graph, turn, angle, reach);
        pairs.sides[1][pairs.count] = estimate_view(graph, turn, angle + M_PI, reach);
        chosen[pairs.count++] = angle;

        next = -1;
        double farthest = M_PI / 9; /* a nearer pair shows little new */
        for (int64_t i = 0; i < turn->count; i++) {
            double distance = fabs(misses[i]) <= 1.5 * pairs.gap + reach ? M_PI : 0;
            for (int k = 0; k < pairs.count; k++)
                distance = fmin(distance, fabs(remainder(turn->items[i].angle - chosen[k], M_PI)));
            next = distance > farthest ? i : next;
            farthest = fmax(farthest, distance);
        }
    }
    return pairs;
}
