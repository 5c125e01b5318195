/* Which of a reflection file's columns hold the observations and the free set. */
#ifndef OPS_REFLECTION_COLUMNS_H
#define OPS_REFLECTION_COLUMNS_H

#include "formats/crystal_file.h"

enum { NO_COLUMN = -1 };

typedef struct {
    gp_graph *graph;
    const char *name;
    const ReflectionTable *table;
    int value[2], sigma[2]; /* the second is of the Friedel mate, where mates have columns of their own */
    int flag;
    bool are_intensities, has_sigmas, flag_is_status;
    int status;        /* mmCIF's column, which rules some rows out */
    double free_value; /* NaN if none is free */
} Columns;

typedef struct {
    const char *const *labels;
    int label_count;
    double free_value; /* NaN if it is to be guessed */
    bool anomalous;
} ColumnRequest;

Columns columns_choose(gp_graph *graph, gp_file *file, const ColumnRequest *request);
const char *columns_list(gp_graph *graph, const ReflectionTable *table);
bool is_measured(const Columns *columns, int64_t row, int side);

static inline double value_at(const ReflectionTable *table, int64_t row, int column) {
    return column == NO_COLUMN ? NAN : table->values[row * table->columns + column];
}

#endif
