/* The C interface to gemmi: models, reflection files, restraint topology and scattering factors.
 *
 * No exception leaves it. A function that can fail returns NULL, or a message that lasts until the next call. */
#ifndef OPS_BRIDGE_H
#define OPS_BRIDGE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const char *name, *bytes;
    int64_t size;
} FileBytes;

/* Everything that a bridge function makes is freed by this. */
void bridge_free(void *made);

/* ---- Elements and symmetry ---- */

enum { HEAVIEST_SCATTERER = 98, HEAVIEST_ELEMENT = 118, MOST_SYMOPS = 192 };

/* Five Gaussians; the constant of an X-ray form factor is the fifth. */
void element_form_factor(int element, bool electrons, double a[5], double b[5]);
double element_covalent_radius(int element);
bool element_is_metal(int element);

typedef struct {
    double cell[6];                      /* all 0 if the file gives none */
    char group[32];                      /* as the file spells it; empty if it gives none */
    int symop_count;                     /* 0 if the group is not given or not known */
    int64_t symops[MOST_SYMOPS * 3 * 4]; /* the identity first */
} Crystal;

/* ---- Models ---- */

typedef struct {
    int64_t atoms, members;
    const double *xyz, *b, *u, *occ;
    const int32_t *element, *conformer, *residue, *offsets;
    int64_t mate_bond_count;
    const int32_t *mate_bond; /* pairs that the file links through symmetry */
    Crystal crystal;
    bool unusual_frame;   /* its fractionalisation matrix is not the one that its cell implies */
    int64_t ncs_copies;   /* that were made on reading */
    const char *warnings; /* one a line */
} Model;

typedef struct {
    const char *const *chains; /* ends with NULL; NULL for all */
    int64_t members;           /* copies of a file's only model; 0 leaves the file as it is */
    bool expand_ncs;
} ModelChoice;

const char *model_read(FileBytes file, bool is_cif, ModelChoice choice, const Model **model);

/* What differs from the model that was read. All but `xyz` may be NULL. */
typedef struct {
    const double *xyz, *b, *u, *occ;
    const Crystal *crystal;
} ModelChanges;

const char *model_write(const Model *like, const ModelChanges *changes, bool as_cif, const char *path);
const char *model_misfit_for_pdb(const Model *model); /* NULL, or what the PDB format has no room for */

/* ---- Reflections ---- */

#define STATUS_LABEL "FREE_STATUS" /* of mmCIF's status column: 0 for f, 1 for o, and otherwise missing */

/* A merged MTZ file, or a structure-factor mmCIF file under the usual MTZ labels. H, K and L come first. */
typedef struct {
    int64_t rows;
    int columns;
    const char *const *labels;
    const char *types;   /* MTZ's letter for each column */
    const float *values; /* [rows, columns]; NaN where missing */
    Crystal crystal;
} ReflectionTable;

const char *reflections_read(FileBytes file, bool is_cif, const ReflectionTable **table);
/* The columns of `like`, which may be NULL, are kept unless `added` has the same label. */
const char *reflections_write(const ReflectionTable *like, const ReflectionTable *added, const char *path);
/* H, K and L of CCP4's asymmetric unit, without 000 and the systematic absences. */
const char *reflections_unique(const Crystal *crystal, double d_min, const ReflectionTable **table);
const char *crystal_check_group(const Crystal *crystal);

/* ---- Restraints ---- */

typedef struct {
    int64_t count;
    const int32_t *atoms;
    const double *parameters;
} RestraintList;

/* Laid out as the ports of geometry_restraints. */
typedef struct {
    RestraintList bond, angle, torsion, chiral, plane;
    const int32_t *plane_offsets;
    const char *warnings; /* one a line */
} Restraints;

/* Of two definitions, the earlier dictionary's is used. */
const char *restraints_make(const Model *model, const FileBytes *dictionaries, int count, const Restraints **result);
const char *const *model_residue_names(const Model *model);    /* each once; ends with NULL */
const char *model_atom_name(const Model *model, int64_t atom); /* lasts until the next call */

#ifdef __cplusplus
}
#endif
#endif
