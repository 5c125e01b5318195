/* gradpipe inspect: what a file holds, under the names that a recipe would use. It is read through a recipe of one
 * input, so it shows just what a run would get. */
#ifndef COMMANDS_INSPECT_H
#define COMMANDS_INSPECT_H

#include "lower/model.h"

void describe_file(Model *model, const char *subject);

#endif
