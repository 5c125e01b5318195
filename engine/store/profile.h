/* --profile: each kernel's median time and least traffic, beside what a plain copy reaches on the device. */
#ifndef STORE_PROFILE_H
#define STORE_PROFILE_H

#include "store/run_directory.h"

void profile_write(RunDirectory *run_dir, Hdf5Writer *writer);
double profile_median(Arena *arena, const double *values, int count);

#endif
