#include "cli/console.h"
#include "cli/events.h"
#include "cli/submit.h"

#include <stdlib.h>
#include <string.h>

static volatile sig_atomic_t asked_to_stop;

static void note_signal(int number) {
    asked_to_stop = 1;
}

static bool is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A second Ctrl-C ends it at once. Launchers may repeat the others. Under nohup, a hang-up stays ignored. */
static void stop_on_signals(gp_job *job) {
    const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const int flags = SA_RESTART | (numbers[i] == SIGINT ? (int)SA_RESETHAND : 0);
        if (numbers[i] != SIGHUP || !is_ignored(SIGHUP))
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal, .sa_flags = flags}, NULL);
    }
    signal(SIGPIPE, SIG_IGN); /* a run outlives whatever was reading its messages */
    job->stop = &asked_to_stop;
}

static bool asks_for(int argc, char **argv, const char *word) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], word) == 0)
            return true;
    return false;
}

static gp_status obey(Arguments *arguments) {
    Console console;
    const bool quiet = arguments->values[QUIET];
    const bool as_events = arguments->values[JSON] && !arguments->submits; /* there it is meant for the job */
    const gp_listener listener = as_events ? events_listener(quiet) : console_listener(&console, quiet);
    gp_job *job = &arguments->job;
    if (arguments->submits)
        return submit(gp_shipped_catalog(), arguments, &listener);
    if (job->command == GP_RUN || job->command == GP_RERUN || job->command == GP_SWEEP)
        stop_on_signals(job);
    const gp_status status = gp_execute(gp_shipped_catalog(), job, &listener);
    if (as_events)
        events_end(status);
    return status;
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
    const char **room = calloc(3 * (size_t)argc, sizeof *room);
    Arguments arguments;
    const gp_status status = !room                                          ? GP_FAILED
                             : read_arguments(&arguments, argc, argv, room) ? obey(&arguments)
                                                                            : GP_MISTAKE;
    free(room);
    return (int)status;
}
