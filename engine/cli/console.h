/* Prints what the engine says: results to stdout, and messages and progress to stderr. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "gradpipe.h"

typedef struct {
    bool quiet, terminal, bar_shown;
    double last_line; /* seconds into the stage */
} Console;

gp_listener console_listener(Console *console, bool quiet);

#endif
