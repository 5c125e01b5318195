#include "formats/units.h"

#include <string.h>
#include <strings.h>

static const struct {
    double angstroms;
    const char *spellings[12];
} UNITS[] = {
    {1e10, {"m", "meter", "metre"}},
    {1e8, {"cm", "centimeter", "centimetre"}},
    {1e7, {"mm", "millimeter", "millimetre"}},
    /* The micro sign, Greek mu, and the first as ImageJ escapes it, as tifffile escapes that, and in Latin-1. */
    {1e4,
     {"um", "\u00b5m", "\u03bcm", "\\u00B5m", "\\u005Cu00B5m", "\xb5m", "mum", "micron", "micrometer", "micrometre"}},
    {10, {"nm", "nanometer", "nanometre"}},
    /* The letter, the angstrom sign, and the first in those two escapes. */
    {1,
     {"A", "\u00c5", "\u212b", "\\u00C5", "\\u005Cu00C5", "Ang", "angstrom", "angstroem", "\u00e5ngstr\u00f6m",
      "\u00c5ngstr\u00f6m"}},
    {0.01, {"pm", "picometer", "picometre"}},
};

double angstroms_in(const char *unit) {
    enum { SHORTEST_PLURAL = 6 }; /* shorter words in s are symbols, such as ms */
    unit += strspn(unit, " \t");
    const char *per_pixel = strstr(unit, "/p");
    size_t length = per_pixel && per_pixel[2] && strchr("ix", per_pixel[2]) ? (size_t)(per_pixel - unit) : strlen(unit);
    while (length > 0 && strchr(" \t\r\n", unit[length - 1]))
        length--;
    if (length >= SHORTEST_PLURAL && strchr("sS", unit[length - 1]))
        length--;
    for (size_t i = 0; i < sizeof UNITS / sizeof *UNITS; i++)
        for (const char *const *spelling = UNITS[i].spellings; *spelling; spelling++)
            if (strlen(*spelling) == length && strncasecmp(unit, *spelling, length) == 0)
                return UNITS[i].angstroms;
    return 0;
}

double electronvolts_in(const char *unit) {
    static const struct {
        const char *symbol;
        double electronvolts;
    } energies[] = {{"eV", 1}, {"keV", 1e3}, {"J", 1 / 1.602176634e-19}};
    const size_t length = strcspn(unit, " \t\r\n");
    for (size_t i = 0; i < sizeof energies / sizeof *energies; i++)
        if (strlen(energies[i].symbol) == length && strncasecmp(unit, energies[i].symbol, length) == 0)
            return energies[i].electronvolts;
    return 0;
}
