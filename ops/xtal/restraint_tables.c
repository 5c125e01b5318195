#include "xtal/restraint_tables.h"

enum { MODEL, LIBRARY, LIGANDS };

static const int ARITY[CONTACT] = {[BOND] = 2, [ANGLE] = 3, [TORSION] = 4, [CHIRAL] = 4};

static void add_from_dictionaries(gp_call *call, const Model *model, Tables *tables) {
    gp_graph *graph = gp_graph_of(call);
    Growing files = {graph};
    add_dictionaries(call, LIGANDS, model, &files);
    add_dictionaries(call, LIBRARY, model, &files);
    const Restraints *made;
    const char *why = restraints_make(model, files.data, (int)(files.used / sizeof(FileBytes)), &made);
    if (why)
        gp_fail(graph, "%s", why);
    const RestraintList *lists[CONTACT] = {&made->bond, &made->angle, &made->torsion, &made->chiral, &made->plane};
    for (int kind = 0; kind < CONTACT; kind++) {
        const int64_t count = lists[kind]->count,
                      slots = kind == PLANE ? made->plane_offsets[count] : ARITY[kind] * count;
        growing_add(&tables->atoms[kind], lists[kind]->atoms, (size_t)slots * sizeof(int32_t));
        growing_add(&tables->parameters[kind], lists[kind]->parameters,
                    (size_t)(count * restraint_parameters(kind)) * sizeof(double));
    }
    growing_add(&tables->plane_offsets, made->plane_offsets + 1, (size_t)made->plane.count * sizeof(int32_t));
    warn_each_line(graph, gp_file_name(gp_input_setting(call, MODEL)), made->warnings);
    bridge_free((void *)made);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const Model *model = model_setting(call, MODEL);
    Tables tables = {.plane_offsets = {graph}};
    for (int kind = 0; kind < CONTACT; kind++)
        tables.atoms[kind] = tables.parameters[kind] = (Growing){graph};
    GROW(&tables.plane_offsets, int32_t, 0);
    const bool has_dictionaries = gp_given(call, LIBRARY) || gp_given(call, LIGANDS);
    if (has_dictionaries)
        add_from_dictionaries(call, model, &tables);
    int64_t example = 0, others = restrain_to_start(graph, model, has_dictionaries, &tables, &example);
    if (!has_dictionaries)
        gp_warn(graph, "there is no monomer library, so the model is restrained to its starting geometry");
    else if (others)
        gp_warn(graph,
                "%" PRId64 " atom(s), such as %s, are in no dictionary, and are restrained to their starting geometry",
                others, model_atom_name(model, example));

    int output = 0;
    for (int kind = 0; kind < CONTACT; kind++) {
        gp_set_result(call, output++, grown_integers(&tables.atoms[kind], ARITY[kind]));
        if (kind == PLANE)
            gp_set_result(call, output++, grown_integers(&tables.plane_offsets, 0));
        gp_set_result(
            call, output++,
            grown_reals(&tables.parameters[kind], gp_precision(graph), kind == PLANE ? 0 : restraint_parameters(kind)));
    }
}

const gp_op RESTRAINT_TABLES = {
    .name = "restraint_tables",
    .help = "A model's tables for geometry_restraints, from the monomer library with its links and modifications. "
            "Of the torsions, chi and omega are restrained. Without a library, the model keeps its starting geometry.",
    .parameters =
        (const gp_parameter[]){[MODEL] = {"model", "an input: PDB or mmCIF", GP_INPUT, .positional = true},
                               [LIBRARY] = {"library", "an input: the monomer library's folder", GP_INPUT,
                                            .optional = true, .positional = true},
                               [LIGANDS] = {"ligands",
                                            "an input: a dictionary that adds to the library, or overrides it",
                                            GP_INPUT, .optional = true, .positional = true},
                               {0}},
    .outputs = (const gp_output[]){{"bond", "[K, 2]"},
                                   {"bond_param", "[K, 2]"},
                                   {"angle", "[K, 3]"},
                                   {"angle_param", "[K, 2]"},
                                   {"torsion", "[K, 4]"},
                                   {"torsion_param", "[K, 3]"},
                                   {"chiral", "[K, 4]"},
                                   {"chiral_param", "[K, 3]"},
                                   {"plane", "the atoms of all planes"},
                                   {"plane_offsets", "[K + 1]"},
                                   {"plane_sigma", "[K]"},
                                   {0}},
    .build = build,
};
