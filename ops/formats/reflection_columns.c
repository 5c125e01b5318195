#include "formats/reflection_columns.h"

#include <string.h>
#include <strings.h>

enum { MOST_FLAG_VALUES = 256 };

/* MTZ's types of observations, and of their sigmas: amplitudes and intensities, as means and for one Friedel mate. */
static const char OBSERVED[] = "FJGK", SIGMAS[] = "QQLM", ONE_SIDED[] = "GKLM";

static int find_label(const ReflectionTable *table, const char *label) {
    for (int column = 0; column < table->columns; column++)
        if (strcmp(table->labels[column], label) == 0)
            return column;
    return NO_COLUMN;
}

const char *columns_list(gp_graph *graph, const ReflectionTable *table) {
    const char *list = "";
    for (int column = 3; column < table->columns; column++)
        list = gp_printf(graph, "%s%s%s", list, column > 3 ? ", " : "", table->labels[column]);
    return list;
}

/* With a value above `least`. */
static bool has_values(const ReflectionTable *table, int column, double least) {
    int64_t row = 0;
    while (row < table->rows && !(value_at(table, row, column) > least))
        row++;
    return row < table->rows;
}

static int sigma_after(const ReflectionTable *table, int column) {
    if (column == NO_COLUMN)
        return NO_COLUMN;
    return table->types[column + 1] == SIGMAS[strchr(OBSERVED, table->types[column]) - OBSERVED] ? column + 1
                                                                                                 : NO_COLUMN;
}

/* Calculated amplitudes and map coefficients have no sigma. Amplitudes come before intensities, means before Friedel
 * mates unless those are wanted, and a customary label before others. */
static int merit(const ReflectionTable *table, int column, bool anomalous) {
    static const char *const customary[] = {"FP", "F", "FOBS", "F-obs", "FO", "FMEAN", "F-obs-filtered", NULL};
    const char type = table->types[column];
    const char *rising = anomalous ? "JFKG" : "KJGF";
    bool is_customary = false;
    for (const char *const *label = customary; *label; label++)
        is_customary |= strcasecmp(*label, table->labels[column]) == 0;
    if (!strchr(OBSERVED, type) || !has_values(table, column, 0))
        return 0;
    return (sigma_after(table, column) == NO_COLUMN ? 0 : 2 + 2 * (int)(strchr(rising, type) - rising)) + is_customary;
}

static void guess_observations(Columns *c, bool anomalous) {
    const ReflectionTable *table = c->table;
    for (int column = 3, best = 0; column < table->columns; column++) {
        if (merit(table, column, anomalous) > best) {
            best = merit(table, column, anomalous);
            c->value[0] = column;
        }
    }
    if (c->value[0] == NO_COLUMN)
        gp_fail(c->graph,
                "'%s' has no column of observed amplitudes or intensities that has values and sigmas; name one with "
                "'labels'. Its columns are: %s",
                c->name, columns_list(c->graph, table));
    const char type = table->types[c->value[0]];
    const char *mate = strchr(ONE_SIDED, type) ? strchr(table->types + c->value[0] + 1, type) : NULL;
    c->value[1] = mate ? (int)(mate - table->types) : NO_COLUMN;
}

static void take_label(Columns *c, const char *label) {
    const int column = find_label(c->table, label);
    if (column == NO_COLUMN)
        gp_fail(c->graph, "'%s' has no column '%s'; its columns are: %s", c->name, label,
                columns_list(c->graph, c->table));
    const char type = c->table->types[column];
    int *place = strchr(OBSERVED, type) ? c->value
                 : strchr(SIGMAS, type) ? c->sigma
                 : strchr("IR", type)   ? &c->flag
                                        : NULL;
    if (place && *place != NO_COLUMN && strchr(ONE_SIDED, type) && c->table->types[*place] == type)
        place++;
    if (!place || *place != NO_COLUMN)
        gp_fail(c->graph,
                "column '%s' of '%s' has the type %c; 'labels' takes amplitudes or intensities, their sigmas and free "
                "flags, one of each",
                label, c->name, type);
    *place = column;
}

/* Programs write a sigma of 0 or less for what they did not measure. */
bool is_measured(const Columns *c, int64_t row, int side) {
    const double value = value_at(c->table, row, c->value[side]);
    const bool is_ruled_out = c->status != NO_COLUMN && isnan(value_at(c->table, row, c->status));
    const bool lacks_sigma = c->has_sigmas && value_at(c->table, row, c->sigma[side]) <= 0;
    return isfinite(value) && (value >= 0 || c->are_intensities) && !is_ruled_out && !lacks_sigma;
}

/* Of two values the rarer is free, and of more, 0. Beside 0 and 1, a negative value marks what is in neither set. */
static double guess_free_value(const Columns *c) {
    double values[MOST_FLAG_VALUES];
    int64_t counts[MOST_FLAG_VALUES] = {0};
    int distinct = 0, kept = 0;
    for (int64_t row = 0; row < c->table->rows && distinct < MOST_FLAG_VALUES; row++) {
        const double flag = value_at(c->table, row, c->flag);
        if (isnan(flag) || !(is_measured(c, row, 0) || is_measured(c, row, 1)))
            continue;
        int i = 0;
        while (i < distinct && values[i] != flag)
            i++;
        values[i] = flag;
        counts[i]++;
        distinct += i == distinct;
    }
    for (int i = 0; i < distinct; i++) {
        values[kept] = values[i];
        counts[kept] = counts[i];
        kept += values[i] >= 0 || distinct == 2;
    }
    if (kept != 2)
        return kept > 2 ? 0 : NAN;
    return counts[0] == counts[1] ? fmin(values[0], values[1]) : values[counts[1] < counts[0]];
}

static bool has_word(const char *label, const char *word) {
    while (*label && strncasecmp(label, word, strlen(word)) != 0)
        label++;
    return *label;
}

/* The first column that has a telling label, and more than one value. */
static void guess_flag(Columns *c) {
    static const char *const words[] = {"free", "test", "flag", NULL};
    for (const char *const *word = words; *word; word++)
        for (c->flag = 3; c->flag < c->table->columns; c->flag++)
            if (strchr("IR", c->table->types[c->flag]) && has_word(c->table->labels[c->flag], *word) &&
                !isnan(guess_free_value(c)))
                return;
    c->flag = NO_COLUMN;
}

Columns columns_choose(gp_graph *graph, gp_file *file, const ColumnRequest *request) {
    Columns c = {graph,    gp_file_name(file), gp_file_kept(file), {NO_COLUMN, NO_COLUMN}, {NO_COLUMN, NO_COLUMN},
                 NO_COLUMN};
    for (int i = 0; i < request->label_count; i++)
        take_label(&c, request->labels[i]);
    if (c.value[0] == NO_COLUMN)
        guess_observations(&c, request->anomalous);
    for (int side = 0; side < 2; side++)
        c.sigma[side] = c.sigma[side] == NO_COLUMN ? sigma_after(c.table, c.value[side]) : c.sigma[side];
    c.are_intensities = strchr("JK", c.table->types[c.value[0]]);
    c.has_sigmas = has_values(c.table, c.sigma[0], 0);
    c.status = find_label(c.table, STATUS_LABEL);
    if (c.flag == NO_COLUMN)
        guess_flag(&c);
    c.flag_is_status = c.flag != NO_COLUMN && c.flag == c.status;
    c.free_value = !isnan(request->free_value) ? request->free_value : c.flag_is_status ? 0 : guess_free_value(&c);
    return c;
}
