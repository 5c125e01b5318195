/* An input's open file, and what the readers of formats and the recipes see of it. */
#ifndef INPUT_FILE_H
#define INPUT_FILE_H

#include "input/input_log.h"
#include "io/hdf5_file.h"
#include "io/netcdf_file.h"
#include "io/npz_file.h"
#include "ir/term.h"

/* One for each file, dtype and choice of the reader's settings. */
struct gp_file {
    const char *name;
    const char *root; /* the file or folder that the input names */
    InputLog *inputs;
    Graph *graph;
    gp_container container;
    const Hdf5File *hdf5;
    const NetcdfFile *netcdf;
    const NpzFile *npz;
    PlainFile plain;
    PlainFile decoded; /* as UTF-8, once that has been asked for */
    gp_dtype dtype;
    bool converts;  /* everything to `dtype`, not only floats */
    Table datasets; /* so that asking twice gives the same node */
    const gp_format *format;
    bool recognised; /* the formats have been tried */
    void *kept;      /* the reader's own */
};

_Static_assert(offsetof(gp_file, name) == 0, "gp_file_name reads it without this header");

/* Whether a recipe can take its arrays by their own names. */
static inline bool file_has_names(const gp_file *file) {
    return file->hdf5 || file->netcdf || file->npz;
}

/* These are called inside graph_try. */
const char *file_member_path(gp_file *file, const char *group, const char *name);
Term file_entry_term(gp_file *file, const char *path); /* a group, or a dataset's tensor */
bool file_has_member(gp_file *file, const char *group, const char *name);
Term file_member(gp_file *file, const char *group, const char *name);
const char *const *file_member_names(gp_file *file, const char *group, bool without_texts); /* ends with NULL */

#endif
