#include "formats/crystal_file.h"
#include "xtal/arguments.h"

enum { CELL, SYMOPS, OBLIQUITY };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    double laws[MOST_LAWS * 9];
    int count = 0;
    const char *why = crystal_twin_laws(crystal_of_ports(call, CELL), gp_real_setting(call, OBLIQUITY), laws, &count);
    if (why)
        gp_fail(graph, "%s", why);
    gp_set_result(call, 0, gp_literal(graph, &(gp_type){GP_FLOAT64, 3, {count, 3, 3}}, laws));
}

const gp_op TWIN_LAWS = {
    .name = "twin_laws",
    .help =
        "The rotations that the lattice has and the space group lacks: the ways in which a crystal can be twinned, or "
        "its data indexed. The mate of a reflection is hkl @ law.",
    .examples = {"twin_laws(cell=[7, 8, 6, 90, 90.5, 90], " EXAMPLE_SYMOPS ")"},
    .parameters =
        (const gp_parameter[]){CRYSTAL_PORTS(false),
                               [OBLIQUITY] = {"obliquity", "by how many degrees the lattice may miss a symmetry",
                                              GP_REAL, .preset = "3", .max = 10},
                               {0}},
    .outputs = (const gp_output[]){{"laws", "[L, 3, 3], the identity first"}, {0}},
    .build = build,
};
