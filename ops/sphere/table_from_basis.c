/* Samples a basis on each disc, and normalises it under the grid's quadrature. */
#include "sphere/discs.h"
#include "sphere/table.h"

typedef enum { NODAL, MEAN, SUPPORT, GEOMETRIC, NONE, MODAL } Norm;

const char *const NORM_NAMES[] = {"nodal", "mean", "support", "geometric", "none", "modal", NULL};

enum { IN_SHAPE = TABLE_SETTING_COUNT, TRANSPOSED };

/* Each arc is a pair of the table. */
static void sample(gp_graph *graph, const Discs *discs, const Basis *basis, HostTable *table) {
    const int64_t kernels = basis->count, columns = discs->fine.columns;
    int64_t *firsts = gp_allocate(graph, (size_t)(discs->count + 1) * sizeof *firsts);
    for (int64_t pair = 0; pair < discs->count; pair++)
        firsts[pair + 1] = firsts[pair] + discs->arcs[pair].length * kernels;
#pragma omp parallel for schedule(dynamic, 4) if (discs->points > 20000)
    for (int64_t pair = 0; pair < discs->count; pair++) {
        const DiscArc arc = discs->arcs[pair];
        for (int32_t j = 0; j < arc.length; j++) {
            const Polar at = discs_locate(discs, arc.centre_row, arc.fine_row, (arc.start + j) % columns);
            basis_evaluate(basis, at.distance / discs->radius, at.bearing, table->values + firsts[pair] + j,
                           arc.length);
        }
    }
    int32_t kept = 0;
    for (int64_t segment = 0, sampled = 0; segment < discs->count * kernels; table->starts[++segment] = kept) {
        const DiscArc arc = discs->arcs[segment / kernels];
        table->pairs[arc.centre_row * discs->fine.rows + arc.fine_row] = (int32_t)(segment / kernels);
        for (int32_t j = 0; j < arc.length; j++, sampled++)
            if (!isnan(table->values[sampled])) {
                table->columns[kept] = (arc.start + j) % (int32_t)columns;
                table->values[kept++] = table->values[sampled];
            }
    }
}

/* The entries of one filter that end in one row of the result are normalised together. */
typedef struct {
    double area, integral, magnitude; /* of 1, of the values and of their sizes */
} Group;

typedef struct {
    const Discs *discs;
    const HostTable *table;
    bool transposed;
    int64_t rows;  /* of the result */
    Group *groups; /* [kernels, rows] */
} Groups;

typedef struct {
    Group *group;
    double weight; /* of each entry */
    double *first, *end;
} Segment;

static Segment segment_at(const Groups *g, int64_t index) {
    const DiscArc arc = g->discs->arcs[index / g->table->kernels];
    const double ring = g->transposed ? g->discs->centre.weights[arc.centre_row] : g->discs->fine.weights[arc.fine_row];
    return (Segment){&g->groups[index % g->table->kernels * g->rows + (g->transposed ? arc.fine_row : arc.centre_row)],
                     ring / (double)(2 * g->discs->fine.columns), g->table->values + g->table->starts[index],
                     g->table->values + g->table->starts[index + 1]};
}

static void integrate(const Groups *g) {
    for (int64_t i = 0; i < g->table->kernels * g->rows; i++)
        g->groups[i] = (Group){0};
    for (int64_t index = 0; index < g->table->pair_count * g->table->kernels; index++) {
        const Segment s = segment_at(g, index);
        for (const double *value = s.first; value < s.end; value++) {
            s.group->area += s.weight;
            s.group->integral += *value * s.weight;
            s.group->magnitude += fabs(*value) * s.weight;
        }
    }
}

static const double NEGLIGIBLE = 1e-9;

static void remove_means(const Groups *g, const Basis *basis) {
    for (int64_t index = 0; index < g->table->pair_count * g->table->kernels; index++) {
        const Segment s = segment_at(g, index);
        if (basis->functions[index % basis->count].isotropic || s.group->area <= NEGLIGIBLE)
            continue;
        for (double *value = s.first; value < s.end; value++)
            *value -= s.group->integral / s.group->area;
    }
    integrate(g);
}

