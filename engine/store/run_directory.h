/* Where one run keeps its checkpoints and results. Every pass has one, but only the real pass's rank 0 writes there. */
#ifndef STORE_RUN_DIRECTORY_H
#define STORE_RUN_DIRECTORY_H

#include "solve/solver.h"
#include "store/lock.h"
#include "store/manifest.h"
#include "store/provenance.h"

typedef struct {
    Arena *arena;
    const Command *command;
    Solver *solver;
    const char *path; /* NULL for a run in memory */

    /* The solver's, at hand. */
    Diagnostics *diagnostics;
    Model *model;
    Graph *graph;
    Session *session;
    const Ranks *ranks;
    const SweepPoint *point;
    int rank_count;        /* when the run began */
    int64_t planned_bytes; /* the device's peak, by the dry pass */

    struct Checkpoints *checkpoints; /* NULL in a dry pass, and in gradcheck */
    Lock *lock;                      /* NULL unless this rank writes there */
    Manifest *manifest;              /* likewise */
    bool has_preview;
} RunDirectory;

/* It gives the solver its hooks. Nothing is written until the directory is locked. */
RunDirectory *run_directory_create(const Command *command, Solver *solver, const char *path);
/* Of the run so far, with the files that only the part before a checkpoint used. */
Provenance run_directory_provenance(const RunDirectory *run_dir, Arena *arena);

#endif
