#include "xtal/restraint_tables.h"
#include "xtal/radii.h"

enum { HYDROGENS = DICTIONARY_SETTING_COUNT, NUCLEI };

static const int ARITY[CONTACT] = {[BOND] = 2, [ANGLE] = 3, [TORSION] = 4, [CHIRAL] = 4};
static const double LONGEST_LINK = 2.6, LONGEST_METAL_BOND = 3.3;

typedef struct {
    const AtomicModel *model;
    TableBuilder pairs;
} Candidates;

static void consider_link(void *context, const Neighbours *pair) {
    Candidates *c = context;
    const int32_t a = c->model->element[pair->near], b = c->model->element[pair->far];
    if (c->model->residue[pair->near] != c->model->residue[pair->far] && a != HYDROGEN && b != HYDROGEN &&
        (pair->distance < LONGEST_LINK || element_is_metal(a) || element_is_metal(b)))
        APPEND(&c->pairs, int32_t, pair->near, pair->far);
}

/* Returns why some atoms have no restraints, or an empty text. */
static const char *add_from_dictionaries(gp_call *call, const AtomicModel *model, Tables *tables) {
    gp_graph *graph = gp_graph_of(call);
    Candidates candidates = {model, {graph}};
    visit_model(graph, model, LONGEST_METAL_BOND, consider_link, &candidates);
    const RestraintChoice choice = {dictionaries_of(call, true), gp_integer_setting(call, HYDROGENS),
                                    gp_integer_setting(call, NUCLEI),
                                    (int64_t)(candidates.pairs.used / (2 * sizeof(int32_t))), candidates.pairs.data};
    const Restraints *made;
    const char *why = restraints_make(model, &choice, &made);
    if (why)
        gp_fail(graph, "%s", why);
    const RestraintList *lists[CONTACT] = {&made->bond, &made->angle, &made->torsion, &made->chiral, &made->plane};
    for (int kind = 0; kind < CONTACT; kind++) {
        const int64_t count = lists[kind]->count,
                      slots = kind == PLANE ? made->plane_offsets[count] : ARITY[kind] * count;
        table_append(&tables->atoms[kind], lists[kind]->atoms, (size_t)slots * sizeof(int32_t));
        table_append(&tables->parameters[kind], lists[kind]->parameters,
                     (size_t)(count * restraint_parameters(kind)) * sizeof(double));
    }
    table_append(&tables->plane_offsets, made->plane_offsets + 1, (size_t)made->plane.count * sizeof(int32_t));
    const char *name = gp_file_name(gp_input_setting(call, MODEL_INPUT)),
               *refusal = gp_printf(graph, "%s", made->refusal);
    warn_each_line(graph, name, made->warnings);
    if (made->note[0])
        gp_note(graph, "%s: %s", name, made->note);
    bridge_free((void *)made);
    return refusal;
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = model_setting(call, MODEL_INPUT);
    Tables tables = {.plane_offsets = {graph}};
    for (int kind = 0; kind < CONTACT; kind++)
        tables.atoms[kind] = tables.parameters[kind] = (TableBuilder){graph};
    APPEND(&tables.plane_offsets, int32_t, 0);
    const bool has_none = !gp_input_setting(call, LIBRARY_INPUT) && gp_count(call, LIGANDS_INPUT) == 0;
    const char *refusal = has_none && gp_repeats_guesses(graph)
                              ? "there is no monomer library, so the model is restrained to its starting geometry"
                              : add_from_dictionaries(call, model, &tables);
    if (refusal[0])
        gp_refuse_guess(graph, "%s", refusal);
    if (refusal[0] || gp_integer_setting(call, HYDROGENS))
        restrain_to_start(graph, model, refusal[0], &tables);

    int output = 0;
    for (int kind = 0; kind < CONTACT; kind++) {
        gp_set_result(call, output++, table_integers(&tables.atoms[kind], ARITY[kind]));
        if (kind == PLANE)
            gp_set_result(call, output++, table_integers(&tables.plane_offsets, 0));
        gp_set_result(
            call, output++,
            table_reals(&tables.parameters[kind], gp_precision(graph), kind == PLANE ? 0 : restraint_parameters(kind)));
    }
}

const gp_op RESTRAINT_TABLES = {
    .name = "restraint_tables",
    .help = "A model's tables for geometry_restraints, from dictionaries with their links and modifications. Standard "
            "residues and ions need none. Links are found by distance, too. Of the torsions, chi and omega are "
            "restrained. A hydrogen that no dictionary names keeps the geometry that it has.",
    .parameters =
        (const gp_parameter[]){
            DICTIONARY_SETTINGS,
            [HYDROGENS] = {"hydrogens", "false leaves them out, as when they ride", GP_FLAG, .preset = "true"},
            [NUCLEI] = {"nuclei", "whether their bonds end at the nucleus, or at the electrons", GP_FLAG,
                        .preset = "false"},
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