static void average_magnitudes(const Groups *g) {
    for (Group *filter = g->groups; filter < g->groups + g->table->kernels * g->rows; filter += g->rows) {
        double sum = 0;
        for (int64_t row = 0; row < g->rows; row++)
            sum += filter[row].magnitude;
        for (int64_t row = 0; row < g->rows; row++)
            filter[row].magnitude = sum / (double)g->rows;
    }
}

static void normalise(const Groups *g, const Basis *basis, Norm norm) {
    integrate(g);
    if (norm == MODAL)
        remove_means(g, basis);
    if (norm == MEAN)
        average_magnitudes(g);
    const int64_t stride = g->transposed ? g->discs->fine.columns / g->discs->centre.columns : 1;
    for (int64_t index = 0; index < g->table->pair_count * g->table->kernels; index++) {
        const Segment s = segment_at(g, index);
        const double divisor = norm == SUPPORT     ? s.group->area
                               : norm == GEOMETRIC ? (1 - cos(g->discs->cutoff)) / 4
                               : norm == NONE      ? 1
                                                   : s.group->magnitude;
        const double factor = s.weight * (double)stride / fmax(divisor, NEGLIGIBLE);
        for (double *value = s.first; value < s.end; value++)
            *value *= factor;
    }
}

static Grid grid_of(const gp_call *call, int kind, int shape) {
    const Extent extent = extent_setting(call, shape);
    return grid_make(gp_graph_of(call), (GridKind)gp_integer_setting(call, kind), extent.rows, extent.columns);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const bool transposed = gp_integer_setting(call, TRANSPOSED);
    const Grid input = grid_of(call, GRID_IN, IN_SHAPE), output = grid_of(call, GRID_OUT, OUT_SHAPE);
    const Basis basis = basis_make(graph, (BasisKind)gp_integer_setting(call, BASIS),
                                   gp_integers_setting(call, KERNEL_SHAPE), gp_count(call, KERNEL_SHAPE));
    const Discs discs = discs_find(graph, transposed ? input : output, transposed ? output : input,
                                   gp_given(call, THETA_CUTOFF) ? gp_real_setting(call, THETA_CUTOFF) : 0);
    const int64_t entries = discs.points * basis.count;
    if (entries > MOST_ENTRIES)
        gp_fail(graph,
                "the table would have %" PRId64 " entries, beyond the limit of 2^28; is theta_cutoff in radians?",
                entries);
    HostTable table = {
        basis.count, discs.count, {discs.centre.rows, discs.centre.columns}, {discs.fine.rows, discs.fine.columns}};
    table.pairs = table_without_pairs(graph, table.centre, table.fine);
    table.starts = gp_allocate(graph, (size_t)(discs.count * basis.count + 1) * sizeof *table.starts);
    table.columns = gp_allocate(graph, (size_t)entries * sizeof *table.columns);
    table.values = gp_allocate(graph, (size_t)entries * sizeof *table.values);
    sample(graph, &discs, &basis, &table);
    Group *groups = gp_allocate(graph, (size_t)(basis.count * output.rows) * sizeof *groups);
    normalise(&(Groups){&discs, &table, transposed, output.rows, groups}, &basis, (Norm)gp_integer_setting(call, NORM));
    table_publish(call, &table);
}

static const gp_op BASIS_TABLE = {
    .name = "disco_table",
    .parameters =
        (const gp_parameter[]){TABLE_SETTINGS, {"in_shape", "", GP_INTEGERS}, {"transposed", "", GP_FLAG}, {0}},
    .outputs = TABLE_OUTPUTS,
    .build = build,
};

gp_value *table_from_basis(const gp_call *call, int settings, LayerGrids grids, Extent input, Extent output,
                           bool transposed) {
    gp_graph *graph = gp_graph_of(call);
    gp_value *arguments[TRANSPOSED + 1] = {[OUT_SHAPE] = extent_value(graph, output),
                                           [GRID_IN] = gp_integer(graph, grid_or_default(grids.in)),
                                           [GRID_OUT] = gp_integer(graph, grid_or_default(grids.out)),
                                           [IN_SHAPE] = extent_value(graph, input),
                                           [TRANSPOSED] = gp_integer(graph, transposed)};
    for (int i = BASIS; i < TABLE_SETTING_COUNT; i++)
        arguments[i] = setting_value(call, settings + i);
    return gp_apply(graph, &BASIS_TABLE, arguments, TRANSPOSED + 1);
}
