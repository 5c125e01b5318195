/* The ops, blocks and forms as JSON, from which other languages make their bindings. docs/embedding.md has the keys. */
#ifndef COMMANDS_FUNCTIONS_H
#define COMMANDS_FUNCTIONS_H

#include "store/command.h"

void describe_functions(Command *command);

#endif
