/* The command line: its commands and options, as tables that give both the parsing and the help. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "gradpipe.h"

#include <stdio.h>

typedef enum {
    OUTPUT,
    SET,
    PARAMS,
    PLUGIN,
    DEVICE,
    THREADS,
    PRECISION,
    SEED,
    UNORDERED,
    RESUME,
    FORCE,
    CHECKPOINT_EVERY,
    PROFILE,
    QUIET,
    JSON,
    INDEPENDENT,
    OVER,
    POINT,
    DOT,
    PARTITION,
    ACCOUNT,
    TIME,
    NODES,
    GPUS,
    TASKS,
    DRY_RUN,
    OPTION_COUNT
} FlagKind;

typedef struct {
    const char *name, *value, *help; /* `value` is NULL for a flag */
    const char *commands;            /* the only ones that take it, or NULL */
} Option;

typedef struct {
    const char *name, *operand, *help;
    gp_command command;
} Subcommand;

extern const Subcommand COMMANDS[]; /* ends with {0} */
extern const Option OPTIONS[OPTION_COUNT];

typedef struct {
    gp_job job;
    bool submits;
    const char *values[OPTION_COUNT]; /* the last that was given */
} Arguments;

const char *const *repeated_values(const Arguments *arguments, FlagKind option); /* NULL unless it may be repeated */
void print_usage(FILE *to);
/* False after saying what is wrong. `room` is for 3 argc pointers, all NULL. */
bool read_arguments(Arguments *arguments, int argc, char **argv, const char **room);

#endif
