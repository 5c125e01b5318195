#include "cli/arguments.h"

#include <getopt.h>
#include <string.h>

const Subcommand COMMANDS[] = {
    {"run", "RECIPE", "run a recipe: a file, or a shipped one by name", GP_RUN},
    {"sweep", "RECIPE --over ...", "run each combination of values, and make a table of the results", GP_SWEEP},
    {"submit", "RECIPE", "write a Slurm job script for a run or a sweep, and submit it", GP_LIST_POINTS},
    {"rerun", "DIR -o DIR2", "repeat a run from its result, and compare the outputs", GP_RERUN},
    {"check", "RECIPE", "report its mistakes, shapes and memory, without running it", GP_CHECK},
    {"gradcheck", "RECIPE", "compare its gradients with finite differences, in float64", GP_GRADCHECK},
    {"graph", "RECIPE", "print its forward and backward schedule", GP_GRAPH_AS_TEXT},
    {"ops", "[NAME]", "list the ops and file formats, or describe one", GP_DESCRIBE_OPS},
    {"recipes", "[NAME]", "list the shipped recipes, or the params of one; -o FILE writes a copy of it",
     GP_DESCRIBE_RECIPES},
    {"schema", "", "print a JSON Schema of recipes, for editors", GP_DESCRIBE_SCHEMA},
    {"inspect", "FILE", "show what a data file holds, and how a recipe would name it", GP_DESCRIBE_FILE},
    {"info", "", "say what this build and machine support", GP_DESCRIBE_BUILD},
    {NULL}};

const Option OPTIONS[OPTION_COUNT] = {
    [OUTPUT] = {"-o", "DIR", "where the results go; runs/<recipe name> by default"},
    [SET] = {"--set", "NAME=VALUE", "give a param a value; may be repeated"},
    [PARAMS] = {"--params", "FILE", "take params from a YAML mapping; --set overrides it"},
    [PLUGIN] = {"--plugin", "FILE", "load more ops and formats; may be repeated"},
    [DEVICE] = {"--device", "auto|cpu|cuda[:N]", "auto uses a GPU if there is one"},
    [THREADS] = {"--threads", "N", "CPU threads; all cores by default"},
    [PRECISION] = {"--precision", "float32|float64", "float32 by default"},
    [SEED] = {"--seed", "N", "overrides the recipe's seed"},
    [UNORDERED] = {"--unordered", NULL, "allow faster sums whose last bits differ from run to run"},
    [RESUME] = {"--resume", NULL, "carry on from the directory's checkpoint, if it has one"},
    [FORCE] = {"--force", NULL, "replace the run that the directory holds"},
    [CHECKPOINT_EVERY] = {"--checkpoint-every", "SECONDS", "300 by default, or more if they are slow to write"},
    [PROFILE] = {"--profile", NULL, "time each kernel against the device's bandwidth"},
    [QUIET] = {"--quiet", NULL, "print only results, warnings and errors"},
    [JSON] = {"--json", NULL, "print everything to stdout, as one JSON event a line"},
    [INDEPENDENT] = {"--independent", NULL, "under mpirun or srun, run alone instead of joining the other tasks"},
    [OVER] = {"--over", "NAME=A,B,C", "a param's values; may be repeated", "sweep, submit, check"},
    [POINT] = {"--point", "N", "run only this combination, counted from 0", "sweep"},
    [DOT] = {"--dot", NULL, "print Graphviz instead of text", "graph"},
    [PARTITION] = {"--partition", "NAME", "Slurm's partition", "submit"},
    [ACCOUNT] = {"--account", "NAME", "the account to charge", "submit"},
    [TIME] = {"--time", "[DAYS-]HH:MM:SS", "the limit of each turn; the job requeues until it is done", "submit"},
    [NODES] = {"--nodes", "N", "1 by default", "submit"},
    [GPUS] = {"--gpus", "N", "on each node, with a rank for each", "submit"},
    [TASKS] = {"--tasks", "N", "ranks on each node, if not one for each GPU", "submit"},
    [DRY_RUN] = {"--dry-run", NULL, "print the script, and neither write nor submit it", "submit"}};

