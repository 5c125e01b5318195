/* A stage's loop in a checkpoint. The batches and their order follow from the step. */
#ifndef STORE_LOOP_STATE_H
#define STORE_LOOP_STATE_H

#include "solve/loop.h"

/* The solver's hooks. The context is a RunDirectory. */
bool loop_save(void *context, Loop *loop, CheckpointAction action);
bool loop_restore(void *context, Loop *loop);

#endif
