/* Writes a model that was read, with new atomic parameters and the figures of their refinement. */
#include "formats/crystal_file.h"
#include "xtal/arguments.h"

enum { AS_PDB, AS_MMCIF };
enum { NEW_XYZ, NEW_B, NEW_U, NEW_OCC, NEW_CELL, NEW_SYMOPS, LIKE };
enum { RESOLUTION = LIKE + 1, COUNTS, R_WORK, R_FREE, RMS_BONDS, RMS_ANGLES, TWIN_LAWS, TWIN_FRACTIONS };
enum { DETAILS = TWIN_FRACTIONS + 1, METHOD, BOND, MATE_BOND };

#define FIGURE(name, help)                                                                                             \
    { name, help, .optional = true, .accepts = GP_FLOATS }

static const gp_parameter WRITER_PORTS[] = {
    [NEW_XYZ] = {"xyz", "[N, 3]", .accepts = GP_FLOATS},
    [NEW_B] = {"b", "[N]; where an atom has U, it is added to that", .optional = true, .accepts = GP_FLOATS},
    [NEW_U] = {"u", "[N, 6]; 0 for an isotropic atom", .optional = true, .accepts = GP_FLOATS},
    [NEW_OCC] = {"occ", "[N]", .optional = true, .accepts = GP_FLOATS},
    CRYSTAL_PORTS(true),
    [LIKE] = {"like", "the input that gives the atoms their names, and the file its other records", GP_INPUT},
    [RESOLUTION] =
        FIGURE("resolution", "[2]: high and low. With it, this and the figures below replace the header's refinement"),
    [COUNTS] = FIGURE("counts", "[2]: of the work and the free reflections"),
    [R_WORK] = FIGURE("r_work", "a scalar"),
    [R_FREE] = FIGURE("r_free", "a scalar. A figure that is NaN is left out"),
    [RMS_BONDS] = FIGURE("rms_bonds", "in angstroms"),
    [RMS_ANGLES] = FIGURE("rms_angles", "in degrees"),
    [TWIN_LAWS] = FIGURE("twin_laws", "[L, 3, 3]"),
    [TWIN_FRACTIONS] = FIGURE("twin_fractions", "[L]"),
    [DETAILS] = {"details", "a remark on the refinement", GP_TEXT, .preset = ""},
    [METHOD] = {"method", "of the experiment, such as X-RAY DIFFRACTION. A header that names it is left as it is",
                GP_TEXT, .preset = ""},
    [BOND] = {"bond", "[K, 2], as from restraint_tables. Links among them that the header lacks are added to it",
              .optional = true, .accepts = GP_INDICES, .constant = true},
    [MATE_BOND] = {"mate_bond", "[K, 2]: the same for bonds to the nearest symmetry copy", .optional = true,
                   .accepts = GP_INDICES, .constant = true},
    {0}};

static AtomPairs pairs_of(const gp_call *call, int port) {
    const int64_t count = expect_rows(call, port, ANY_LENGTH, 2);
    return (AtomPairs){count, expect_indices(call, port, model_setting(call, LIKE)->atoms)};
}

static void check(gp_call *call) {
    const AtomicModel *like = model_setting(call, LIKE);
    expect_rows(call, NEW_XYZ, like->atoms, 3);
    expect_rows(call, NEW_B, like->atoms, 0);
    expect_rows(call, NEW_U, like->atoms, 6);
    expect_rows(call, NEW_OCC, like->atoms, 0);
    crystal_of_ports(call, NEW_CELL);
    pairs_of(call, BOND);
    pairs_of(call, MATE_BOND);
    expect_rows(call, RESOLUTION, 2, 0);
    expect_rows(call, COUNTS, 2, 0);
    for (int port = R_WORK; port <= RMS_ANGLES; port++)
        expect_shape(call, port, 0, NULL);
    if (expect_shape(call, TWIN_LAWS, 3, (int64_t[]){ANY_LENGTH, 3, 3}) !=
        expect_rows(call, TWIN_FRACTIONS, ANY_LENGTH, 0))
        gp_fail(gp_graph_of(call), "there must be one of 'twin_fractions' for each of 'twin_laws'");
    const char *misfit = gp_op_of(call)->variant == AS_PDB ? model_misfit_for_pdb(like) : NULL;
    if (misfit)
        gp_fail(gp_graph_of(call), "the PDB format has no room for %s; write a .cif file", misfit);
}

static bool all_within(const double *values, int64_t count, double low, double high) {
    for (int64_t i = 0; values && i < count; i++)
        if (!(values[i] > low && values[i] < high))
            return false;
    return true;
}

static double figure(const gp_call *call, int port, int index) {
    return gp_given(call, port) ? port_reals(call, port)[index] : NAN;
}

static Refinement refinement_of(const gp_call *call) {
    return (Refinement){.version = gp_version(),
                        .details = gp_text_setting(call, DETAILS),
                        .method = gp_text_setting(call, METHOD),
                        .d_min = figure(call, RESOLUTION, 0),
                        .d_max = figure(call, RESOLUTION, 1),
                        .work_count = figure(call, COUNTS, 0),
                        .free_count = figure(call, COUNTS, 1),
                        .r_work = figure(call, R_WORK, 0),
                        .r_free = figure(call, R_FREE, 0),
                        .rms_bonds = figure(call, RMS_BONDS, 0),
                        .rms_angles = figure(call, RMS_ANGLES, 0),
                        .domains = gp_given(call, TWIN_LAWS) ? (int)port_type(call, TWIN_LAWS)->shape[0] : 0,
                        .twin_laws = port_reals(call, TWIN_LAWS),
                        .twin_fractions = port_reals(call, TWIN_FRACTIONS)};
}

static const char *write_model(gp_call *call, const char *path) {
    const AtomicModel *like = model_setting(call, LIKE);
    const Refinement refinement = refinement_of(call);
    ModelChanges changes = {
        port_reals(call, NEW_XYZ), port_reals(call, NEW_B),          port_reals(call, NEW_U),
        port_reals(call, NEW_OCC), crystal_of_ports(call, NEW_CELL), gp_given(call, RESOLUTION) ? &refinement : NULL,
        pairs_of(call, BOND),      pairs_of(call, MATE_BOND)};
    const int64_t n = like->atoms;
    if (!all_within(changes.xyz, 3 * n, -INFINITY, INFINITY) || !all_within(changes.b, n, -INFINITY, INFINITY) ||
        !all_within(changes.u, 6 * n, -INFINITY, INFINITY) || !all_within(changes.occ, n, -INFINITY, INFINITY))
        return "some atomic parameters are not finite";
    bool as_cif = gp_op_of(call)->variant == AS_MMCIF;
    if (!as_cif && !all_within(changes.xyz, 3 * n, -999.9995, 9999.9995))
        return "the PDB format has no room for coordinates below -999 or above 9999; write a .cif file";
    return model_write(like, &changes, as_cif, path);
}

const gp_format PDB_WRITER = {
    .op = {"pdb", "A model that was read, with new atomic parameters, in the PDB format.", .parameters = WRITER_PORTS,
           .variant = AS_PDB, .build = check},
    .extensions = (const char *const[]){".pdb", ".ent", NULL},
    .write = write_model,
};

const gp_format MMCIF_WRITER = {
    .op = {"mmcif", "A model that was read, with new atomic parameters, in the mmCIF format.",
           .parameters = WRITER_PORTS, .variant = AS_MMCIF, .build = check},
    .extensions = (const char *const[]){".cif", ".mmcif", NULL},
    .write = write_model,
};