void print_usage(FILE *to) {
    enum { WIDTH = 28 };
    fputs("usage: gradpipe COMMAND [OPTIONS]\n\ncommands:\n", to);
    for (const Subcommand *command = COMMANDS; command->name; command++)
        fprintf(to, "  %s %-*s %s\n", command->name, WIDTH - (int)strlen(command->name), command->operand,
                command->help);
    fputs("\noptions:\n", to);
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++)
        fprintf(to, "  %s %-*s %s%s%s\n", option->name, WIDTH - (int)strlen(option->name),
                option->value ? option->value : "", option->commands ? option->commands : "",
                option->commands ? ": " : "", option->help);
    fputs("\nexit status: 0 done; 1 failed while running; 2 a mistake in the command, recipe, script or data;\n"
          "             75 stopped at a checkpoint\n",
          to);
}

static bool refuse(const char *what, const char *word) {
    fprintf(stderr, "gradpipe: error: %s '%s'; see gradpipe --help\n", what, word);
    return false;
}

static bool takes(const Subcommand *command, const Option *option) {
    const char *found = option->commands ? strstr(option->commands, command->name) : NULL;
    if (!option->commands || found)
        return true;
    fprintf(stderr, "gradpipe: error: only %s takes '%s'; see gradpipe --help\n", option->commands, option->name);
    return false;
}

const char *const *repeated_values(const Arguments *arguments, FlagKind option) {
    const gp_job *job = &arguments->job;
    return option == SET ? job->assignments : option == OVER ? job->sweeps : option == PLUGIN ? job->plugins : NULL;
}

static void append(const char *const *list, const char *value) {
    while (*list)
        list++;
    *(const char **)list = value;
}

static bool take_option(Arguments *arguments, const Subcommand *command, FlagKind option, const char *value) {
    arguments->values[option] = value;
    if (repeated_values(arguments, option))
        append(repeated_values(arguments, option), value);
    return takes(command, &OPTIONS[option]);
}

static bool take_operand(Arguments *arguments, const Subcommand *command, const char *word) {
    if (arguments->job.subject || !command->operand[0])
        return refuse(strchr(word, '=') ? "--set must come before" : "there is no place for the argument", word);
    arguments->job.subject = word;
    return true;
}

/* `words` starts with the command's name. */
static bool read_words(Arguments *arguments, const Subcommand *command, int count, char **words) {
    enum { OPERAND = 1, FIRST_LONG = 256 }; /* what getopt_long returns */
    struct option known[OPTION_COUNT] = {0};
    for (int i = OUTPUT + 1; i < OPTION_COUNT; i++)
        known[i - 1] = (struct option){OPTIONS[i].name + strlen("--"), OPTIONS[i].value != NULL, NULL, FIRST_LONG + i};
    bool ok = true;
    for (int found, at = optind; ok && (found = getopt_long(count, words, "-:o:", known, NULL)) != -1; at = optind) {
        if (found == OPERAND)
            ok = take_operand(arguments, command, optarg);
        else if (found == 'o')
            ok = take_option(arguments, command, OUTPUT, optarg + (strncmp(words[at], "-o=", 3) == 0));
        else if (found >= FIRST_LONG)
            ok = take_option(arguments, command, (FlagKind)(found - FIRST_LONG), optarg ? optarg : words[at]);
        else
            ok = refuse(found == ':' ? "a value must follow" : "there is no option", words[at]);
    }
    for (; ok && optind < count; optind++) /* after "--" */
        ok = take_operand(arguments, command, words[optind]);
    return ok;
}

static void fill_job(Arguments *arguments, const Subcommand *command) {
    const char *const *values = arguments->values;
    gp_job *job = &arguments->job;
    arguments->submits = command->command == GP_LIST_POINTS;
    job->command = values[DOT] ? GP_GRAPH_AS_DOT : command->command;
    job->directory = values[OUTPUT];
    job->params_file = values[PARAMS];
    job->device = values[DEVICE];
    job->threads = values[THREADS];
    job->precision = values[PRECISION];
    job->seed = values[SEED];
    job->checkpoint_every = values[CHECKPOINT_EVERY];
    job->point = values[POINT];
    job->force = values[FORCE];
    job->resume = values[RESUME];
    job->profile = values[PROFILE];
    job->unordered = values[UNORDERED];
    job->joins_ranks = !values[INDEPENDENT];
}

bool read_arguments(Arguments *arguments, int argc, char **argv, const char **room) {
    const Subcommand *command = COMMANDS;
    while (command->name && strcmp(command->name, argv[1]) != 0)
        command++;
    if (!command->name)
        return refuse("there is no command", argv[1]);
    *arguments = (Arguments){{.assignments = room, .sweeps = room + argc, .plugins = room + argc + argc}};
    if (!read_words(arguments, command, argc - 1, argv + 1))
        return false;
    fill_job(arguments, command);
    return true;
}
