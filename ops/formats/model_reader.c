/* Reads atomic models in the PDB and mmCIF formats. */
#include "formats/crystal_file.h"
#include "xtal/arguments.h"
#include "xtal/radii.h"

#include <string.h>

enum { AS_PDB, AS_MMCIF };

enum { CHAINS, MEMBERS, EXPAND_NCS, KEEP_HYDROGENS, TLS };
enum {
    XYZ,
    B,
    U,
    OCC,
    ELEMENT,
    RADIUS,
    MASK_RADIUS,
    CONFORMER,
    RESIDUE,
    OFFSETS,
    MATE_BOND,
    FITS_PDB,
    CELL,
    SYMOPS,
    DEUTERIUM,
    RADIATION
};

static const gp_parameter READER_SETTINGS[] = {
    [CHAINS] = {"chains", "the names of the chains to read; all by default", GP_TEXTS, .optional = true},
    [MEMBERS] = {"members", "repeats a file's only model this many times", GP_INTEGER, .optional = true, .min = 1,
                 .max = 9999},
    [EXPAND_NCS] = {"expand_ncs", "adds the copies that MTRIX or _struct_ncs_oper records leave to the reader", GP_FLAG,
                    .preset = "true"},
    [KEEP_HYDROGENS] = {"keep_hydrogens", "false leaves them out", GP_FLAG, .preset = "true"},
    [TLS] = {"tls", "adds the header's TLS groups to U, if the B values are residuals", GP_FLAG, .preset = "true"},
    {0}};

static const gp_output FIELDS[] = {
    [XYZ] = {"xyz", "[N, 3], in angstroms: the atoms of every model, alternate conformers and hydrogens included"},
    [B] = {"b", "[N]; 0 for an atom that has U, and 20 where the file leaves it blank"},
    [U] = {"u", "[N, 6]: U11, U22, U33, U12, U13, U23; 0 for an isotropic atom"},
    [OCC] = {"occ", "[N]; 1 where the file leaves it blank"},
    [ELEMENT] = {"element", "[N]: atomic numbers"},
    [RADIUS] = {"radius", "[N]: van der Waals radii"},
    [MASK_RADIUS] = {"mask_radius", "[N]: for solvent_mask; 0 for hydrogens and where the occupancy is 0"},
    [CONFORMER] = {"conformer", "[N]: the character code of the alternate location; 0 if there is none"},
    [RESIDUE] = {"residue", "[N]: counts the residues from 0"},
    [OFFSETS] = {"offsets", "[M + 1]: where each model's atoms begin"},
    [MATE_BOND] = {"mate_bond", "[K, 2]: atoms that the file links through symmetry"},
    [FITS_PDB] = {"fits_pdb", "whether the PDB format has room for its names"},
    [CELL] = {"cell", "[6]; null if the file has none"},
    [SYMOPS] = {"symops", "[S, 3, 4]; null if the file names no known space group"},
    [DEUTERIUM] = {"deuterium", "[N]: 1 where a hydrogen is that isotope"},
    [RADIATION] = RADIATIONS_FIELD,
    {0}};

static bool is_pdb(gp_graph *graph, gp_file *file) {
    FileBytes bytes = file_text(file);
    bool is_text = !memchr(bytes.bytes, 0, bytes.size < 1024 ? (size_t)bytes.size : 1024);
    return is_text && !file_is_cif(bytes) && (file_has_line(bytes, "ATOM ") || file_has_line(bytes, "HETATM"));
}

static bool is_mmcif(gp_graph *graph, gp_file *file) {
    return file_is_cif(file_text(file)) && file_has_line(file_text(file), "_atom_site.");
}

