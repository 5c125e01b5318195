/* Reads MTZ and structure-factor mmCIF as one amplitude and one flag for each reflection that differs under symmetry.
 */
#include "formats/reflection_columns.h"

#include <string.h>

enum { AS_MTZ, AS_CIF };
enum { LABELS, FREE_VALUE, ANOMALOUS };
enum { HKL, F, SIGMA, FREE, CELL, SYMOPS, F_PAIR, SIGMA_PAIR, WAVELENGTH, RADIATION };

/* Repeats that are this many, and differ this much, are data that were never merged. */
static const double UNMERGED_REPEATS = 0.5, UNMERGED_SPREAD = 0.01;
/* Flags that split the data about evenly may mean anything. */
static const double MOST_FREE_SHARE = 0.35;
enum { FEW_FREE = 100 };

/* The observations of a reflection, or of its Friedel mate. */
typedef struct {
    double weight, sum, first;
} Side;

typedef struct {
    Side (*sides)[2];
    int32_t *hkl, *is_free;
    int64_t observations, repeats;
    double differences, magnitudes; /* of the repeats */
} Merged;

static const char *contents(gp_graph *graph, gp_file *file) {
    return gp_printf(graph, "  The setting 'labels' may choose among these columns: %s",
                     columns_list(graph, gp_file_kept(file)));
}

/* A sigma that is missing counts as a tiny one. */
static void observe(Merged *merged, Side *side, double value, double sigma) {
    const double weight = sigma > 0 ? 1 / (sigma * sigma) : 1e60;
    if (side->weight > 0) {
        merged->repeats++;
        merged->differences += fabs(value - side->first);
        merged->magnitudes += fabs(value);
    } else {
        side->first = value;
    }
    merged->observations++;
    side->weight += weight;
    side->sum += weight * value;
}

/* A reflection is free if any of its rows is, so that no free row has an equivalent at work. */
static Merged merge_rows(const Columns *c) {
    const ReflectionTable *table = c->table;
    const size_t count = (size_t)table->unique_count;
    Merged merged = {gp_allocate(c->graph, count * sizeof *merged.sides),
                     gp_allocate(c->graph, 3 * count * sizeof(int32_t)),
                     gp_allocate(c->graph, count * sizeof(int32_t))};
    for (int64_t row = 0, seen = 0; row < table->rows; row++) {
        const int64_t own = table->unique[row];
        for (int i = 0; own == seen && i < 3; i++)
            merged.hkl[3 * own + i] = (int32_t)value_at(table, row, i);
        seen += own == seen;
        merged.is_free[own] |= value_at(table, row, c->flag) == c->free_value;
        for (int side = 0; side < 2; side++)
            if (is_measured(c, row, side))
                observe(&merged, &merged.sides[own][side ^ table->is_mate[row]], value_at(table, row, c->value[side]),
                        value_at(table, row, c->sigma[side]));
    }
    if ((double)merged.repeats > UNMERGED_REPEATS * (double)(merged.observations - merged.repeats) &&
        merged.differences > UNMERGED_SPREAD * merged.magnitudes)
        gp_refuse_guess(c->graph,
                        "'%s' has %" PRId64 " observations of %" PRId64
                        " reflections, so it is unmerged; scale and merge it first",
                        c->name, merged.observations, table->unique_count);
    return merged;
}

/* Sets the mean of sides `first` to `last` of each reflection, and its sigma. */
static void amplitudes_of(const Columns *c, const Merged *merged, int first, int last, gp_value *out[2]) {
    const int64_t count = c->table->unique_count;
    double *values = gp_allocate(c->graph, 2 * (size_t)count * sizeof *values), *sigmas = values + count;
    for (int64_t own = 0; own < count; own++) {
        double sum = 0, variance = 0, measured = 0;
        for (const Side *side = merged->sides[own] + first; side <= merged->sides[own] + last; side++) {
            if (side->weight == 0)
                continue;
            sum += side->sum / side->weight;
            variance += side->weight < 1e60 ? 1 / side->weight : 0;
            measured++;
        }
        values[own] = measured ? sum / measured : NAN;
        sigmas[own] = measured ? sqrt(variance) / measured : 0;
    }
    out[0] = reals_literal(c->graph, GP_FLOAT64, values, count, 0);
    out[1] = reals_literal(c->graph, GP_FLOAT64, sigmas, count, 0);
    if (!c->are_intensities)
        return;
    const Crystal *crystal = &c->table->crystal;
    if (!crystal->symop_count)
        gp_fail(c->graph, "'%s' holds intensities, but not the cell and space group that their conversion needs",
                c->name);
    out[0] = GP_APPLY(c->graph, gp_find_op(c->graph, "french_wilson"), out[0], out[1],
                      integers_literal(c->graph, merged->hkl, count, 3),
                      gp_literal(c->graph, &(gp_type){GP_INT64, 3, {crystal->symop_count, 3, 4}}, crystal->symops),
                      reals_literal(c->graph, GP_FLOAT64, crystal->cell, 6, 0));
    out[1] = gp_other_output(out[0], 1);
}

