/* Settles the cell and the space group between a model and its data. */
#include "formats/crystal_file.h"
#include "xtal/arguments.h"

#include <string.h>

enum { MODEL, DATA, LAW, GROUP };
enum { OF_MODEL, OF_DATA };
enum { XYZ, CELL, SYMOPS };

/* Of an edge; an angle's difference counts in radians. */
static const double WORTH_SAYING = 1e-3, TOO_DIFFERENT = 0.025;

typedef struct {
    const char *name;
    const Crystal *crystal;
} CrystalSource;

static const char *cell_text(gp_graph *graph, const double *c) {
    return gp_printf(graph, "%g %g %g %g %g %g", c[0], c[1], c[2], c[3], c[4], c[5]);
}

static void compare_cells(gp_graph *graph, CrystalSource model, CrystalSource data) {
    const double *a = model.crystal->cell, *b = data.crystal->cell;
    double difference = 0;
    for (int i = 0; i < 6; i++)
        difference = fmax(difference, fabs(a[i] - b[i]) / (i < 3 ? b[i] : 180 / PI));
    const char *both = gp_printf(graph, "the cell of '%s' (%s) differs from the cell of '%s' (%s)", model.name,
                                 cell_text(graph, a), data.name, cell_text(graph, b));
    if (difference > TOO_DIFFERENT)
        gp_fail(graph, "%s by %.1f%%; they are not of one crystal", both, 100 * difference);
    if (difference > WORTH_SAYING)
        gp_warn(graph, "%s; the data's is used, and the atoms keep their fractional coordinates", both);
}

/* With `shifts`, every operator of `a` must be one of `b`. Without, only its rotation and its centrings must. */
static bool is_within(const Crystal *a, const Crystal *b, bool shifts) {
    for (const int64_t *own = a->symops; own < a->symops + (int64_t)a->symop_count * SYMOP_SIZE; own += SYMOP_SIZE) {
        const bool whole = shifts || symop_same_rotation(own, a->symops);
        bool found = false;
        for (const int64_t *other = b->symops; other < b->symops + (int64_t)b->symop_count * SYMOP_SIZE;
             other += SYMOP_SIZE)
            found |= whole ? memcmp(own, other, SYMOP_SIZE * sizeof *own) == 0 : symop_same_rotation(own, other);
        if (!found)
            return false;
    }
    return true;
}

/* Data are often merged before the screw axes and the hand are known, so there the model has the last word,
 * unless the recipe has chosen. */
static void compare_groups(gp_graph *graph, CrystalSource model, CrystalSource data, bool is_chosen) {
    const Crystal *a = model.crystal, *b = data.crystal;
    const char *both =
        gp_printf(graph, "'%s' has the space group %s, but '%s' has %s", model.name, a->group, data.name, b->group);
    if (a->symop_count != b->symop_count || !is_within(a, b, false))
        gp_fail(graph, "%s", both);
    if (!is_chosen && !is_within(a, b, true))
        gp_warn(graph, "%s; the model's is used", both);
}

/* The new edges are the old ones times the law. */
static void reindex(Crystal *crystal, const double law[9]) {
    const Cell old = cell_make(crystal->cell);
    double edges[3][3];
    for (int i = 0; i < 3; i++) {
        multiply_upper(old.to_cartesian, (double[]){law[i], law[3 + i], law[6 + i]}, edges[i]);
        crystal->cell[i] = sqrt(dot3(edges[i], edges[i]));
    }
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        crystal->cell[3 + i] = acos(dot3(edges[j], edges[k]) / (crystal->cell[j] * crystal->cell[k])) * 180 / PI;
    }
    for (int i = 0; i < 6; i++)
        crystal->cell[i] = round(crystal->cell[i] * 1e6) / 1e6;
}

