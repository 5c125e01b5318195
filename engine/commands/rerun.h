/* Repeats a run from its result, and compares the outputs. */
#ifndef COMMANDS_RERUN_H
#define COMMANDS_RERUN_H

#include "store/command.h"

bool rerun_begin(Command *command); /* turns the job into the recorded one; false after reporting an error */
void rerun_compare(Command *command);

#endif
