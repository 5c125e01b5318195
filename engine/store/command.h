/* What a job was asked to do. Results record it, and it decides what may be replaced or resumed. */
#ifndef STORE_COMMAND_H
#define STORE_COMMAND_H

#include "core/context.h"
#include "io/hdf5_file.h"
#include "lower/model.h"

typedef struct {
    void *context;
    void (*finished)(void *context, const gp_finished_run *run); /* may be NULL */
} RunReceiver;

typedef struct {
    Context *context;
    Model *model;
    const gp_job *job;
    bool resumes;
    bool guesses;              /* it repeats a stored run that guessed where data were ambiguous */
    double checkpoint_seconds; /* negative for the default */
    RunReceiver receiver;

    /* Of the run that a rerun repeats; otherwise NULL. */
    const struct Provenance *original;
    const Hdf5File *original_result;
} Command;

#endif
