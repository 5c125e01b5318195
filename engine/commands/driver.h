/* The commands that take a recipe. Each makes a dry pass for every point first, and then `run` makes the real ones. */
#ifndef COMMANDS_DRIVER_H
#define COMMANDS_DRIVER_H

#include "comm/rank_group.h"
#include "commands/setup.h"
#include "store/run_directory.h"

typedef struct {
    Command *command;
    Model *model;
    Arena *arena;
    Diagnostics *diagnostics;
    RankGroup *rank_group;
    const gp_job *job;

    SweepPoints points;
    int first, end; /* the points that this job runs */
    const char *directory;

    /* What the dry passes leave for the real ones. */
    bool **used;            /* by point and definition: the variables that are needed */
    int shared_values;      /* how many of the graph's values the first point made; later points keep them */
    int64_t peak_bytes;     /* on the device, the greatest of any point */
    gp_status refusal;      /* of the runs whose check failed, while others passed */
    Text *warnings, *notes; /* by point */
    Text printed;           /* what `check` and `graph` print */
} Driver;

const char *command_directory(const Command *command); /* as given, or runs/NAME */
void driver_run(Command *command, DeviceChoice choice);

/* For the passes. */
bool driver_writes_results(const Driver *d);
bool driver_survives_failures(const Driver *d); /* whether the other points go on after one has failed */
RunDirectory *driver_begin_pass(const Driver *d, Arena *arena, Session *session, const SweepPoint *point,
                                const Ranks *ranks);

#endif
