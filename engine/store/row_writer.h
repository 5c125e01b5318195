/* Hands an output to its files row by row. A large collect is computed only now, a batch at a time, and the device
 * works on the next batch while this one is written. */
#ifndef STORE_ROW_WRITER_H
#define STORE_ROW_WRITER_H

#include "io/hdf5_rows.h"
#include "report/thumbnails.h"
#include "store/run_directory.h"

typedef struct RowWriter RowWriter;

/* Whether the value is such a collect, and has not been computed. */
bool row_writer_streams(Session *session, const gp_value *value);

/* Where every row also goes. */
typedef struct {
    const char *name, *path; /* of the output, and of its dataset in the result */
    Hdf5Rows *result, *own;  /* either may be NULL; a checkpoint counts the rows that are in the first */
    Thumbnails *thumbnails;  /* or NULL */
} RowDestinations;

/* Of any value that hdf5_suits_rows. NULL after reporting an error. */
RowWriter *row_writer_open(Arena *arena, RunDirectory *run_dir, gp_value *value, const RowDestinations *files);
/* Rows must not go back. NULL if computing or writing failed. */
const void *row_writer_row(RowWriter *w, int64_t row);
const char *row_writer_finish(RowWriter *w); /* the fingerprint of all the rows; NULL likewise */

#endif
