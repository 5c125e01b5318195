#ifndef OPS_FORMATS_UNITS_H
#define OPS_FORMATS_UNITS_H

/* The length of a unit, by its symbol or its name in any usual spelling; 0 if it is not one of length. */
double angstroms_in(const char *unit);
/* The same for a unit of energy, by its symbol. */
double electronvolts_in(const char *unit);

#endif