static void announce(const Columns *c, const Merged *merged, bool is_guess) {
    const char *const *labels = c->table->labels;
    int64_t counts[2] = {0, 0};
    for (int64_t own = 0; own < c->table->unique_count; own++)
        counts[merged->is_free[own]] += merged->sides[own][0].weight + merged->sides[own][1].weight > 0;
    const char *flags = c->flag == NO_COLUMN || !counts[1] ? "none is flagged as free"
                        : c->flag_is_status
                            ? "free where the status is f"
                            : gp_printf(c->graph, "free where %s is %g", labels[c->flag], c->free_value);
    if (counts[0] + counts[1] == 0)
        gp_fail(c->graph, "'%s' has no observed reflections", c->name);
    if (counts[1] > counts[0])
        gp_fail(c->graph,
                "'%s' would have %" PRId64 " free reflections (%s) and only %" PRId64
                " to work with; choose another 'free_value'",
                c->name, counts[1], flags, counts[0]);
    if (is_guess && counts[1] > FEW_FREE && (double)counts[1] > MOST_FREE_SHARE * (double)(counts[0] + counts[1]))
        gp_refuse_guess(c->graph,
                        "'%s' would have %" PRId64 " free reflections of %" PRId64
                        " (%s), which is too many to be a guess; set 'free_value'",
                        c->name, counts[1], counts[0] + counts[1], flags);
    gp_note(c->graph, "%s: %s %s%s%s with %s; %s; %" PRId64 " work and %" PRId64 " free reflections", c->name,
            c->are_intensities ? "French and Wilson's amplitudes from" : "amplitudes", labels[c->value[0]],
            c->value[1] == NO_COLUMN ? "" : " and ", c->value[1] == NO_COLUMN ? "" : labels[c->value[1]],
            !c->has_sigmas ? "no sigmas" : labels[c->sigma[0]], flags, counts[0], counts[1]);
    if (c->table->unique_count < c->table->rows)
        gp_note(c->graph, "%s: %" PRId64 " row(s) are merged with their repeats or Friedel mates", c->name,
                c->table->rows - c->table->unique_count);
}

static void set_pairs(gp_call *call, const Columns *c, const Merged *merged, gp_dtype dtype) {
    int64_t both = 0;
    for (int64_t own = 0; own < c->table->unique_count; own++)
        both += merged->sides[own][0].weight > 0 && merged->sides[own][1].weight > 0;
    if (both == 0)
        gp_fail(c->graph,
                "'%s' has no Friedel mates apart, as in F(+) and F(-), which 'anomalous' needs. Its columns are: %s",
                c->name, columns_list(c->graph, c->table));
    gp_value *sides[2][2];
    for (int side = 0; side < 2; side++)
        amplitudes_of(c, merged, side, side, sides[side]);
    gp_value *is_first = gp_with_integer(GP_EQUAL, gp_positions(c->graph, &(gp_type){GP_INT32, 2, {2, 1}}, 0), 0);
    for (int i = 0; i < 2; i++)
        gp_set_result(call, F_PAIR + i, gp_cast(gp_where(is_first, sides[0][i], sides[1][i]), dtype));
}

