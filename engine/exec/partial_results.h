/* Says when a checkpoint is due, and holds what long computations of fixed values have done, for it to save.
 * A finished one keeps its entry, so that a resumed run need not repeat it. */
#ifndef EXEC_PARTIAL_RESULTS_H
#define EXEC_PARTIAL_RESULTS_H

#include "comm/ranks.h"
#include "ir/graph.h"

typedef struct {
    gp_type type;
    const void *data; /* on the host */
} HostTensor;

typedef struct {
    Arena *arena;       /* of the tensors */
    uint64_t signature; /* of its node */
    int64_t era;        /* the stage in which it holds, if it depends on variables; otherwise -1 */
    int64_t file;       /* if not 0, its rows are in the unfinished result of this number */
    VECTOR(HostTensor) tensors;
} PartialResult;

typedef enum { CARRY_ON, SAVE, SAVE_AND_STOP } CheckpointAction;

typedef struct PartialResults {
    Arena *arena;
    const Ranks *ranks;
    VECTOR(PartialResult *) entries;
    int64_t era;                       /* counts the stages entered */
    const volatile sig_atomic_t *stop; /* may be NULL */
    int64_t chances, last_chance;      /* for tests: counts towards Debug.stop */
    double due;                        /* the next checkpoint, by clock_seconds */
    double worth_keeping;              /* a finished computation that took at least so many seconds is kept */
    bool (*save)(void *owner, CheckpointAction action); /* false if the run must end */
    void (*look_ahead)(void *owner);                    /* at each chance for one. It may move `due` */
    void *owner;
} PartialResults;

CheckpointAction checkpoint_action(PartialResults *partials);        /* as this rank sees it */
CheckpointAction checkpoint_action_agreed(PartialResults *partials); /* with the other ranks */

/* The node's entry, or NULL; `in_file` tells apart one whose rows are in a file. */
const PartialResult *partials_find(const PartialResults *partials, const Node *node, bool in_file);
/* An empty entry for the node, in place of any earlier one. */
PartialResult *partials_begin(PartialResults *partials, const Node *node, int64_t file);
void *partial_add_tensor(PartialResult *entry, const gp_type *type); /* returns room for the tensor */
/* NULL unless the entry has such a tensor there. */
const void *partial_tensor(const PartialResult *entry, int index, const gp_type *type);
void partials_next_era(PartialResults *partials); /* at a new stage: drops what depends on variables */

#endif
