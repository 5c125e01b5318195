/* A recipe's outputs: their tensors, and the files that they go to. */
#ifndef STORE_OUTPUTS_H
#define STORE_OUTPUTS_H

#include "report/thumbnails.h"
#include "store/run_directory.h"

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

/* These return false after reporting an error. */
bool outputs_lower(Lowering *lowering, Outputs *outputs);
bool outputs_compute(RunDirectory *run_dir, const Outputs *outputs);
/* Every file of the run but the result, and NULL: the outputs', the report, and the preview if there is one. */
const char *const *outputs_file_names(RunDirectory *run_dir, const Outputs *outputs);

#endif
