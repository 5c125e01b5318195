/* A stage's loop in a checkpoint. The batches and their order follow from the step. */
#ifndef STORE_LOOP_STATE_H
#define STORE_LOOP_STATE_H

#include "solve/loop.h"

/* The solver's hooks. The context is a RunDirectory. */
bool loop_save(void *context, Loop *loop, CheckpointAction action);
bool loop_restore(void *context, Loop *loop);

int64_t loop_tensor_bytes(const Loop *loop); /* about what it would add to a checkpoint */

#endif
