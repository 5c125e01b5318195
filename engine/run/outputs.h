/* A recipe's outputs, and the directory that they are written to. */
#ifndef RUN_OUTPUTS_H
#define RUN_OUTPUTS_H

#include "io/hdf5_writer.h"
#include "run/run.h"

enum { RESULT_FORMAT_VERSION = 1 };

#define RESULT_NAME "result.h5"
#define RESULT_FILE_LIST "/provenance/files"

typedef struct {
    const char *path; /* under /outputs */
    gp_value *value;
    bool compressed;
    bool whole; /* a writer needs all of it at once */
} OutputTensor;

typedef struct {
    const char *name;             /* within the run's directory */
    const gp_format *format;      /* NULL for plain HDF5 */
    const Node *call;             /* the writer's arguments */
    VECTOR(OutputTensor) tensors; /* a format has one */
    bool numbered;                /* it holds one index of an output */
} OutputFile;

typedef struct {
    VECTOR(OutputTensor) tensors;
    VECTOR(OutputFile) files;
    Table file_names;
    Text shapes; /* for `check` */
} Outputs;

bool outputs_lower(Run *run, Outputs *outputs);
bool outputs_compute(Run *run, const Outputs *outputs);
void outputs_print(Run *run, const Outputs *outputs); /* the scalars */

/* Refuses a directory that holds another run, unless the job forces it, or a file that gradpipe did not write and
 * would overwrite. */
bool directory_check(Run *run, const char *directory, const Outputs *outputs);
/* Writes every file beside its final name, and only then replaces what was there; the result goes last. */
bool directory_write(Run *run, const char *directory, const Outputs *outputs);

/* Writes the outputs' files, and the result, to these paths. NULL, or why the one at `*failed` is not whole. */
const char *contents_write(Run *run, const Outputs *outputs, const char *const *paths, int *failed);

void profile_write(Run *run, Hdf5Writer *writer);

#endif
