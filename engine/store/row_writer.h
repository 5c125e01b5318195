/* Hands an output to its files row by row. A large collect is computed only now, a batch at a time: while one
 * is hashed and written, the next is fetched from the device, which works on a third. */
#ifndef STORE_ROW_WRITER_H
#define STORE_ROW_WRITER_H

#include "report/thumbnails.h"
#include "store/row_sink.h"
#include "store/run_directory.h"

typedef struct RowWriter RowWriter;

/* Inside graph_try. A large tensor that is still in its files becomes such a collect; any other stays as it is. */
gp_value *row_writer_in_batches(gp_value *value);
/* Whether the value is such a collect, and has not been computed. */
bool row_writer_streams(Session *session, const gp_value *value);

/* Where every row also goes. */
typedef struct {
    const char *name, *path; /* of the output, and of its dataset in the result */
    RowFiles stored;
    Thumbnails *thumbnails; /* or NULL */
} RowDestinations;

/* Of any value that hdf5_suits_rows. NULL after reporting an error. */
RowWriter *row_writer_open(Arena *arena, RunDirectory *run_dir, gp_value *value, const RowDestinations *files);
/* Rows must not go back. NULL if computing or writing failed. */
const void *row_writer_row(RowWriter *w, int64_t row);
const char *row_writer_finish(RowWriter *w); /* on rank 0, the fingerprint of all the rows; NULL likewise */

#endif
