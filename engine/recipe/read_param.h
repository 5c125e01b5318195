/* Reads the declaration of a param. */
#ifndef RECIPE_READ_PARAM_H
#define RECIPE_READ_PARAM_H

#include "recipe/reader.h"

ParamSpec read_param(Reader *reader, const Doc *doc, const ParamSpec *included);

#endif
