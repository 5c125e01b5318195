/* The file sweep.csv: the columns of the params, "status", those of the scalar outputs, and "directory". */
#ifndef COMMANDS_SWEEP_TABLE_H
#define COMMANDS_SWEEP_TABLE_H

#include "core/table.h"

/* Names and cells are as the file spells them, with any quotes. */
typedef VECTOR(const char *) Cells;

typedef struct {
    const char *directory, *status;
    Table params, results; /* cells, by their columns' names */
} SweepRow;

typedef struct {
    Arena *arena;
    Cells params, results; /* the columns' names */
    VECTOR(SweepRow *) rows;
    Table by_directory;
} SweepTable;

SweepTable sweep_table_parse(Arena *arena, const char *text); /* of what sweep_table_text wrote, or of "" */
const char *sweep_table_text(const SweepTable *table);

SweepRow *sweep_table_row(SweepTable *table, const char *directory);              /* a new one has no status */
void sweep_table_add_column(SweepTable *table, Cells *columns, const char *name); /* unless it is there */
const char *sweep_table_quoted(Arena *arena, const char *text);

#endif
