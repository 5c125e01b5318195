/* A pass on the dry device, which finds mistakes and counts memory but launches nothing. It is all that `check` and
 * `graph` do. */
#ifndef COMMANDS_DRY_PASS_H
#define COMMANDS_DRY_PASS_H

#include "commands/driver.h"

void dry_passes(Driver *d, gp_backend backend); /* one for each point */

#endif
