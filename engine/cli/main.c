/* The command line: its commands and options, as tables that give both the parsing and the help. */
#include "catalog.h"
#include "cli/console.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *operand, *help;
    gp_command command;
} Command;

static const Command COMMANDS[] = {
    {"run", "RECIPE", "run a recipe: a file, or a shipped one by name", GP_RUN},
    {"rerun", "DIR -o DIR2", "repeat a run from its result, and compare the outputs", GP_RERUN},
    {"check", "RECIPE", "report its mistakes, shapes and memory, without running it", GP_CHECK},
    {"gradcheck", "RECIPE", "compare its gradients with finite differences, in float64", GP_GRADCHECK},
    {"graph", "RECIPE", "print its forward and backward schedule", GP_GRAPH_AS_TEXT},
    {"ops", "[NAME]", "list the ops and file formats, or describe one", GP_DESCRIBE_OPS},
    {"recipes", "[NAME]", "list the shipped recipes, or the params of one", GP_DESCRIBE_RECIPES},
    {"info", "", "say what this build and machine support", GP_DESCRIBE_BUILD},
    {NULL}};

enum { OUTPUT, SET, PARAMS, DEVICE, THREADS, PRECISION, SEED, UNORDERED, FORCE, PROFILE, QUIET, DOT, OPTION_COUNT };

static const struct {
    const char *name, *value, *help;
} OPTIONS[OPTION_COUNT] = {
    [OUTPUT] = {"-o", "DIR", "where the results go; runs/<recipe name> by default"},
    [SET] = {"--set", "NAME=VALUE", "give a param a value; may be repeated"},
    [PARAMS] = {"--params", "FILE", "take params from a YAML mapping; --set overrides it"},
    [DEVICE] = {"--device", "auto|cpu|cuda[:N]", "auto uses a GPU if there is one"},
    [THREADS] = {"--threads", "N", "CPU threads; all cores by default"},
    [PRECISION] = {"--precision", "float32|float64", "float32 by default"},
    [SEED] = {"--seed", "N", "overrides the recipe's seed"},
    [UNORDERED] = {"--unordered", NULL, "allow faster sums whose last bits differ from run to run"},
    [FORCE] = {"--force", NULL, "replace the run that the directory holds"},
    [PROFILE] = {"--profile", NULL, "time each kernel against the device's bandwidth"},
    [QUIET] = {"--quiet", NULL, "print only results, warnings and errors"},
    [DOT] = {"--dot", NULL, "for graph: print Graphviz instead of text"}};

static void print_usage(FILE *to) {
    fputs("usage: gradpipe COMMAND [OPTIONS]\n\ncommands:\n", to);
    for (const Command *command = COMMANDS; command->name; command++)
        fprintf(to, "  %s %-*s %s\n", command->name, 28 - (int)strlen(command->name), command->operand, command->help);
    fputs("\noptions:\n", to);
    for (int i = 0; i < OPTION_COUNT; i++)
        fprintf(to, "  %s %-*s %s\n", OPTIONS[i].name, 28 - (int)strlen(OPTIONS[i].name),
                OPTIONS[i].value ? OPTIONS[i].value : "", OPTIONS[i].help);
    fputs("\nexit status: 0 done; 1 failed while running; 2 a mistake in the command, recipe, script or data\n", to);
}

static bool refuse(const char *what, const char *word) {
    fprintf(stderr, "gradpipe: error: %s '%s'; see gradpipe --help\n", what, word);
    return false;
}

typedef struct {
    gp_job job;
    const char *values[OPTION_COUNT];
    const char **assignments;
} Arguments;

/* Takes the option at argv[*next], and its value, which follows it or an '='. */
static bool read_option(Arguments *arguments, char **argv, int *next) {
    const char *word = argv[*next];
    size_t length = strcspn(word, "=");
    int option = 0;
    while (option < OPTION_COUNT &&
           (strlen(OPTIONS[option].name) != length || strncmp(word, OPTIONS[option].name, length) != 0))
        option++;
    if (option == OPTION_COUNT || (word[length] && !OPTIONS[option].value))
        return refuse("there is no option", word);
    const char *value = !OPTIONS[option].value ? word : word[length] ? word + length + 1 : argv[++*next];
    if (!value)
        return refuse("a value must follow", word);
    arguments->values[option] = value;
    if (option == SET)
        *arguments->assignments++ = value;
    return true;
}

static bool read_arguments(Arguments *arguments, int argc, char **argv) {
    const Command *command = COMMANDS;
    while (command->name && strcmp(command->name, argv[1]) != 0)
        command++;
    if (!command->name)
        return refuse("there is no command", argv[1]);
    gp_job *job = &arguments->job;
    for (int next = 2; next < argc; next++) {
        if (argv[next][0] == '-') {
            if (!read_option(arguments, argv, &next))
                return false;
        } else if (job->subject || !command->operand[0]) {
            return refuse(strchr(argv[next], '=') ? "--set must come before" : "there is no place for the argument",
                          argv[next]);
        } else {
            job->subject = argv[next];
        }
    }
    const char *const *values = arguments->values;
    if (values[DOT] && command->command != GP_GRAPH_AS_TEXT)
        return refuse("only graph takes", values[DOT]);
    job->command = values[DOT] ? GP_GRAPH_AS_DOT : command->command;
    job->directory = values[OUTPUT], job->params_file = values[PARAMS], job->device = values[DEVICE];
    job->threads = values[THREADS], job->precision = values[PRECISION], job->seed = values[SEED];
    job->force = values[FORCE], job->profile = values[PROFILE], job->unordered = values[UNORDERED];
    return true;
}

static bool asks_for(int argc, char **argv, const char *word) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], word) == 0)
            return true;
    return false;
}

int main(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], "help") == 0 || asks_for(argc, argv, "--help") || asks_for(argc, argv, "-h")) {
        print_usage(argc < 2 ? stderr : stdout);
        return argc < 2 ? GP_MISTAKE : GP_DONE;
    }
    if (asks_for(argc, argv, "--version")) {
        printf("gradpipe %s\n", gp_version());
        return GP_DONE;
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a file size limit is a write error, which is cleaned up after */
    const char **assignments = calloc((size_t)argc, sizeof *assignments);
    Arguments arguments = {.job.assignments = assignments, .assignments = assignments};
    gp_status status = assignments ? GP_MISTAKE : GP_FAILED;
    if (assignments && read_arguments(&arguments, argc, argv)) {
        Console console;
        gp_listener listener = console_listener(&console, arguments.values[QUIET]);
        status = gp_execute(&SHIPPED_CATALOG, &arguments.job, &listener);
    }
    free(assignments);
    return (int)status;
}
