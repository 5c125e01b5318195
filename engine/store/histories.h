/* The stages' histories in an HDF5 file. */
#ifndef STORE_HISTORIES_H
#define STORE_HISTORIES_H

#include "io/hdf5_file.h"
#include "io/hdf5_writer.h"
#include "solve/solver.h"

void histories_write(const Solver *solver, Arena *arena, Hdf5Writer *writer);
/* Adds a file's rows to the solver's. Returns NULL, or the path of a dataset that is missing or does not fit. */
const char *histories_append(Solver *solver, const Hdf5File *file);

#endif
