#include "cli/job_script.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-.+" DIGITS

enum { MOST_ARRAY_TASKS = 1000 }; /* Slurm's MaxArraySize allows indices up to 1000 by default */

static bool is_made_of(const char *text, const char *characters) {
    return text[0] && !text[strspn(text, characters)];
}

/* Slurm's forms are M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. Returns -1 for any other. */
static long limit_seconds(const char *text) {
    long fields[4];
    long total = 0;
    int count = 0;
    const bool has_days = text[strspn(text, DIGITS)] == '-';
    for (const char *at = text;; at++) {
        const size_t digits = strspn(at, DIGITS);
        if (digits == 0 || digits > 6 || count == 3 + has_days)
            return -1;
        fields[count++] = strtol(at, NULL, 10);
        at += digits;
        if (!*at)
            break;
        if (*at != (has_days && count == 1 ? '-' : ':'))
            return -1;
    }
    const long units[] = {86400, 3600, 60, 1};
    const long *unit = units + (has_days ? 0 : count == 3 ? 1 : 2);
    for (int i = 0; i < count; i++)
        total += fields[i] * unit[i];
    return total;
}

/* Slurm reads its directives as they are, so only plain words may go there. */
bool job_options_are_sound(const Arguments *arguments) {
    for (FlagKind option = PARTITION; option <= TASKS; option++) {
        const char *value = arguments->values[option];
        const bool sound = !value           ? true
                           : option < TIME  ? is_made_of(value, NAME_CHARACTERS ",@")
                           : option == TIME ? limit_seconds(value) >= 0
                                            : is_made_of(value, DIGITS) && strlen(value) < 7 &&
                                                  (strtol(value, NULL, 10) > 0 || option == GPUS);
        if (!sound) {
            fprintf(stderr, "gradpipe: error: %s takes %s, not '%s'\n", OPTIONS[option].name,
                    option < TIME    ? "a plain name"
                    : option == TIME ? "minutes, HH:MM:SS or DAYS-HH:MM:SS"
                                     : "a positive whole number",
                    value);
            return false;
        }
    }
    return true;
}

static void write_word(FILE *to, const char *word) {
    if (is_made_of(word, NAME_CHARACTERS "/=,:@")) {
        fputs(word, to);
        return;
    }
    fputc('\'', to);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", to) : fputc(*word, to);
    fputc('\'', to);
}

static void write_option(FILE *to, FlagKind option, const char *value) {
    fprintf(to, " \\\n    %s", OPTIONS[option].name);
    if (OPTIONS[option].value) {
        fputc(' ', to);
        write_word(to, value);
    }
}

static long count_of(const Arguments *arguments, FlagKind option, long otherwise) {
    return arguments->values[option] ? strtol(arguments->values[option], NULL, 10) : otherwise;
}

static long tasks_per_node(const Arguments *arguments) {
    return count_of(arguments, TASKS, count_of(arguments, GPUS, 0) ? count_of(arguments, GPUS, 0) : 1);
}

/* A tenth of the limit, as a checkpoint may be large and the signal may come late. */
static long warning_seconds(const char *limit) {
    const long tenth = limit && limit_seconds(limit) > 0 ? limit_seconds(limit) / 10 : 120;
    return tenth < 30 ? 30 : tenth > 300 ? 300 : tenth;
}

static void write_directives(const JobScript *script, FILE *to) {
    const Arguments *arguments = script->arguments;
    const char *const *values = arguments->values;
    const char *slash = strrchr(arguments->job.subject, '/');
    const char *name = slash ? slash + 1 : arguments->job.subject;
    fprintf(to, "#SBATCH --job-name=gradpipe-%.*s\n", (int)strspn(name, NAME_CHARACTERS), name);
    for (FlagKind option = PARTITION; option <= TIME; option++)
        if (values[option])
            fprintf(to, "#SBATCH %s=%s\n", OPTIONS[option].name, values[option]);
    fprintf(to, "#SBATCH --nodes=%ld\n#SBATCH --ntasks-per-node=%ld\n", count_of(arguments, NODES, 1),
            tasks_per_node(arguments));
    if (count_of(arguments, GPUS, 0))
        fprintf(to, "#SBATCH --gres=gpu:%ld\n", count_of(arguments, GPUS, 0));
    if (values[THREADS])
        fprintf(to, "#SBATCH --cpus-per-task=%ld\n", count_of(arguments, THREADS, 1));
    if (values[OVER])
        fprintf(to, "#SBATCH --array=0-%ld\n",
                (script->points < MOST_ARRAY_TASKS ? script->points : MOST_ARRAY_TASKS) - 1);
    fprintf(to, "#SBATCH --signal=USR1@%ld\n#SBATCH --requeue\n#SBATCH --open-mode=append\n",
            warning_seconds(values[TIME]));
}

/* `point` is the shell's variable that holds the number of a sweep's point. */
static void write_command(const JobScript *script, const char *point, FILE *to) {
    const Arguments *arguments = script->arguments;
    const char *const *values = arguments->values;
    fputs("srun ", to);
    if (count_of(arguments, NODES, 1) * tasks_per_node(arguments) > 1)
        fputs("--mpi=\"${SLURM_MPI_TYPE:-pmix}\" ", to);
    if (values[THREADS])
        fprintf(to, "--cpus-per-task=%ld ", count_of(arguments, THREADS, 1));
    write_word(to, script->program);
    fputs(values[OVER] ? " sweep " : " run ", to);
    write_word(to, arguments->job.subject);
    fputs(" --resume", to);
    if (values[OVER])
        fprintf(to, " --point \"$%s\"", point);
    for (FlagKind option = OUTPUT; option <= OVER; option++) {
        const char *const *all = repeated_values(arguments, option);
        for (; all && *all; all++)
            write_option(to, option, *all);
        if (!all && values[option] && option != RESUME)
            write_option(to, option, values[option]);
    }
    if (!values[DEVICE] && count_of(arguments, GPUS, 0))
        write_option(to, DEVICE, "cuda");
}

/* Each task takes every thousandth point. After a requeue, those that it has finished are passed over. */
static void write_loop(const JobScript *script, FILE *to) {
    fprintf(to, "status=0\nfor ((point = SLURM_ARRAY_TASK_ID; point < %ld; point += %d)); do\n", script->points,
            MOST_ARRAY_TASKS);
    write_command(script, "point", to);
    fputs(" || status=$?\nif ((status == 75)) || $cancelled; then break; fi\ndone\n", to);
}

void job_script_write(const JobScript *script, FILE *to) {
    fputs(JOB_SCRIPT_HEAD " Shortly before the time limit, Slurm signals the run, which\n"
                          "# then writes a checkpoint and ends with 75. The job goes back in the queue, and resumes.\n",
          to);
    write_directives(script, to);
    fputs("\ncancelled=false\ntrap 'cancelled=true' TERM\ncd ", to);
    write_word(to, script->working_directory);
    fputs(" || exit 2\n\n", to);
    if (script->points > MOST_ARRAY_TASKS) {
        write_loop(script, to);
    } else {
        write_command(script, "SLURM_ARRAY_TASK_ID", to);
        fputs("\nstatus=$?\n", to);
    }
    fputs("\nif ((status == 75)) && ! $cancelled; then\n"
          "    scontrol requeue \"${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}\"\n"
          "fi\nexit \"$status\"\n",
          to);
}
