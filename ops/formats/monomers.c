/* Restraint dictionaries. They have no fields: restraint_tables reads them, as far as a model needs. */
#include "formats/crystal_file.h"

#include <ctype.h>

static const char INDEX[] = "list/mon_lib_list.cif";

static bool is_library(gp_graph *graph, gp_file *folder) {
    return gp_file_within(folder, INDEX) != NULL;
}

static bool is_dictionary(gp_graph *graph, gp_file *file) {
    const FileBytes bytes = file_text(file);
    return file_is_cif(bytes) && (file_has_line(bytes, "_chem_comp_atom.") || file_has_line(bytes, "_chem_link_bond."));
}

static void read_nothing(gp_call *call, gp_file *file) {}

const gp_format MONOMER_LIBRARY = {
    .op = {"monomer_library", "The folder of the CCP4 monomer library, which holds list/mon_lib_list.cif.",
           .parameters = (const gp_parameter[]){{0}}, (const gp_output[]){{0}}},
    .container = GP_FOLDER,
    .recognise = is_library,
    .read = read_nothing,
};

const gp_format MONOMER_DICTIONARY = {
    .op = {"monomer_cif", "Restraints for ligands and links, as AceDRG writes them.",
           .parameters = (const gp_parameter[]){{0}}, (const gp_output[]){{0}}},
    .container = GP_PLAIN_FILE,
    .recognise = is_dictionary,
    .read = read_nothing,
};

static void add_file(Growing *files, gp_file *file) {
    if (file)
        GROW(files, FileBytes, file_text(file));
}

void add_dictionaries(const gp_call *call, int parameter, const Model *model, Growing *files) {
    gp_graph *graph = gp_graph_of(call);
    gp_file *input = gp_input_setting(call, parameter);
    if (!input || gp_file_format(input) == &MONOMER_DICTIONARY) {
        add_file(files, input);
        return;
    }
    if (gp_file_format(input) != &MONOMER_LIBRARY)
        gp_fail(graph, "'%s' must be the monomer library or a restraint dictionary, and '%s' is neither",
                port_name(call, parameter), gp_file_name(input));
    add_file(files, gp_file_within(input, INDEX));
    for (const char *const *name = model_residue_names(model); *name; name++) {
        const int initial = tolower((unsigned char)**name);
        if (!initial)
            continue;
        gp_file *file = gp_file_within(input, gp_printf(graph, "%c/%s.cif", initial, *name));
        /* The names that Windows reserves, such as CON, are doubled. */
        add_file(files, file ? file : gp_file_within(input, gp_printf(graph, "%c/%s_%s.cif", initial, *name, *name)));
    }
}
