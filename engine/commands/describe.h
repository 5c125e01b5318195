/* Help, made from the descriptors: ops, blocks, file formats, shipped recipes, and the build. */
#ifndef COMMANDS_DESCRIBE_H
#define COMMANDS_DESCRIBE_H

#include "lower/model.h"

/* A `subject` of NULL lists them all. */
void describe_ops(Model *model, const char *subject);
void describe_recipes(Model *model, const char *subject, const char *copy_to); /* `copy_to` may be NULL */
void describe_build(Model *model);
const char *parameter_kind_text(Arena *arena, const gp_parameter *p); /* "tensor", or its choices as "a | b" */

#endif
