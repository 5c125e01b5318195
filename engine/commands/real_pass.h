/* Opens the device, shares the points among the ranks, and runs each. */
#ifndef COMMANDS_REAL_PASS_H
#define COMMANDS_REAL_PASS_H

#include "commands/driver.h"

void real_passes(Driver *d, DeviceChoice choice);

#endif
