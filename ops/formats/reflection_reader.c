/* Reads MTZ and structure-factor mmCIF, and chooses the observed amplitudes and the free set. */
#include "formats/crystal_file.h"

#include <string.h>
#include <strings.h>

enum { AS_MTZ, AS_CIF };
enum { LABELS, FREE_VALUE };
enum { HKL, F, SIGMA, FREE, CELL, SYMOPS };
enum { NONE = -1, MOST_FLAG_VALUES = 256 };

typedef struct {
    gp_graph *graph;
    const char *name;
    const ReflectionTable *table;
    int f[2], sigma[2]; /* the second is F(-), where Friedel mates are apart */
    int flag;
    bool flag_is_status;
    double free_value; /* NaN if none is free */
} Choice;

static double value_at(const ReflectionTable *table, int64_t row, int column) {
    return column == NONE ? NAN : table->values[row * table->columns + column];
}

static int find_label(const ReflectionTable *table, const char *label) {
    for (int column = 0; column < table->columns; column++)
        if (strcmp(table->labels[column], label) == 0)
            return column;
    return NONE;
}

static const char *list_columns(const Choice *c) {
    const char *list = "";
    for (int column = 3; column < c->table->columns; column++)
        list = gp_printf(c->graph, "%s%s%s", list, column > 3 ? ", " : "", c->table->labels[column]);
    return list;
}

static const char *contents(gp_graph *graph, gp_file *file) {
    return gp_printf(graph, "  The setting 'labels' may choose among these columns: %s",
                     list_columns(&(Choice){graph, .table = gp_file_kept(file)}));
}

static bool has_values(const ReflectionTable *table, int column) {
    int64_t row = 0;
    while (row < table->rows && isnan(value_at(table, row, column)))
        row++;
    return row < table->rows;
}

static int sigma_after(const ReflectionTable *table, int column) {
    return column != NONE && table->types[column + 1] == (table->types[column] == 'G' ? 'L' : 'Q') ? column + 1 : NONE;
}

/* Calculated amplitudes and map coefficients have no sigma. A customary label comes first. */
static int amplitude_merit(const ReflectionTable *table, int column) {
    static const char *const customary[] = {"FP", "F", "FOBS", "F-obs", "FO", "FMEAN", "F-obs-filtered", NULL};
    bool is_customary = false;
    for (const char *const *label = customary; *label; label++)
        is_customary |= strcasecmp(*label, table->labels[column]) == 0;
    if (!strchr("FG", table->types[column]) || !has_values(table, column))
        return 0;
    return (sigma_after(table, column) == NONE ? 0 : table->types[column] == 'F' ? 3 : 2) + is_customary;
}

static void guess_amplitudes(Choice *c) {
    const ReflectionTable *table = c->table;
    for (int column = 3, best = 0; column < table->columns; column++)
        if (amplitude_merit(table, column) > best)
            best = amplitude_merit(table, c->f[0] = column);
    if (c->f[0] == NONE && strpbrk(table->types, "JK"))
        gp_fail(c->graph,
                "'%s' holds intensities, but no amplitudes; convert them first, by French and Wilson's method",
                c->name);
    if (c->f[0] == NONE)
        gp_fail(c->graph,
                "'%s' has no column of observed amplitudes that has values and sigmas; name one with 'labels'. Its "
                "columns are: %s",
                c->name, list_columns(c));
    const char *mate = table->types[c->f[0]] == 'G' ? strchr(table->types + c->f[0] + 1, 'G') : NULL;
    c->f[1] = mate ? (int)(mate - table->types) : NONE;
}

static void guess_flag(Choice *c) {
    static const char *const words[] = {"free", "test", "flag", NULL};
    for (const char *const *word = words; *word && c->flag == NONE; word++)
        for (int column = 3; column < c->table->columns && c->flag == NONE; column++)
            for (const char *at = c->table->labels[column]; *at && strchr("IR", c->table->types[column]); at++)
                if (strncasecmp(at, *word, strlen(*word)) == 0 && has_values(c->table, column))
                    c->flag = column;
}

static void take_label(Choice *c, const char *label) {
    const int column = find_label(c->table, label);
    if (column == NONE)
        gp_fail(c->graph, "'%s' has no column '%s'; its columns are: %s", c->name, label, list_columns(c));
    const char type = c->table->types[column];
    int *place = strchr("FG", type)   ? &c->f[c->f[0] != NONE && type == 'G']
                 : strchr("QL", type) ? &c->sigma[c->sigma[0] != NONE && type == 'L']
                 : strchr("IR", type) ? &c->flag
                                      : NULL;
    if (!place || *place != NONE)
        gp_fail(c->graph,
                "column '%s' of '%s' has the type %c%s; 'labels' takes amplitudes, their sigmas and free flags, one of "
                "each",
                label, c->name, type, strchr("JK", type) ? ", of intensities" : "");
    *place = column;
}

static double mean_of_mates(const Choice *c, int64_t row, const int columns[2]) {
    double sum = 0, count = 0;
    for (int i = 0; i < 2; i++)
        if (value_at(c->table, row, c->f[i]) >= 0 && isfinite(value_at(c->table, row, c->f[i])))
            sum += value_at(c->table, row, columns[i]), count++;
    return sum / count / (columns == c->sigma ? sqrt(count) : 1);
}

