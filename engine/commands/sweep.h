/* Gathers a sweep's rows: one for each point, with its params and its scalar outputs. Rows of earlier sweeps stay. */
#ifndef COMMANDS_SWEEP_H
#define COMMANDS_SWEEP_H

#include "lower/params.h"

/* These return false after reporting an error. */
bool sweep_has_room(Model *model, const char *directory);
bool sweep_write_table(Model *model, const char *directory, const SweepPoints *points, bool prints);

#endif
