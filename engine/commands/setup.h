/* From a job's settings to its model and its device. */
#ifndef COMMANDS_SETUP_H
#define COMMANDS_SETUP_H

#include "device/device.h"
#include "store/command.h"

typedef struct {
    gp_backend backend;
    int ordinal;   /* negative to go by the local rank */
    bool required; /* the user named it, so no other will do */
} DeviceChoice;

/* These return false or NULL after reporting an error. */
bool setup_model(Command *command, const gp_catalog *catalog); /* all of it but its recipe */
bool setup_recipe(Command *command);                           /* with its arrays and its seed */
DeviceChoice setup_choose_device(Command *command);
Device *setup_open_device(const Command *command, DeviceChoice choice, int local_rank);

#endif
