/* The commands that take a recipe. Each makes a dry pass for every point first, and then `run` makes the real ones. */
#ifndef COMMANDS_DRIVER_H
#define COMMANDS_DRIVER_H

#include "store/command.h"

typedef struct {
    gp_backend backend;
    int ordinal;   /* negative to go by the local rank */
    bool required; /* the user named it, so no other will do */
} DeviceChoice;

const char *command_directory(const Command *command); /* as given, or runs/NAME */
void driver_run(Command *command, DeviceChoice choice);

#endif
