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

enum { HEAVIEST_SCATTERER = 98, HEAVIEST_ELEMENT = 118, MOST_SYMOPS = 192, MOST_LAWS = 24 };

typedef enum { XRAYS, ELECTRONS, NEUTRONS, RADIATIONS } Radiation;

/* Five Gaussians; the constant of an X-ray form factor, or a neutron's scattering length, is the fifth. */
void element_form_factor(int element, bool is_deuterium, Radiation radiation, double a[5], double b[5]);
void element_dispersion(int element, double wavelength, double *f_prime, double *f_double_prime);
double element_covalent_radius(int element);
bool element_is_metal(int element);

typedef struct {
    double length, sigma;
} IdealBond;

IdealBond metal_bond(int metal, int donor);
IdealBond link_bond(int a, int b, double length); /* for a link of this length that no dictionary has */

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
    const int32_t *element, *deuterium, *conformer, *residue, *offsets;
    int64_t mate_bond_count;
    const int32_t *mate_bond; /* pairs that the file links through symmetry */
    Crystal crystal;
    unsigned radiations;  /* a bit for each that the file names */
    int tls_groups;       /* that were added to the atoms on reading */
    bool unusual_frame;   /* its fractionalisation matrix is not the one that its cell implies */
    int64_t ncs_copies;   /* that were made on reading */
    const char *warnings; /* one a line */
} AtomicModel;

typedef struct {
    const char *const *chains; /* ends with NULL; NULL for all */
    int64_t members;           /* copies of a file's only model; 0 leaves the file as it is */
    bool expand_ncs, hydrogens, tls;
} ModelChoice;

const char *model_read(FileBytes file, bool is_cif, ModelChoice choice, const AtomicModel **model);

/* NaN where a figure does not apply. */
typedef struct {
    const char *version, *details;
    const char *method; /* in the PDB's words; empty keeps the header's */
    double d_min, d_max, work_count, free_count, r_work, r_free, rms_bonds, rms_angles;
    int domains;
    const double *twin_laws, *twin_fractions; /* [domains, 3, 3] and [domains] */
} Refinement;

typedef struct {
    int64_t count;
    const int64_t *atoms; /* [count, 2] */
} AtomPairs;

/* What differs from the model that was read. All but `xyz` may be NULL. */
typedef struct {
    const double *xyz, *b, *u, *occ;
    const Crystal *crystal;
    const Refinement *refinement;
    AtomPairs bonds, mate_bonds; /* the links among them are added to the header */
} ModelChanges;

const char *model_write(const AtomicModel *like, const ModelChanges *changes, bool as_cif, const char *path);
const char *model_misfit_for_pdb(const AtomicModel *model); /* NULL, or what the PDB format has no room for */

typedef struct {
    const int32_t *body, *counterpart, *disorder; /* [atoms] */
    int64_t backbone_count;
    const int32_t *backbone, *backbone_kind; /* laid out as the outputs of `subunits` */
} Subunits;

const char *subunits_find(const AtomicModel *model, const Subunits **result);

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

    /* Of a table that was read. */
    unsigned radiations;
    const float *wavelengths; /* [columns]; 0 if it is not known */
    int64_t unique_count;
    const int32_t
        *unique; /* [rows]: counts the reflections that differ under symmetry, in the order of their first rows */
    const int32_t *is_mate; /* [rows]: whether it is the Friedel mate of that first row */
} ReflectionTable;

typedef struct {
    const double *law;     /* [3, 3]: the row (h, k, l) times this is its new index; or NULL */
    const int64_t *free;   /* [unique_count]: a free set to write; or NULL */
    bool drops_calculated; /* phases, their amplitudes and their weights */
} ReflectionChanges;

const char *reflections_read(FileBytes file, bool is_cif, const ReflectionTable **table);
/* The columns of `like`, which may be NULL, are kept unless `added` has the same label. */
const char *reflections_write(const ReflectionTable *like, const ReflectionChanges *changes,
                              const ReflectionTable *added, const char *path);
/* H, K and L of CCP4's asymmetric unit, without 000 and the systematic absences. */
const char *reflections_unique(const Crystal *crystal, double d_min, const ReflectionTable **table);
const char *crystal_check_group(const Crystal *crystal);
/* The identity first. `obliquity` is in degrees. */
const char *crystal_twin_laws(const Crystal *crystal, double obliquity, double laws[MOST_LAWS * 9], int *count);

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
    const char *refusal;  /* empty, or why some atoms have none */
    const char *warnings; /* one a line */
    const char *note;
} Restraints;

/* Of two definitions, the earlier file's is used. */
typedef struct {
    const FileBytes *files;
    int count;
} Dictionaries;

typedef struct {
    Dictionaries dictionaries;
    bool hydrogens, nuclei;
    int64_t close_count;
    const int32_t *close_pairs; /* [close_count, 2]: atoms of different residues that might be bonded */
} RestraintChoice;

const char *restraints_make(const AtomicModel *model, const RestraintChoice *choice, const Restraints **result);

/* An atom, as its residue's dictionary has it. */
typedef struct {
    int neighbours, missing; /* hydrogens included; and the others that the model lacks */
    bool is_pyramid;
    double hydrogen_length; /* 0 if it bears none */
} Valence;

const char *valences_find(const AtomicModel *model, Dictionaries dictionaries, bool nuclei, Valence *valences);
const char *const *model_residue_names(const AtomicModel *model);    /* each once; ends with NULL */
const char *model_atom_name(const AtomicModel *model, int64_t atom); /* lasts until the next call */

#ifdef __cplusplus
}
#endif
#endif
