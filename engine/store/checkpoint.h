/* checkpoint.h5: all that a run needs to carry on to the same bits. docs/clusters.md gives its layout.
 *
 * One is made before a stage, between its steps, or within a long computation of fixed values. The last of these
 * saves the place where the stage began, with the partial results. A resumed run defines its variables, gives them
 * their saved values and goes straight to that place; until it arrives, the old checkpoint stands. */
#ifndef STORE_CHECKPOINT_H
#define STORE_CHECKPOINT_H

#include "store/run_directory.h"

#define CHECKPOINT_NAME "checkpoint.h5"
#define LAST_GOOD_NAME "last_good.h5"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

/* What a run counts as a stage begins. */
typedef enum { STAGES_RUN, LAST_STEP, LAST_STEPS, STEPS_PER_EPOCH, ERA, COUNTERS } Counter;

extern const char *const COUNTER_NAMES[COUNTERS];

typedef struct Checkpoints {
    Arena *arena;
    RunDirectory *run_dir;

    PartialResults partials;
    Levels place; /* empty before the first stage */
    int64_t counters[COUNTERS];
    int64_t result_number; /* of the unfinished result that this process writes */
    bool holds_result;     /* the checkpoint on disk needs that file */
    int written;           /* how many this process has saved */

    /* Of the checkpoint that it resumed from. The file is open until the run arrives at its place. */
    Provenance earlier;
    const Hdf5File *file;
} Checkpoints;

/* What a stage's loop adds. `write` is called on rank 0 alone. */
typedef struct {
    void (*write)(void *context, Hdf5Writer *writer);
    void *context;
} LoopRecord;

Checkpoints *checkpoints_create(RunDirectory *run_dir); /* a run in memory writes none, and only stops */
/* These return false if the run must end: it has been asked to stop, or has failed. Those that take a context are the
 * solver's hooks, and it is a RunDirectory. */
bool checkpoint_before_stage(void *context);   /* if one is due */
bool checkpoint_before_outputs(void *context); /* always, so that failing to write them loses no stage */
bool checkpoint_save(Checkpoints *checkpoints, CheckpointAction action, const LoopRecord *loop);
/* After a failure: the variables and the history, in a file of their own. No run resumes from it. */
void checkpoint_keep_last_good(void *context);
void checkpoint_put_off(Checkpoints *checkpoints, double seconds_spent); /* sets when the next is due */
void checkpoint_write_tensor(RunDirectory *run_dir, Hdf5Writer *writer, const char *path, const gp_type *type,
                             const void *on_device);
const char *unfinished_result(Arena *arena, const char *directory, int64_t number);

#endif
