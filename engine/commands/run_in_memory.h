/* The real pass of a run that writes no file, and hands its outputs to the listener. */
#ifndef COMMANDS_RUN_IN_MEMORY_H
#define COMMANDS_RUN_IN_MEMORY_H

#include "store/run_directory.h"

bool run_in_memory(RunDirectory *run_dir, const bool *used); /* as run_or_resume */

#endif