/* Of two values the rarer is free, and of more, 0. Beside 0 and 1, a negative value marks what is in neither set. */
static double guess_free_value(const Choice *c) {
    double values[MOST_FLAG_VALUES];
    int64_t counts[MOST_FLAG_VALUES] = {0};
    int distinct = 0, kept = 0;
    for (int64_t row = 0; row < c->table->rows && distinct < MOST_FLAG_VALUES; row++) {
        const double flag = value_at(c->table, row, c->flag);
        if (isnan(flag) || isnan(mean_of_mates(c, row, c->f)))
            continue;
        int i = 0;
        while (i < distinct && values[i] != flag)
            i++;
        values[i] = flag, counts[i]++, distinct += i == distinct;
    }
    for (int i = 0; i < distinct; i++)
        if (values[i] >= 0 || distinct == 2)
            values[kept] = values[i], counts[kept++] = counts[i];
    if (kept != 2)
        return kept > 2 ? 0 : NAN;
    return counts[0] == counts[1] ? fmin(values[0], values[1]) : values[counts[1] < counts[0]];
}

static Choice choose(gp_call *call, gp_file *file) {
    Choice c = {gp_graph_of(call), gp_file_name(file), gp_file_kept(file), {NONE, NONE}, {NONE, NONE}, NONE};
    for (int i = 0; i < gp_count(call, LABELS); i++)
        take_label(&c, gp_texts_setting(call, LABELS)[i]);
    if (c.f[0] == NONE)
        guess_amplitudes(&c);
    for (int i = 0; i < 2; i++)
        c.sigma[i] = c.sigma[i] == NONE ? sigma_after(c.table, c.f[i]) : c.sigma[i];
    if (c.flag == NONE)
        guess_flag(&c);
    c.flag_is_status = c.flag != NONE && strcmp(c.table->labels[c.flag], STATUS_LABEL) == 0;
    c.free_value = gp_given(call, FREE_VALUE) ? (double)gp_integer_setting(call, FREE_VALUE)
                   : c.flag_is_status         ? 0
                                              : guess_free_value(&c);
    return c;
}

static void announce(const Choice *c, const int64_t counts[2]) {
    const char *const *labels = c->table->labels;
    const char *flags = c->flag == NONE || !counts[1] ? "none is flagged as free"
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
    gp_note(c->graph, "%s: amplitudes %s%s%s with %s; %s; %" PRId64 " work and %" PRId64 " free reflections", c->name,
            labels[c->f[0]], c->f[1] == NONE ? "" : " and ", c->f[1] == NONE ? "" : labels[c->f[1]],
            c->sigma[0] == NONE ? "no sigmas" : labels[c->sigma[0]], flags, counts[0], counts[1]);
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
    const Choice c = choose(call, file);
    const int64_t rows = table->rows;
    double *f = gp_allocate(graph, 2 * (size_t)rows * sizeof *f), *sigma = f + rows;
    int32_t *is_free = gp_allocate(graph, (size_t)rows * sizeof *is_free);
    int64_t counts[2] = {0, 0};
    for (int64_t row = 0; row < rows; row++) {
        const double flag = value_at(table, row, c.flag), error = mean_of_mates(&c, row, c.sigma);
        f[row] = c.flag_is_status && isnan(flag) ? NAN : mean_of_mates(&c, row, c.f);
        sigma[row] = isfinite(error) ? error : 0;
        is_free[row] = flag == c.free_value;
        counts[is_free[row]] += !isnan(f[row]);
    }
    announce(&c, counts);
    gp_set_result(call, HKL, miller_indices(graph, table));
    gp_set_result(call, F, reals_literal(graph, gp_file_precision(file), f, rows, 0));
    gp_set_result(call, SIGMA, reals_literal(graph, gp_file_precision(file), sigma, rows, 0));
    gp_set_result(call, FREE, integers_literal(graph, is_free, rows, 0));
    set_crystal_results(call, CELL, &table->crystal);
}

static bool is_mtz(gp_graph *graph, gp_file *file) {
    return file_bytes(file).size >= 4 && memcmp(file_bytes(file).bytes, "MTZ ", 4) == 0;
}

static bool is_reflection_cif(gp_graph *graph, gp_file *file) {
    const FileBytes bytes = file_text(file);
    return file_is_cif(bytes) && (file_has_line(bytes, "_refln.") || file_has_line(bytes, "_diffrn_refln."));
}

static const gp_parameter SETTINGS[] = {
    [LABELS] = {"labels", "the columns of amplitudes, their sigmas and the free flags; any left out is guessed",
                GP_TEXTS, .optional = true},
    [FREE_VALUE] = {"free_value", "the flag of the free set; by default the rarer of two values, or 0 of more",
                    GP_INTEGER, .optional = true},
    {0}};

static const gp_output FIELDS[] = {[HKL] = {"hkl", "[H, 3]"},
                                   [F] = {"f", "[H]: observed amplitudes; NaN where there is none"},
                                   [SIGMA] = {"sigma", "[H]; 0 where there is none"},
                                   [FREE] = {"free", "[H]: 1 in the free set, 0 in the work set"},
                                   [CELL] = {"cell", "[6]; null if the file has none"},
                                   [SYMOPS] = {"symops", "[S, 3, 4]; null if the file names no known space group"},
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
