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
const AtomicModel *model_setting(const gp_call *call, int parameter);
const ReflectionTable *reflections_setting(const gp_call *call, int parameter);
/* The first three settings of an op that needs a model's dictionaries. */
enum { MODEL_INPUT, LIBRARY_INPUT, LIGANDS_INPUT, DICTIONARY_SETTING_COUNT };
#define MODEL_SETTING                                                                                                  \
    { "model", "an input: PDB or mmCIF", GP_INPUT, .positional = true }
#define DICTIONARY_SETTINGS                                                                                            \
    MODEL_SETTING,                                                                                                     \
        {"library", "an input: the monomer library's folder", GP_INPUT, .optional = true, .positional = true}, {       \
        "ligands", "one or several inputs: dictionaries that add to the library, or override it", GP_INPUTS,           \
            .optional = true, .positional = true                                                                       \
    }
/* Those that the model needs. The list of links is long, so it is left out unless `with_links`. */
Dictionaries dictionaries_of(const gp_call *call, bool with_links);

gp_value *radiation_flags(gp_graph *graph, unsigned radiations);
#define RADIATIONS_FIELD                                                                                               \
    { "radiations", "[3]: whether the file names X-rays, electrons and neutrons" }

gp_value *miller_indices(gp_graph *graph, const ReflectionTable *table);

static inline bool is_in_conformer(const AtomicModel *model, int32_t atom, int32_t conformer) {
    return !model->conformer[atom] || !conformer || model->conformer[atom] == conformer;
}

static inline bool coexist(const AtomicModel *model, int32_t a, int32_t b) {
    return is_in_conformer(model, a, model->conformer[b]);
}

#endif
