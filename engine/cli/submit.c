#include "cli/submit.h"

#include "cli/job_script.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char SCRIPT_NAME[] = "job.sh";

typedef struct {
    const gp_listener *console;
    long points;
    char directory[PATH_MAX];
} JobSurvey;

/* The first line is the run's directory, and each of the others a point. */
static void count_points(void *context, const char *text) {
    JobSurvey *survey = context;
    snprintf(survey->directory, sizeof survey->directory, "%.*s", (int)strcspn(text, "\n"), text);
    for (survey->points = -1; (text = strchr(text, '\n')); text++)
        survey->points++;
}

static void pass_on(void *context, gp_severity severity, const char *text) {
    const gp_listener *console = ((const JobSurvey *)context)->console;
    console->message(console->context, severity, text);
}

static gp_status fail(gp_status status, const char *what, const char *name, const char *why) {
    fprintf(stderr, "gradpipe: error: cannot %s '%s': %s\n", what, name, why);
    return status;
}

static bool enter(char *directory) {
    for (char *slash = directory; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(directory, 0777);
    }
    return (mkdir(directory, 0777) == 0 || errno == EEXIST) && chdir(directory) == 0;
}

static bool is_in_the_way(void) {
    char head[sizeof JOB_SCRIPT_HEAD] = "";
    FILE *file = fopen(SCRIPT_NAME, "r");
    const bool foreign = file && (fread(head, 1, sizeof head - 1, file) == 0 || strcmp(head, JOB_SCRIPT_HEAD) != 0);
    if (file)
        fclose(file);
    return foreign;
}

/* From the run's directory, so that Slurm's logs go there. It returns only on failure. */
static gp_status hand_over(const JobScript *script, char *directory) {
    if (!enter(directory))
        return fail(GP_MISTAKE, "write to the directory", directory, strerror(errno));
    if (is_in_the_way())
        return fail(GP_MISTAKE, "write job.sh in", directory, "one that gradpipe did not write is there");
    const int descriptor = open(SCRIPT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0666);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (file)
        job_script_write(script, file);
    if (!file || (ferror(file) | fclose(file)))
        return fail(GP_FAILED, "write job.sh in", directory, strerror(errno));
    execlp("sbatch", "sbatch", SCRIPT_NAME, (char *)NULL);
    return fail(GP_FAILED, "submit job.sh in", directory,
                errno == ENOENT ? "there is no sbatch on this machine" : strerror(errno));
}

gp_status submit(const gp_catalog *catalog, const Arguments *arguments, const gp_listener *listener) {
    JobSurvey survey = {listener};
    char program[PATH_MAX] = "";
    char here[PATH_MAX];
    if (!job_options_are_sound(arguments))
        return GP_MISTAKE;
    const gp_status status = gp_execute(catalog, &arguments->job, &(gp_listener){&survey, count_points, pass_on});
    if (status != GP_DONE)
        return status;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0 || !getcwd(here, sizeof here))
        return fail(GP_FAILED, "find", "gradpipe and the working directory", strerror(errno));
    const char *launcher = getenv("GRADPIPE_LAUNCHER"); /* in a bundle, this process's executable is the loader */
    const JobScript script = {arguments, launcher ? launcher : program, here, survey.points};
    if (!arguments->values[DRY_RUN])
        return hand_over(&script, survey.directory);
    job_script_write(&script, stdout);
    return GP_DONE;
}
