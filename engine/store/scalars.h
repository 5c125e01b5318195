/* The outputs that are one number, which a run prints and a sweep tabulates. */
#ifndef STORE_SCALARS_H
#define STORE_SCALARS_H

#include "store/outputs.h"

typedef struct {
    const char *name, *text;
} NamedScalar;

typedef VECTOR(NamedScalar) Scalars;

Scalars outputs_scalars(RunDirectory *run_dir, const Outputs *outputs);
Scalars result_scalars(Arena *arena, const Hdf5File *result);
const char *outputs_full_name(RunDirectory *run_dir,
                              const char *name); /* with that of its sweep point, if there are several */
void outputs_print(RunDirectory *run_dir, Scalars scalars);

#endif
