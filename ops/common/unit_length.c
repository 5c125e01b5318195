#include "formats/units.h"
#include "gradpipe_op.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { UNITS, INPUT, DATASET };

static bool speaks_of_pixels(gp_graph *graph, const char *units) {
    char *lower = (char *)gp_printf(graph, "%s", units);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return strstr(lower, "pix") || strcmp(lower, "px") == 0;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const char *units = gp_text_setting(call, UNITS), *dataset = gp_text_setting(call, DATASET);
    gp_file *file = gp_input_setting(call, INPUT);
    const char *path = dataset ? gp_printf(graph, "/%s", dataset + (dataset[0] == '/')) : NULL;
    if (!units && file && path)
        units =
            gp_file_text(file, path, "units") ? gp_file_text(file, path, "units") : gp_file_text(file, path, "unit");
    const bool is_given = units && units[strspn(units, " ")];
    const double angstroms = is_given ? angstroms_in(units) : 0;
    gp_set_result(call, 0,
                  gp_number(graph, angstroms > 0 || !is_given || speaks_of_pixels(graph, units) ? angstroms : NAN));
}

const gp_op UNIT_LENGTH = {
    .name = "unit_length",
    .help = "The angstroms in a unit of length, given by name or by an HDF5 dataset's attribute `units`. It is 0 for "
            "pixels or no unit, and NaN for anything else.",
    .examples = {"unit_length(units='um')"},
    .parameters = (const gp_parameter[]){[UNITS] = {"units", "such as mm; overrides the dataset's", GP_TEXT,
                                                    .optional = true, .positional = true},
                                         [INPUT] = {"input", "that is a group of the file", GP_INPUT, .optional = true},
                                         [DATASET] = {"dataset", "its path in the file", GP_TEXT, .optional = true},
                                         {0}},
    .build = build,
};
