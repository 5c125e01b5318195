/* A picture that a stage redraws as it runs. The device picks out the samples, so only they reach the host. */
#ifndef STORE_PREVIEW_H
#define STORE_PREVIEW_H

#include "recipe/recipe.h"

#define PREVIEW_NAME "preview.png"

/* The solver's hooks. The context is a RunDirectory. */
void *preview_create(void *context, Arena *arena, const Stage *stage); /* once the variables are live */
bool preview_refresh(void *preview, bool finished);                    /* if it is due */

#endif
