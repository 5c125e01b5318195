/* What the readers and writers of models and of reflections share, and what ops see of their files. */
#ifndef OPS_CRYSTAL_FILE_H
#define OPS_CRYSTAL_FILE_H

#include "bridge/bridge.h"
#include "common/ports.h"

FileBytes file_bytes(const gp_file *file);
FileBytes file_text(gp_file *file); /* as UTF-8; empty unless it is text */
bool file_is_cif(FileBytes file);
bool file_has_line(FileBytes file, const char *start); /* blanks before it are skipped */
void warn_each_line(gp_graph *graph, const char *about, const char *lines);

/* Sets the outputs `cell` and, after it, `symops`, as far as they are known. */
void set_crystal_results(gp_call *call, int cell_output, const Crystal *crystal);

/* Both ports are constants; `symops` follows `cell`. */
#define CRYSTAL_PORTS(is_optional)                                                                                     \
    {"cell", "a, b, c in angstroms, and alpha, beta, gamma in degrees", .optional = is_optional, .constant = true}, {  \
        "symops", "[S, 3, 4]: the space group's operators", .optional = is_optional, .accepts = GP_INDICES,            \
                                                            .constant = true                                           \
    }
const Crystal *crystal_of_ports(const gp_call *call, int cell_port); /* NULL unless both are given */

/* Of a GP_INPUT setting. These fail if it has another format, and give NULL if it was omitted. */
const Model *model_setting(const gp_call *call, int parameter);
const ReflectionTable *reflections_setting(const gp_call *call, int parameter);
/* Adds the FileBytes of the dictionaries that the model needs. */
void add_dictionaries(const gp_call *call, int parameter, const Model *model, Growing *files);

gp_value *miller_indices(gp_graph *graph, const ReflectionTable *table);

#endif
