/* Reads a list of stages. */
#ifndef RECIPE_READ_STAGES_H
#define RECIPE_READ_STAGES_H

#include "recipe/reader.h"

Stages read_stages(Reader *reader, const Doc *list, const char *prefix);

#endif
