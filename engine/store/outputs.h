/* A recipe's outputs, and the directory that they are written to. */
#ifndef STORE_OUTPUTS_H
#define STORE_OUTPUTS_H

#include "io/hdf5_file.h"
#include "io/hdf5_writer.h"
#include "lower/lowering.h"
#include "report/thumbnails.h"

enum { RESULT_FORMAT_VERSION = 1 };

#define RESULT_NAME "result.h5"
#define RESULT_FILE_LIST "/provenance/files"

typedef struct {
    const char *path; /* under /outputs */
    gp_value *value;
    bool compressed;
    bool whole; /* a writer needs all of it at once */
    const Output *output;
    Show show;
    const char *const *headings, *const *captions; /* or NULL */
    Thumbnails *thumbnails;                        /* shared with the copy that a file has; NULL in a numbered file */
} OutputTensor;

typedef struct {
    const char *name;             /* within the run's directory */
    const gp_format *format;      /* NULL for plain HDF5 */
    const Node *call;             /* the writer's arguments; for plain HDF5, the attributes */
    VECTOR(OutputTensor) tensors; /* a format has one */
    const OutputTensor *numbered; /* the output of which it holds one index, or NULL */
} OutputFile;

typedef struct {
    VECTOR(OutputTensor) tensors;
    VECTOR(OutputFile) files;
    Table file_names;
    Text shapes; /* for `check` */
} Outputs;

/* The ports of an output that goes to plain HDF5. All but the first become attributes of its dataset. */
extern const gp_op HDF5_OUTPUT;

bool outputs_lower(Run *run, Outputs *outputs);
bool outputs_compute(Run *run, const Outputs *outputs);
/* Every file of the run but the result, and NULL: the outputs', the report, and the preview if there is one. */
const char *const *outputs_file_names(Run *run, const Outputs *outputs);

typedef struct {
    const char *name, *text;
} NamedScalar;

typedef VECTOR(NamedScalar) Scalars;

/* The outputs that are one number. */
Scalars outputs_scalars(Run *run, const Outputs *outputs);
Scalars result_scalars(Arena *arena, const Hdf5File *result);
const char *outputs_full_name(Run *run, const char *name); /* with that of its run, if there are several */
void outputs_print(Run *run, Scalars scalars);

/* Writes the outputs' files, and the result, to these paths. NULL, or why the one at `*failed` is not whole; the
 * result counts as following the files. */
const char *contents_write(Run *run, const Outputs *outputs, const char *const *paths, const char *result, int *failed);
bool contents_follow(Run *run, const Outputs *outputs); /* does another rank's share of that work, and writes nothing */
void contents_write_record(Run *run, Arena *arena, Hdf5Writer *writer); /* the history and the provenance */

void nexus_describe(Run *run, Hdf5Writer *writer, const Outputs *outputs);
void profile_write(Run *run, Hdf5Writer *writer);
double profile_median(Arena *arena, const double *values, int count);

#endif
