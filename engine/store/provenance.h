/* How a run was made: enough to repeat it, and to say how another differs from it. */
#ifndef STORE_PROVENANCE_H
#define STORE_PROVENANCE_H

#include "device/device.h"
#include "io/hdf5_writer.h"
#include "lower/params.h"
#include "store/command.h"

typedef struct {
    const char *name, *text;
    int64_t bytes; /* of an input */
    int64_t stamp; /* of a large one: a hash of its size, times and inode, which any write changes; else 0 */
} Fact;

typedef VECTOR(Fact) Facts;

typedef enum {
    FACTS_PLATFORM,    /* version, commit, libraries, device, CUDA's versions, plugins */
    FACTS_SETTINGS,    /* precision, unordered, seed */
    FACTS_PARAMS,      /* the values that they ended up with */
    FACTS_SOURCES,     /* the texts of recipes and scripts, by path */
    FACTS_INPUTS,      /* the fingerprints of data files, by path */
    FACTS_COMMAND,     /* the rest of what was asked for, and where */
    FACTS_ASSIGNMENTS, /* --set and --over, as given */
    FACTS_ENVIRONMENT, /* the environment variables that gave params their values */
    FACT_KINDS
} FactKind;

typedef struct Provenance {
    Facts facts[FACT_KINDS];
} Provenance;

/* Complete once the dry pass is over, but for files that only the real one finds a use for. */
Provenance provenance_gather(Arena *arena, const Command *command, const SweepPoint *point, const Device *device);
/* The same, but quick: the inputs' hashes are of samples, so it serves only to compare ranks. */
Provenance provenance_sample(Arena *arena, const Command *command, const SweepPoint *point, const Device *device);
/* Whether that run guessed where data were ambiguous, and let a stage diverge, as version 0.1.0 did. */
bool provenance_guessed(const Provenance *provenance);
/* Adds the files that only the part of the run before a checkpoint used. */
void provenance_inherit(Provenance *provenance, Arena *arena, const Provenance *earlier);
void provenance_write(const Provenance *provenance, Arena *arena, Hdf5Writer *writer);
Provenance provenance_read(Arena *arena, const Hdf5File *file);
const char *provenance_fact(const Provenance *provenance, FactKind kind, const char *name); /* or NULL */

/* Lines such as "  param 'weight' was 3, and is 4\n", for the kinds from `first` to `last`; "" if there are
 * none. A file that has only moved is no difference. */
const char *provenance_differences(Arena *arena, const Provenance *before, const Provenance *now, FactKind first,
                                   FactKind last);

#endif