static const AtomicModel *parse(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    ModelChoice choice = {gp_count(call, CHAINS) ? gp_texts_setting(call, CHAINS) : NULL,
                          gp_given(call, MEMBERS) ? gp_integer_setting(call, MEMBERS) : 0,
                          gp_integer_setting(call, EXPAND_NCS), gp_integer_setting(call, KEEP_HYDROGENS),
                          gp_integer_setting(call, TLS)};
    const AtomicModel *model;
    const char *why = model_read(file_text(file), gp_op_of(call)->variant == AS_MMCIF, choice, &model);
    if (why)
        gp_fail(graph, "cannot read the model '%s': %s", gp_file_name(file), why);
    gp_file_keep(file, (void *)model, bridge_free);
    return model;
}

static void read_model(gp_call *call, gp_file *file) {
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = gp_file_kept(file) ? gp_file_kept(file) : parse(call, file);
    warn_each_line(graph, gp_file_name(file), model->warnings);
    if (model->ncs_copies)
        gp_note(graph, "%s: added the copies of %lld non-crystallographic operators", gp_file_name(file),
                (long long)model->ncs_copies);
    if (model->tls_groups)
        gp_note(graph, "%s: the B values are residuals, so its %d TLS group(s) are added", gp_file_name(file),
                model->tls_groups);
    gp_dtype dtype = gp_file_precision(file);
    int64_t n = model->atoms;
    double *radius = gp_allocate(graph, 2 * (size_t)n * sizeof *radius), *masking = radius + n;
    for (int64_t i = 0; i < n; i++) {
        radius[i] = van_der_waals_radius(model->element[i]);
        masking[i] = model->occ[i] > 0 ? mask_radius(model->element[i]) : 0;
    }
    gp_set_result(call, XYZ, reals_literal(graph, dtype, model->xyz, n, 3));
    gp_set_result(call, B, reals_literal(graph, dtype, model->b, n, 0));
    gp_set_result(call, U, reals_literal(graph, dtype, model->u, n, 6));
    gp_set_result(call, OCC, reals_literal(graph, dtype, model->occ, n, 0));
    gp_set_result(call, ELEMENT, integers_literal(graph, model->element, n, 0));
    gp_set_result(call, RADIUS, reals_literal(graph, dtype, radius, n, 0));
    gp_set_result(call, MASK_RADIUS, reals_literal(graph, dtype, masking, n, 0));
    gp_set_result(call, CONFORMER, integers_literal(graph, model->conformer, n, 0));
    gp_set_result(call, RESIDUE, integers_literal(graph, model->residue, n, 0));
    gp_set_result(call, OFFSETS, integers_literal(graph, model->offsets, model->members + 1, 0));
    gp_set_result(call, MATE_BOND, integers_literal(graph, model->mate_bond, model->mate_bond_count, 2));
    gp_set_result(call, FITS_PDB, gp_full(graph, &(gp_type){GP_BOOL}, !model_misfit_for_pdb(model)));
    gp_set_result(call, DEUTERIUM, integers_literal(graph, model->deuterium, n, 0));
    gp_set_result(call, RADIATION, radiation_flags(graph, model->radiations));
    set_crystal_results(call, CELL, &model->crystal);
}

const gp_format PDB_READER = {
    .op = {"pdb", "An atomic model in the PDB format.", .parameters = READER_SETTINGS, FIELDS, AS_PDB},
    .container = GP_PLAIN_FILE,
    .recognise = is_pdb,
    .read = read_model,
};

const gp_format MMCIF_READER = {
    .op = {"mmcif", "An atomic model in the mmCIF format.", .parameters = READER_SETTINGS, FIELDS, AS_MMCIF},
    .container = GP_PLAIN_FILE,
    .recognise = is_mmcif,
    .read = read_model,
};

const AtomicModel *model_setting(const gp_call *call, int parameter) {
    gp_file *file = gp_input_setting(call, parameter);
    if (file && gp_file_format(file) != &PDB_READER && gp_file_format(file) != &MMCIF_READER)
        gp_fail(gp_graph_of(call), "'%s' must be a PDB or mmCIF model, and '%s' is not", port_name(call, parameter),
                gp_file_name(file));
    return file ? gp_file_kept(file) : NULL;
}