static void read_reflections(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const ReflectionTable *table = gp_file_kept(file);
    const bool is_cif = gp_op_of(call)->variant == AS_CIF;
    const char *why = table ? NULL : reflections_read(is_cif ? file_text(file) : file_bytes(file), is_cif, &table);
    if (why)
        gp_fail(graph, "cannot read the reflections '%s': %s", gp_file_name(file), why);
    if (!gp_file_kept(file))
        gp_file_keep(file, (void *)table, bridge_free);
    const ColumnRequest request = {gp_texts_setting(call, LABELS), gp_count(call, LABELS),
                                   gp_given(call, FREE_VALUE) ? (double)gp_integer_setting(call, FREE_VALUE) : NAN,
                                   gp_integer_setting(call, ANOMALOUS)};
    const Columns columns = columns_choose(graph, file, &request);
    const Merged merged = merge_rows(&columns);
    const gp_dtype dtype = gp_file_precision(file);
    announce(&columns, &merged, isnan(request.free_value) && !columns.flag_is_status);
    gp_value *means[2];
    amplitudes_of(&columns, &merged, 0, 1, means);
    gp_set_result(call, HKL, integers_literal(graph, merged.hkl, table->unique_count, 3));
    gp_set_result(call, F, gp_cast(means[0], dtype));
    gp_set_result(call, SIGMA, gp_cast(means[1], dtype));
    gp_set_result(call, FREE, integers_literal(graph, merged.is_free, table->unique_count, 0));
    set_crystal_results(call, CELL, &table->crystal);
    if (request.anomalous)
        set_pairs(call, &columns, &merged, dtype);
    if (table->wavelengths[columns.value[0]] > 0)
        gp_set_result(call, WAVELENGTH, gp_full(graph, &(gp_type){GP_FLOAT64}, table->wavelengths[columns.value[0]]));
    gp_set_result(call, RADIATION, radiation_flags(graph, table->radiations));
}

static bool is_mtz(gp_graph *graph, gp_file *file) {
    return file_bytes(file).size >= 4 && memcmp(file_bytes(file).bytes, "MTZ ", 4) == 0;
}

static bool is_reflection_cif(gp_graph *graph, gp_file *file) {
    const FileBytes bytes = file_text(file);
    return file_is_cif(bytes) && (file_has_line(bytes, "_refln.") || file_has_line(bytes, "_diffrn_refln."));
}

static const gp_parameter SETTINGS[] = {
    [LABELS] = {"labels",
                "the columns of amplitudes or intensities, their sigmas and the free flags; any left out is guessed",
                GP_TEXTS, .optional = true},
    [FREE_VALUE] = {"free_value", "the flag of the free set; by default the rarer of two values, or 0 of more",
                    GP_INTEGER, .optional = true},
    [ANOMALOUS] = {"anomalous", "takes the columns of Friedel mates, and gives them apart too", GP_FLAG,
                   .preset = "false"},
    {0}};

static const gp_output FIELDS[] = {
    [HKL] = {"hkl", "[H, 3]: each reflection once, as its first row has it"},
    [F] = {"f", "[H]: observed amplitudes, or french_wilson's from intensities; NaN where there is none"},
    [SIGMA] = {"sigma", "[H]; 0 where there is none"},
    [FREE] = {"free", "[H]: 1 in the free set, 0 in the work set"},
    [CELL] = {"cell", "[6]; null if the file has none"},
    [SYMOPS] = {"symops", "[S, 3, 4]; null if the file names no known space group"},
    [F_PAIR] = {"f_pair", "[2, H]: the amplitudes of hkl and of -hkl; null unless `anomalous`"},
    [SIGMA_PAIR] = {"sigma_pair", "[2, H]"},
    [WAVELENGTH] = {"wavelength", "in angstroms; null if the file has none"},
    [RADIATION] = RADIATIONS_FIELD,
    {0}};

const gp_format MTZ_READER = {
    .op = {"mtz", "Merged reflections in the MTZ format.", .parameters = SETTINGS, FIELDS, AS_MTZ},
    .container = GP_PLAIN_FILE,
    .recognise = is_mtz,
    .read = read_reflections,
    .contents = contents,
};

const gp_format REFLECTION_CIF_READER = {
    .op = {"sf_mmcif", "Merged reflections in mmCIF, as the PDB gives them out. Its columns go by their MTZ labels.",
           .parameters = SETTINGS, FIELDS, AS_CIF},
    .container = GP_PLAIN_FILE,
    .recognise = is_reflection_cif,
    .read = read_reflections,
    .contents = contents,
};

const ReflectionTable *reflections_setting(const gp_call *call, int parameter) {
    gp_file *file = gp_input_setting(call, parameter);
    if (file && gp_file_format(file) != &MTZ_READER && gp_file_format(file) != &REFLECTION_CIF_READER)
        gp_fail(gp_graph_of(call), "'%s' must be an MTZ or structure-factor mmCIF file, and '%s' is not",
                port_name(call, parameter), gp_file_name(file));
    return file ? gp_file_kept(file) : NULL;
}
