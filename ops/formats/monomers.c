/* Restraint dictionaries. They have no fields: restraint_tables reads them, as far as a model needs. */
#include "formats/crystal_file.h"

#include <ctype.h>

static const char INDEX[] = "list/mon_lib_list.cif";

/* Debian's has no index. */
static bool is_library(gp_graph *graph, gp_file *folder) {
    return gp_file_within(folder, INDEX) || gp_file_within(folder, "a/ALA.cif") || gp_file_within(folder, "h/HOH.cif");
}

static bool is_dictionary(gp_graph *graph, gp_file *file) {
    const FileBytes bytes = file_text(file);
    return file_is_cif(bytes) && (file_has_line(bytes, "_chem_comp_atom.") || file_has_line(bytes, "_chem_link_bond."));
}

static void read_nothing(gp_call *call, gp_file *file) {}

const gp_format MONOMER_LIBRARY = {
    .op = {"monomer_library", "The folder of the CCP4 monomer library, which holds a/ALA.cif and so on.",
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

static void add_file(TableBuilder *files, gp_file *file) {
    if (file)
        APPEND(files, FileBytes, file_text(file));
}

static void add_input(const gp_call *call, int parameter, gp_file *input, bool with_links, TableBuilder *files) {
    gp_graph *graph = gp_graph_of(call);
    if (!input || gp_file_format(input) == &MONOMER_DICTIONARY) {
        add_file(files, input);
        return;
    }
    if (gp_file_format(input) != &MONOMER_LIBRARY)
        gp_fail(graph, "'%s' must be the monomer library or a restraint dictionary, and '%s' is neither",
                port_name(call, parameter), gp_file_name(input));
    add_file(files, with_links ? gp_file_within(input, INDEX) : NULL);
    for (const char *const *name = model_residue_names(model_setting(call, MODEL_INPUT)); *name; name++) {
        const int initial = tolower((unsigned char)**name);
        if (!initial)
            continue;
        gp_file *file = gp_file_within(input, gp_printf(graph, "%c/%s.cif", initial, *name));
        /* The names that Windows reserves, such as CON, are doubled. */
        add_file(files, file ? file : gp_file_within(input, gp_printf(graph, "%c/%s_%s.cif", initial, *name, *name)));
    }
}

Dictionaries dictionaries_of(const gp_call *call, bool with_links) {
    TableBuilder files = {gp_graph_of(call)};
    for (int i = 0; i < gp_count(call, LIGANDS_INPUT); i++)
        add_input(call, LIGANDS_INPUT, gp_inputs_setting(call, LIGANDS_INPUT)[i], with_links, &files);
    add_input(call, LIBRARY_INPUT, gp_input_setting(call, LIBRARY_INPUT), with_links, &files);
    return (Dictionaries){files.data, (int)(files.used / sizeof(FileBytes))};
}