static Crystal settle(const gp_call *call, CrystalSource model, CrystalSource data) {
    gp_graph *graph = gp_graph_of(call);
    const bool takes_datas =
        gp_given(call, GROUP) && gp_integer_setting(call, GROUP) == OF_DATA && data.crystal->symop_count;
    Crystal crystal = model.crystal->symop_count && !takes_datas ? *model.crystal : *data.crystal;
    memcpy(crystal.cell, (data.crystal->cell[0] > 0 ? data : model).crystal->cell, sizeof crystal.cell);
    const char *others = data.name ? gp_printf(graph, ", and neither has '%s'", data.name) : "";
    if (!(crystal.cell[0] > 0))
        gp_fail(graph, "'%s' has no unit cell (CRYST1, or _cell)%s", model.name, others);
    if (model.crystal->group[0] && !model.crystal->symop_count)
        gp_fail(graph, "'%s' has the unknown space group '%s'", model.name, model.crystal->group);
    if (!crystal.symop_count)
        gp_fail(graph, "'%s' has no known space group%s", model.name, others);
    check_cell(graph, crystal.cell);
    if (!model.crystal->symop_count)
        gp_warn(graph, "'%s' has no %s, so that of '%s' is used: %s, %s", model.name,
                model.crystal->cell[0] > 0 ? "space group" : "unit cell and space group", data.name,
                cell_text(graph, crystal.cell), crystal.group);
    if (model.crystal->cell[0] > 0 && data.crystal->cell[0] > 0)
        compare_cells(graph, model, data);
    if (model.crystal->symop_count && data.crystal->symop_count)
        compare_groups(graph, model, data, gp_given(call, GROUP));
    return crystal;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = model_setting(call, MODEL);
    const ReflectionTable *data = reflections_setting(call, DATA);
    const CrystalSource of_model = {gp_file_name(gp_input_setting(call, MODEL)), &model->crystal};
    Crystal measured = data ? data->crystal : (Crystal){.symop_count = 0};
    if (expect_rows(call, LAW, 3, 3) && measured.cell[0] > 0)
        reindex(&measured, expect_finite(call, LAW));
    const CrystalSource of_data = {data ? gp_file_name(gp_input_setting(call, DATA)) : NULL, &measured};
    if (model->unusual_frame)
        gp_fail(graph,
                "the SCALE records (_atom_sites) of '%s' disagree with its cell; remove them if the atoms are in "
                "the usual frame, with a along x and b in the xy plane",
                of_model.name);
    const Crystal crystal = settle(call, of_model, of_data);
    const Cell from = cell_make(model->crystal.cell[0] > 0 ? model->crystal.cell : crystal.cell),
               to = cell_make(crystal.cell);
    double *xyz = gp_allocate(graph, 3 * (size_t)model->atoms * sizeof *xyz), fraction[3];
    for (int64_t atom = 0; atom < model->atoms; atom++) {
        multiply_upper(from.to_fractional, model->xyz + 3 * atom, fraction);
        multiply_upper(to.to_cartesian, fraction, xyz + 3 * atom);
    }
    gp_set_result(call, XYZ,
                  reals_literal(graph, gp_file_precision(gp_input_setting(call, MODEL)), xyz, model->atoms, 3));
    set_crystal_results(call, CELL, &crystal);
}

const gp_op MATCH_CRYSTAL = {
    .name = "match_crystal",
    .help = "The cell and symmetry of a model and its data. What one file lacks is taken from the other, and a "
            "disagreement is reported.",
    .parameters =
        (const gp_parameter[]){
            MODEL_SETTING,
            [DATA] = {"data", "an input: MTZ or structure-factor mmCIF", GP_INPUT, .optional = true,
                      .positional = true},
            [LAW] = {"law", "[3, 3]: for data that are reindexed as hkl @ law", .optional = true, .accepts = GP_FLOATS,
                     .constant = true},
            [GROUP] = {"group", "whose to take if their screw axes differ; by default the model's, with a warning",
                       GP_CHOICE, .optional = true, .choices = (const char *const[]){"model", "data", NULL}},
            {0}},
    .outputs = (const gp_output[]){[XYZ] = {"xyz", "[N, 3]: the atoms, in that cell"},
                                   [CELL] = {"cell", "[6]"},
                                   [SYMOPS] = {"symops", "[S, 3, 4]"},
                                   {0}},
    .build = build,
};
