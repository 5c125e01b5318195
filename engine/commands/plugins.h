/* The catalog that a job uses: its caller's, the engine's own formats, and what its plugins add. */
#ifndef COMMANDS_PLUGINS_H
#define COMMANDS_PLUGINS_H

#include "core/context.h"
#include "lower/model.h"

/* `paths` ends with NULL, and may be NULL. NULL after reporting an error. */
const gp_catalog *plugins_load(Context *context, const Model *model, const char *const *paths, const gp_catalog *given);

#endif
