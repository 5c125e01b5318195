/* What the names of a model's chains, residues and atoms tell. */
#include "formats/crystal_file.h"

enum { MODEL, ATOMS, TITLE };

static void build_subunits(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = model_setting(call, MODEL);
    const Subunits *found;
    const char *why = subunits_find(model, &found);
    if (why)
        gp_fail(graph, "%s", why);
    gp_set_result(call, 0, integers_literal(graph, found->body, model->atoms, 0));
    gp_set_result(call, 1, integers_literal(graph, found->counterpart, model->atoms, 0));
    gp_set_result(call, 2, integers_literal(graph, found->backbone, found->backbone_count, 5));
    gp_set_result(call, 3, integers_literal(graph, found->backbone_kind, found->backbone_count, 0));
    gp_set_result(call, 4, integers_literal(graph, found->disorder, model->atoms, 0));
    bridge_free((void *)found);
}

const gp_op SUBUNITS = {
    .name = "subunits",
    .help = "A model's rigid bodies, the copies among its chains, and its peptide backbones.",
    .parameters = (const gp_parameter[]){MODEL_SETTING, {0}},
    .outputs =
        (const gp_output[]){
            {"body", "[N]: counts the chains of 15 residues or more. Other residues go with the nearest"},
            {"counterpart", "[N]: the same atom in the longest chain whose sequence is 80% alike; or the atom itself"},
            {"backbone", "[R, 5]: the atoms C, N, CA, C and N that give a residue's phi and psi"},
            {"backbone_kind", "[R]: 1 for glycine, 2 for proline, and otherwise 0"},
            {"disorder", "[N]: the first of the residues whose conformers join or overlap those of the atom's own"},
            {0}},
    .build = build_subunits,
};

static void build_names(gp_call *call) {
    enum { WIDTH = 128, MOST_ROWS = 1000 };
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = model_setting(call, MODEL);
    const int64_t rows = expect_shape(call, ATOMS, 2, (int64_t[]){ANY_LENGTH, ANY_LENGTH});
    if (rows > MOST_ROWS)
        gp_fail(graph, "'atoms' has more than the limit of %d rows", MOST_ROWS);
    const int64_t *atoms = expect_indices(call, ATOMS, model->atoms);
    int32_t *codes = gp_allocate(graph, (size_t)rows * WIDTH * sizeof *codes);
    for (int64_t row = 0; row < rows; row++) {
        const char *text = gp_text_setting(call, TITLE);
        for (int64_t i = 0; i < port_type(call, ATOMS)->shape[1]; i++)
            text = gp_printf(graph, "%s%s%s", text, i ? ", " : "", model_atom_name(model, *atoms++));
        for (int i = 0; i < WIDTH && text[i]; i++)
            codes[row * WIDTH + i] = (unsigned char)text[i];
    }
    gp_set_result(call, 0, integers_literal(graph, codes, rows, WIDTH));
}

const gp_op ATOM_NAMES = {
    .name = "atom_names",
    .help = "Names the atoms of each row, for the `captions` of a table.",
    .parameters = (const gp_parameter[]){MODEL_SETTING,
                                         [ATOMS] = {"atoms", "[R, K]", .accepts = GP_INDICES, .constant = true},
                                         [TITLE] = {"title", "begins each caption", GP_TEXT, .preset = ""},
                                         {0}},
    .outputs = (const gp_output[]){{"codes", "[R, 128]: of the characters, padded with 0"}, {0}},
    .build = build_names,
};
