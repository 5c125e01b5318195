/* A JSON Schema (draft 7) of recipes, for editors. engine/recipe/schema.json has the fixed parts, and the rest is made
 * from the reader's keys and the ops' descriptors. */
#ifndef COMMANDS_SCHEMA_H
#define COMMANDS_SCHEMA_H

#include "lower/model.h"

#include <jansson.h>

void describe_schema(Model *model);
void print_json(Model *model, json_t *json); /* and releases it */

#endif
