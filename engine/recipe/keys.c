#include "recipe/keys.h"

#include "core/text.h"

const Key RECIPE_KEYS[] = {
    {"gradpipe", "version", "The version of the format: 1."},
    {"description", "scalar", "Shown by `gradpipe recipes`, and in the report."},
    {"seed", "scalar", "The root of every random stream; 0 by default."},
    {"memory_advice", "scalar", "What to change, for the error if a run would not fit in memory."},
    {"include", "includes", "Recipes to build on: shipped ones by name, or paths."},
    {"params", "params", "Values that --set can change."},
    {"inputs", "inputs", "Data from files."},
    {"variables", "variables", "Tensors that the stages change."},
    {"blocks", "blocks", "Functions of your own, called like ops."},
    {"graph", "graph", "Named expressions, in any order."},
    {"stages", "stages", "What to do, in order."},
    {"outputs", "outputs", "What to keep."},
    {0}};

const Key PARAM_KEYS[] = {{"default", "expression", "Leave it out to make the param required; null makes it optional."},
                          {"type", "type", "Taken from the default unless it is given."},
                          {"help", "scalar", "Shown by `gradpipe recipes NAME`."},
                          {"choices", "expression", "The values allowed."},
                          {"min", "scalar", "The least value allowed."},
                          {"max", "scalar", "The greatest value allowed."},
                          {"env", "scalar", "An environment variable that replaces the default."},
                          {"each", "scalar", "If true, several values give a run for each."},
                          {0}};

const Key INPUT_KEYS[] = {{"file", "scalar", "Its format is told from its content. ${name} inserts a param."},
                          {"dataset", "scalar", "A dataset or group of an HDF5 file."},
                          {"dtype", "dtype", "Floats take the run's precision otherwise."},
                          {"gaps", "expression", "If true, the numbers of a folder's or a pattern's files may skip."},
                          {0}};

const Key VARIABLE_KEYS[] = {{"init", "expression", "The first value."},
                             {"shape", "expression", "`init` is broadcast to it."},
                             {"dtype", "dtype", "Floats take the run's precision otherwise."},
                             {"min", "expression", "A constant bound, applied after each step."},
                             {"max", "expression", "A constant bound, applied after each step."},
                             {0}};

const Key BLOCK_KEYS[] = {{"help", "scalar", "What it computes."},
                          {"example", "scalar", "A call of it."},
                          {"args", "arguments", "A list of names, or a mapping from each to {default, help}."},
                          {"graph", "graph", "Its own named expressions."},
                          {"result", "node", "What it gives."},
                          {0}};

const Key ARGUMENT_KEYS[] = {{"default", "expression", "Its value if a call leaves it out."},
                             {"help", "scalar", "What it is."},
                             {"differentiable", "scalar", "false if it has no gradient; only help uses this."},
                             {0}};

const Key OUTPUT_KEYS[] = {
    {"value", "expression", "What to store."},
    {"when", "expression", "A constant condition."},
    {"file", "scalar", "Also write it to this file. A # makes one for each leading index."},
    {"format", "format", "If the extension does not say."},
    {"like", "expression", "An input that supplies what the writer needs and is not given."},
    {"compressed", "expression", "If true, HDF5 stores it with shuffle and gzip."},
    {"show", "show", "How the report shows it; by its shape unless this is given."},
    {"headings", "expression", "The names of a table's columns, or of images, in the report."},
    {"captions", "expression", "The names of a table's rows: texts, or a row of character codes for each."},
    {0}};

/* clang-format off */
#define STAGE_KEYS \
    {"name", "scalar", "Its history is stored under this."}, \
    {"when", "expression", "A constant condition."}

#define HISTORY_KEYS \
    {"log", "logs", "Numbers to record in the history."}, \
    {"log_every", "expression", "Steps, or rounds of a repeat, between the rows of the history."}

#define LOOP_KEYS \
    {"steps", "expression", "How many."}, \
    {"epochs", "expression", "How many times each of the items is seen."}, \
    {"items", "expression", "A constant vector of integers, of which `item` holds a batch."}, \
    {"batch", "expression", "The items of one step."}, \
    {"shuffle", "expression", "If true, each epoch has another order."}, \
    {"until", "expression", "A condition that ends the stage early."}, \
    {"preview", "expression", "An image or a volume, drawn to preview.png while the stage runs."}, \
    {"preview_seconds", "expression", "Between previews; 2 by default."}
/* clang-format on */

const Key OPTIMISE_KEYS[] = {
    STAGE_KEYS,
    {"minimize", "expression", "The loss: one real number. A script that needs none takes `variables` instead."},
    {"optimizer", "optimizer", "A shipped optimiser, or the path of a Lua script."},
    {"options", "bindings", "The optimiser's. They may depend on `step` and `steps`."},
    {"variables", "trained", "A list, or a mapping to each one's options. By default, all that the loss depends on."},
    {"shards", "expression", "Parts of a batch, for ranks to share."},
    {"assign", "bindings", "{variable: expression}, applied after each update."},
    {"may_rise", "expression", "If true, a loss that ends far above its start is not taken for divergence."},
    LOOP_KEYS,
    HISTORY_KEYS,
    {0}};

const Key ITERATE_KEYS[] = {STAGE_KEYS,
                            {"assign", "bindings", "{variable: expression}, at each step; all are computed first."},
                            LOOP_KEYS,
                            HISTORY_KEYS,
                            {0}};

const Key ASSIGN_KEYS[] = {STAGE_KEYS, {"assign", "bindings", "{variable: expression}; all are computed first."}, {0}};

const Key REPEAT_KEYS[] = {STAGE_KEYS,
                           {"repeat", "expression", "How many times."},
                           {"stages", "stages", "What to repeat."},
                           {"counter", "scalar", "A name for the number of the round, from 0."},
                           {"until", "expression", "A condition that ends it early. It is checked after each round."},
                           HISTORY_KEYS,
                           {0}};

const Key SPLIT_KEYS[] = {
    STAGE_KEYS,
    {"split", "scalar", "A node that is a vector of integers. In the stages, it holds one part of itself."},
    {"batch", "expression", "The length of a part. If null, the stages run once, and `keep` is not used."},
    {"stages", "stages", "What to do for each part."},
    {"keep", "bindings", "{variable: expression}; afterwards the variable is all the parts' values, joined."},
    {0}};

bool keys_include(const Key *keys, const char *name) {
    while (keys->name && !text_equal(keys->name, name))
        keys++;
    return keys->name;
}
