/* What the readers and writers of models and of reflections share, and what ops see of their files. */
#ifndef OPS_CRYSTAL_FILE_H
#define OPS_CRYSTAL_FILE_H

#include "bridge/bridge.h"
#include "gradpipe_op.h"

FileBytes file_bytes(const gp_file *file);
bool file_is_cif(FileBytes file);
bool file_has_line(FileBytes file, const char *start); /* blanks before it are skipped */
void warn_each_line(gp_graph *graph, const char *about, const char *lines);

/* [rows], or [rows, columns] if that is not 0. */
gp_value *reals_literal(gp_graph *graph, gp_dtype dtype, const double *values, int64_t rows, int64_t columns);
gp_value *integers_literal(gp_graph *graph, const int32_t *values, int64_t rows, int64_t columns);

/* Sets the outputs `cell` and, after it, `symops`, as far as they are known. */
void set_crystal_results(gp_call *call, int cell_output, const Crystal *crystal);

/* Both ports are constants; `symops` follows `cell`. */
#define CRYSTAL_PORTS(is_optional)                                                                                     \
    {"cell", "a, b, c in angstroms, and alpha, beta, gamma in degrees", .optional = is_optional, .constant = true}, {  \
        "symops", "[S, 3, 4]: the space group's operators", .optional = is_optional, .accepts = GP_INDICES,            \
                                                            .constant = true                                           \
    }
const Crystal *crystal_of_ports(const gp_call *call, int cell_port); /* NULL unless both are given */

/* In a writer: a port's elements, complex ones as pairs. NULL if it was omitted. */
const double *port_reals(const gp_call *call, int port);

/* Of a GP_INPUT setting. These fail if it has another format, and give NULL if it was omitted. */
const Model *model_setting(const gp_call *call, int parameter);
const ReflectionTable *reflections_setting(const gp_call *call, int parameter);

#endif
