#include "xtal/neighbours.h"

enum { XYZ, OFFSETS, RADIUS };

typedef struct {
    TableBuilder atoms, distances;
} Pairs;

static void add_pair(void *context, const Neighbours *pair) {
    Pairs *pairs = context;
    APPEND(&pairs->atoms, int32_t, pair->near, pair->far);
    APPEND(&pairs->distances, double, pair->distance);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const NeighbourSearch search = neighbour_search(call, XYZ, OFFSETS, gp_real_setting(call, RADIUS));
    Pairs pairs = {{graph}, {graph}};
    neighbours_visit(graph, &search, add_pair, &pairs);
    gp_set_result(call, 0, table_integers(&pairs.atoms, 2));
    gp_set_result(call, 1, table_reals(&pairs.distances, port_type(call, XYZ)->dtype, 0));
}

const gp_op CLOSE_PAIRS = {
    .name = "close_pairs",
    .help = "Every pair of points within a distance, once, without symmetry.",
    .examples = {"close_pairs(xyz=[[0, 0, 0], [1, 2, 0], [9, 9, 9]], radius=4)"},
    .parameters = (const gp_parameter[]){[XYZ] = {"xyz", "[N, 3]: a constant, such as at_start(xyz)",
                                                  .accepts = GP_FLOATS, .constant = true},
                                         [OFFSETS] = OFFSETS_PORT,
                                         [RADIUS] = SEARCH_RADIUS_SETTING,
                                         {0}},
    .outputs = (const gp_output[]){{"pair", "[K, 2], with the lesser index first"}, {"distance", "[K]"}, {0}},
    .build = build,
};
