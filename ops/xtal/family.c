#include "gradpipe_op.h"

extern const gp_op FORM_FACTORS, SPLAT, STRUCTURE_FACTORS, SYMMETRIZE, DIRECT_SUM, FOURIER_MAP, FFT_GRID;
extern const gp_op REFLECTION_INFO, UNIQUE_REFLECTIONS, MATCH_CRYSTAL, SOLVENT_MASK, SCALE_MODEL;
extern const gp_op AMPLITUDE_LS, AMPLITUDE_ML, R_FACTORS, BESSEL_RATIO_OP;
extern const gp_op RESTRAINT_TABLES, CONTACTS, CLOSE_PAIRS, GEOMETRY_RESTRAINTS, B_RESTRAINTS;
extern const gp_op DISPERSION, FRENCH_WILSON, TWIN_LAWS, SPECIAL_POSITIONS, RIDING_HYDROGENS, SUBUNITS, ATOM_NAMES;

const gp_op *const XTAL_OPS[] = {&FORM_FACTORS,
                                 &SPLAT,
                                 &STRUCTURE_FACTORS,
                                 &SYMMETRIZE,
                                 &DIRECT_SUM,
                                 &FOURIER_MAP,
                                 &FFT_GRID,
                                 &REFLECTION_INFO,
                                 &UNIQUE_REFLECTIONS,
                                 &MATCH_CRYSTAL,
                                 &SOLVENT_MASK,
                                 &SCALE_MODEL,
                                 &AMPLITUDE_LS,
                                 &AMPLITUDE_ML,
                                 &R_FACTORS,
                                 &BESSEL_RATIO_OP,
                                 &RESTRAINT_TABLES,
                                 &CONTACTS,
                                 &CLOSE_PAIRS,
                                 &GEOMETRY_RESTRAINTS,
                                 &B_RESTRAINTS,
                                 &DISPERSION,
                                 &FRENCH_WILSON,
                                 &TWIN_LAWS,
                                 &SPECIAL_POSITIONS,
                                 &RIDING_HYDROGENS,
                                 &SUBUNITS,
                                 &ATOM_NAMES,
                                 NULL};
