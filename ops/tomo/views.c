/* What a scan's angles say about its views: the weight of each, and which few are enough to survey it. */
#include "tomo/directions.h"

#include <stdlib.h>

enum { ANGLES, FULL_TURN };
enum { SPREAD = 1, ROWS, COLUMNS };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The angle from each direction to the next; 0 where that only repeats it. */
static double *gaps_after(gp_graph *graph, const Directions *all) {
    const double least = 0.01 * all->period / (double)all->count;
    double *gaps = gp_allocate(graph, (size_t)all->count * sizeof *gaps);
    for (int64_t i = 0; i < all->count; i++) {
        const double next = i + 1 < all->count ? all->items[i + 1].angle : all->items[0].angle + all->period;
        gaps[i] = next - all->items[i].angle > least ? next - all->items[i].angle : 0;
    }
    return gaps;
}

/* The views at the ends of a missing wedge cannot stand for it: they would only make streaks. */
static void close_wedges(gp_graph *graph, double *gaps, int64_t count) {
    double *sorted = gp_allocate(graph, (size_t)count * sizeof *sorted);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++)
        if (gaps[i] > 0)
            sorted[distinct++] = gaps[i];
    qsort(sorted, (size_t)distinct, sizeof *sorted, ascending);
    const double usual = sorted[(distinct - 1) * 9 / 10];
    for (int64_t i = 0; i < count; i++)
        gaps[i] = gaps[i] > fmax(3 * usual, M_PI / 18) ? usual : gaps[i];
}

static void build_weights(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Directions all = directions_of(call, ANGLES, gp_integer_setting(call, FULL_TURN) ? 2 * M_PI : M_PI);
    double *gaps = gaps_after(graph, &all);
    close_wedges(graph, gaps, all.count);
    double covered = 0;
    for (int64_t i = 0; i < all.count; i++)
        covered += gaps[i];
    double *weights = gp_allocate(graph, (size_t)all.count * sizeof *weights);
    for (int64_t before = 0; before < all.count; before++) {
        if (gaps[before] == 0)
            continue;
        int64_t repeats = 1;
        while (gaps[(before + repeats) % all.count] == 0)
            repeats++;
        const double share = (gaps[before] + gaps[(before + repeats) % all.count]) / 2 / covered;
        for (int64_t i = before + 1; i <= before + repeats; i++)
            weights[all.items[i % all.count].view] = share * (double)all.count / (double)repeats;
    }
    gp_set_result(call, 0, reals_literal(graph, port_type(call, ANGLES)->dtype, weights, all.count, 0));
}

const gp_op VIEW_WEIGHTS = {
    .name = "view_weights",
    .help = "Each view's share of the directions, for filtered back-projection: half the gaps to its neighbours. Views "
            "in one direction split theirs, and a missing wedge counts for none.",
    .examples = {"view_weights(angles=[0.0, 0.5, 2.0, 3.0, 4.0])"},
    .parameters =
        (const gp_parameter[]){
            [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS, .constant = true},
            [FULL_TURN] = {"full_turn", "opposite views are different directions", GP_FLAG, .preset = "false"},
            {0}},
    .outputs = (const gp_output[]){{"weights", "[A], with a mean of 1"}, {0}},
    .build = build_weights,
};

static void build_survey(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Directions turn = directions_of(call, ANGLES, 2 * M_PI);
    const OppositeViews pairs =
        opposite_views(graph, &turn, gp_integer_setting(call, ROWS), gp_integer_setting(call, COLUMNS));
    bool *chosen = gp_allocate(graph, (size_t)turn.count * sizeof *chosen);
    for (int side = 0; side < 2; side++)
        for (int pair = 0; pair < pairs.count; pair++)
            for (int term = 0; term < MOST_TERMS; term++)
                chosen[pairs.sides[side][pair].views[term]] = true;
    const int64_t spread = (int64_t)fmin((double)gp_integer_setting(call, SPREAD), (double)turn.count);
    for (int64_t i = 0; i < spread; i++)
        chosen[turn.items[(2 * i + 1) * turn.count / (2 * spread)].view] = true;
    TableBuilder views = {graph};
    for (int64_t view = 0; view < turn.count; view++)
        if (chosen[view])
            APPEND(&views, int32_t, (int32_t)view);
    gp_set_result(call, 0, table_integers(&views, 0));
    gp_set_result(call, 1, gp_number(graph, pairs.gap));
}

const gp_op SURVEY_VIEWS = {
    .name = "survey_views",
    .help = "A few views that stand for a scan: some spread over its angles, and those that find_axis would compare.",
    .examples = {"survey_views(angles=linspace(0, 3, 40), spread=4, rows=2, columns=100)"},
    .parameters =
        (const gp_parameter[]){
            [ANGLES] = {"angles", "[A], in radians", .accepts = GP_FLOATS, .constant = true},
            [SPREAD] = {"spread", "how many are spread", GP_INTEGER, .max = INFINITY},
            [ROWS] = {"rows", "of the views that find_axis will get", GP_INTEGER, .min = 1, .max = INFINITY},
            [COLUMNS] = {"columns", "likewise", GP_INTEGER, .min = 1, .max = INFINITY},
            {0}},
    .outputs = (const gp_output[]){{"views", "their indices, ascending"},
                                   {"gap", "by how much the best two miss being opposite, in radians"},
                                   {0}},
    .build = build_survey,
};
