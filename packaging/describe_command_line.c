/* Prints the man page, or the bash completion, from the command line's own tables: describe_command_line man|bash. */
#include "cli/arguments.h"

#include <string.h>

static void put_roff(const char *before, const char *text) {
    fputs(before, stdout);
    for (; text && *text; text++)
        printf(*text == '-' ? "\\%c" : "%c", *text);
}

static void print_man_page(void) {
    puts(".TH GRADPIPE 1 \"\" \"gradpipe " GRADPIPE_VERSION "\"\n"
         ".SH NAME\ngradpipe \\- run a scientific reconstruction from a YAML recipe\n"
         ".SH SYNOPSIS\n.B gradpipe\n.I COMMAND\n.RI [ OPTIONS ]\n"
         ".SH DESCRIPTION\nA recipe states a forward model as a graph of ops. gradpipe derives its gradients, runs an "
         "optimiser on a GPU or a CPU, and writes result.h5 and report.html to the run's directory.\n"
         ".SH COMMANDS");
    for (const Subcommand *command = COMMANDS; command->name; command++) {
        put_roff(".TP\n\\fB", command->name);
        put_roff("\\fR ", command->operand);
        put_roff("\n", command->help);
        puts("");
    }
    puts(".SH OPTIONS");
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++) {
        put_roff(".TP\n\\fB", option->name);
        put_roff("\\fR ", option->value);
        put_roff("\n", option->commands);
        put_roff(option->commands ? ": " : "", option->help);
        puts("");
    }
    puts(".SH EXIT STATUS\n.TP\n0\ndone\n.TP\n1\nfailed while running\n"
         ".TP\n2\na mistake in the command, the recipe, a script or the data\n.TP\n75\nstopped at a checkpoint\n"
         ".SH EXAMPLE\ngradpipe run tomo_tv \\-\\-set scan=scan.h5 \\-o runs/first\n"
         ".SH SEE ALSO\nThe manual is in share/doc/gradpipe, and the examples in share/gradpipe, of the same prefix.");
}

static void print_completion(void) {
    printf("# Completion of gradpipe, for bash, and for zsh after bashcompinit.\n_gradpipe_commands='");
    for (const Subcommand *command = COMMANDS; command->name; command++)
        printf("%s ", command->name);
    puts("'\n\n_gradpipe_options() {\n    case $1 in");
    for (const Subcommand *command = COMMANDS; command->name; command++) {
        printf("    %s) echo --help", command->name);
        for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++)
            if (!option->commands || strstr(option->commands, command->name))
                printf(" %s", option->name);
        puts(" ;;");
    }
    puts("    esac\n}\n");
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "man") == 0)
        print_man_page();
    else
        print_completion();
    return fflush(stdout) != 0;
}
