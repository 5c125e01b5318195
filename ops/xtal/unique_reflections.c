#include "formats/crystal_file.h"
#include "xtal/reflections.h"

enum { CELL, SYMOPS, D_MIN };

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Crystal *crystal = crystal_of_ports(call, CELL);
    const double d_min = gp_real_setting(call, D_MIN);
    if (!(crystal->cell[0] * crystal->cell[1] * crystal->cell[2] / pow(d_min, 3) < 4.0 * MOST_REFLECTIONS))
        gp_fail(graph, "a resolution of %g angstroms is too fine for this cell", d_min);
    const ReflectionTable *table;
    const char *why = reflections_unique(crystal, d_min, &table);
    if (why)
        gp_fail(graph, "%s", why);
    gp_set_result(call, 0, miller_indices(graph, table));
    bridge_free((void *)table);
}

const gp_op UNIQUE_REFLECTIONS = {
    .name = "unique_reflections",
    .help = "The reflections of CCP4's asymmetric unit out to a resolution, without 000 and the systematic absences.",
    .examples = {"unique_reflections(cell=[7, 8, 6, 90, 90, 90], symops=[[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]], "
                 "d_min=3)"},
    .parameters =
        (const gp_parameter[]){
            CRYSTAL_PORTS(false), [D_MIN] = {"d_min", "in angstroms", GP_REAL, .min = 0.01, .max = INFINITY}, {0}},
    .outputs = (const gp_output[]){{"hkl", "[H, 3]"}, {0}},
    .build = build,
};
