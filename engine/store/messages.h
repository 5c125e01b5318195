/* A run's notes and warnings, kept in checkpoints and in the parts of split stages. The report then has those of
 * earlier attempts, and of parts that other ranks computed. */
#ifndef STORE_MESSAGES_H
#define STORE_MESSAGES_H

#include "core/diagnostics.h"
#include "io/hdf5_file.h"
#include "io/hdf5_writer.h"

void messages_write(const Diagnostics *diagnostics, Hdf5Writer *writer);
void messages_restore(Diagnostics *diagnostics, const Hdf5File *file); /* for the report: they are not said again */

#endif
