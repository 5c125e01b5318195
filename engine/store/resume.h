/* Reads a checkpoint, and refuses it if the run is not the one that wrote it. */
#ifndef STORE_RESUME_H
#define STORE_RESUME_H

#include "store/checkpoint.h"

/* Makes shipped recipes and scripts those that the run in this directory began with, whatever this build has. */
void resume_adopt_shipped(Command *command, const char *directory);
/* What has changed since the run that a checkpoint or result records, as lines; "" if nothing has. */
const char *resume_changes(RunDirectory *run_dir, const Provenance *before);
/* These return false after reporting an error. */
bool resume_open(Checkpoints *checkpoints);
bool resume_variables(Checkpoints *checkpoints); /* once they have their first values */

void resume_arrive(Checkpoints *checkpoints); /* the run is back at its place, so the file is closed */

/* Inside graph_try. They read into `arena`. */
HostTensor resume_tensor(const Checkpoints *checkpoints, Arena *arena, const char *path);
void resume_upload(const Checkpoints *checkpoints, const char *path, const gp_type *type, void *on_device);
int64_t resume_integer(const Checkpoints *checkpoints, const char *path);
_Noreturn void resume_refuse(const Checkpoints *checkpoints, const char *path);

#endif
