/* Prints what the engine says to stdout, as one JSON object a line. docs/command-line.md lists the events. */
#ifndef CLI_EVENTS_H
#define CLI_EVENTS_H

#include "gradpipe.h"

gp_listener events_listener(bool quiet);
void events_end(gp_status status);

#endif
