/* The keys of each part of a recipe. The reader checks against these tables, and the schema is made from them. */
#ifndef RECIPE_KEYS_H
#define RECIPE_KEYS_H

#include <stdbool.h>

typedef struct {
    const char *name;
    const char *holds; /* a definition in the schema */
    const char *help;
} Key;

/* Each ends with {0}. Inputs and outputs also take the keys of their file's format. */
extern const Key RECIPE_KEYS[], PARAM_KEYS[], INPUT_KEYS[], VARIABLE_KEYS[], BLOCK_KEYS[], ARGUMENT_KEYS[],
    OUTPUT_KEYS[], OPTIMISE_KEYS[], ITERATE_KEYS[], ASSIGN_KEYS[], REPEAT_KEYS[], SPLIT_KEYS[];

bool keys_include(const Key *keys, const char *name);

#endif
