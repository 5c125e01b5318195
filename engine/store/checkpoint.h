/* checkpoint.h5: all that a run needs to carry on to the same bits. docs/clusters.md gives its layout.
 *
 * One is made before a stage, between its steps, or within a long computation of fixed values. The last of these
 * saves the place where the stage began, with the partial results. A resumed run defines its variables, gives them
 * their saved values and goes straight to that place; until it arrives, the old checkpoint stands. */
#ifndef STORE_CHECKPOINT_H
#define STORE_CHECKPOINT_H

#include "store/run_directory.h"
#include "store/snapshot.h"

#define CHECKPOINT_NAME "checkpoint.h5"
#define LAST_GOOD_NAME "last_good.h5"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

/* What a run counts as a stage begins. */
typedef enum { STAGES_RUN, LAST_STEP, LAST_STEPS, STEPS_PER_EPOCH, ERA, COUNTERS } Counter;

extern const char *const COUNTER_NAMES[COUNTERS];

/* Of one checkpoint, for a profile. */
typedef struct {
    double stall_seconds;      /* for which the run did no work */
    double background_seconds; /* 0 unless a thread has published it */
    int64_t snapshot_bytes;
} CheckpointCost;

typedef struct Checkpoints {
    Arena *arena;
    RunDirectory *run_dir;

    PartialResults partials;
    Levels place; /* empty before the first stage */
    int64_t counters[COUNTERS];
    int64_t result_number;        /* of the unfinished result that this process writes */
    bool holds_result;            /* the checkpoint on disk needs that file */
    VECTOR(CheckpointCost) costs; /* of those that this process has saved, or begun to */
    const Loop *loop;             /* that is taking its steps, or NULL */

    /* See background.h. */
    Arena *snapshot_owner;
    Snapshot *snapshot;    /* or NULL */
    bool has_looked_ahead; /* to the checkpoint that is due next */

    /* Of the checkpoint that it resumed from. The file is open until the run arrives at its place. */
    Provenance earlier;
    const Hdf5File *file;
} Checkpoints;

/* What a stage's loop adds. `write` is called on rank 0 alone. */
typedef struct {
    void (*write)(void *context, Hdf5Writer *writer);
    void *context;
    double began; /* by clock_seconds, when the loop paused */
} LoopRecord;

Checkpoints *checkpoints_create(RunDirectory *run_dir); /* a run in memory writes none, and only stops */
/* These return false if the run must end: it has been asked to stop, or has failed. Those that take a context are the
 * solver's hooks, and it is a RunDirectory. */
bool checkpoint_before_stage(void *context);   /* if one is due */
bool checkpoint_before_outputs(void *context); /* always, so that failing to write them loses no stage */
bool checkpoint_save(Checkpoints *checkpoints, CheckpointAction action, const LoopRecord *loop);
/* Ends a write in the background, as the run ends. One that has its result has no more need of it. */
void checkpoints_close(Checkpoints *checkpoints, bool has_result);
/* After a failure: the variables and the history, in a file of their own. No run resumes from it. */
void checkpoint_keep_last_good(void *context);
void checkpoint_put_off(Checkpoints *checkpoints, double seconds_spent); /* sets when the next is due */
int64_t checkpoint_tensor_bytes(const Checkpoints *checkpoints); /* about what the next one's tensors will take */
void checkpoint_write_tensor(RunDirectory *run_dir, Hdf5Writer *writer, const char *path, const gp_type *type,
                             const void *on_device);
const char *unfinished_result(Arena *arena, const char *directory, int64_t number);

#endif
