/* An input's file, as files.c, inputs.c and series.c share it. */
#ifndef INPUT_FILE_H
#define INPUT_FILE_H

#include "io/hdf5_file.h"
#include "io/netcdf_file.h"
#include "io/npz_file.h"
#include "lower/lowering.h"

/* One for each file, dtype and choice of the reader's settings. */
struct gp_file {
    Job *job;
    Graph *graph;
    const char *name, *root; /* `root` is the file or folder that the input names */
    gp_container container;
    const Hdf5File *hdf5;
    const NetcdfFile *netcdf;
    const NpzFile *npz;
    PlainFile plain, decoded; /* the second once it has been asked for */
    gp_dtype dtype;
    bool converts;  /* everything to `dtype`, not only floats */
    Table datasets; /* so that asking twice gives the same node */
    const gp_format *format;
    bool recognised;
    void *kept;
};

/* Whether a recipe can take its arrays by their own names. */
static inline bool file_has_names(const gp_file *file) {
    return file->hdf5 || file->netcdf || file->npz;
}

const char *member_path(gp_file *file, const char *group, const char *name);
Term entry_term(gp_file *file, const char *path);

/* inputs.c */
gp_file *open_file(Job *job, const char *root, const char *path, gp_dtype dtype, bool converts);
Term read_input(Run *run, const Definition *input, gp_file *file);
gp_value *read_npz_member(gp_file *archive, const char *path);

/* series.c. The files of a folder or a pattern, as one input. */
Term series_open(Run *run, const Definition *input, const char *path, gp_dtype dtype, bool converts);

#endif
