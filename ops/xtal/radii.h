/* Atomic radii in angstroms, by atomic number. */
#ifndef OPS_RADII_H
#define OPS_RADII_H

#include <stdint.h>

enum { HYDROGEN = 1, CARBON = 6, NITROGEN = 7, OXYGEN = 8, PHOSPHORUS = 15, SULPHUR = 16 };

static inline double van_der_waals_radius(int64_t element) {
    switch (element) {
    case HYDROGEN:
        return 1.2;
    case CARBON:
        return 1.7;
    case NITROGEN:
        return 1.55;
    case OXYGEN:
        return 1.52;
    default:
        return 1.8;
    }
}

/* For the bulk-solvent mask, where a carbon stands for its hydrogens too. */
static inline double mask_radius(int64_t element) {
    switch (element) {
    case HYDROGEN:
        return 0;
    case CARBON:
        return 1.775;
    case NITROGEN:
        return 1.5;
    case OXYGEN:
        return 1.45;
    case PHOSPHORUS:
        return 1.9;
    default:
        return 1.8;
    }
}

#endif
