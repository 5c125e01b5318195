/* Finds the data of a rerun, which may start in another directory than the first run did. */
#ifndef INPUT_LOCATE_H
#define INPUT_LOCATE_H

#include "input/input_log.h"

/* Inside graph_try. The file is looked for where the first run began, and then from here. */
const char *input_locate(const InputLog *inputs, const char *path);

#endif
