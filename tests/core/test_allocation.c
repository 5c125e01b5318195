/* Each allocation of a small run fails in turn. The linker sends gradpipe's own calls here, and Lua's go through them;
 * those within HDF5 and libyaml do not. */
#include "core/path.h"
#include "gradpipe_op.h"

#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static long countdown, alive;

static bool fails(void) {
    return __atomic_sub_fetch(&countdown, 1, __ATOMIC_RELAXED) == 0;
}

static void *counted(void *block) {
    __atomic_add_fetch(&alive, block != NULL, __ATOMIC_RELAXED);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
void __real_free(void *block);

void *__wrap_malloc(size_t bytes) {
    return fails() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return fails() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes) {
    return fails() ? NULL : block ? __real_realloc(block, bytes) : counted(__real_realloc(NULL, bytes));
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
    return fails() || __real_posix_memalign(block, alignment, bytes) != 0 || !counted(*block) ? ENOMEM : 0;
}

void __wrap_free(void *block) {
    __atomic_sub_fetch(&alive, block != NULL, __ATOMIC_RELAXED);
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char SOURCE[] = "gradpipe: 1\noutputs: {frames: {value: 'ones([3, 2])', compressed: true}}\n";
static const char RECIPE[] =
    "gradpipe: 1\n"
    "inputs: {saved: {file: source/result.h5, dataset: outputs}}\n"
    "variables: {x: {init: saved, min: 0}}\n"
    "stages:\n"
    "  - {minimize: 'sum((x.frames - saved.frames[item])^2)', optimizer: ./halve.lua, items: [0, 2],\n"
    "     batch: 1, steps: 2}\n"
    "outputs: {x: {value: x.frames, file: x.mrc}, total: sum(x.frames)}\n";
static const char SCRIPT[] = "return { step = function(problem, state)\n"
                             "  state.loss = problem:evaluate()\n"
                             "  problem.variables[1].value:set(problem.variables[1].value / 2)\n"
                             "end }\n";

typedef struct {
    char printed[64], error[512];
} Heard;

static void hear_print(void *heard, const char *text) {
    snprintf(((Heard *)heard)->printed, sizeof((Heard *)heard)->printed, "%s", text);
}

static void hear_message(void *context, gp_severity severity, const char *text) {
    Heard *heard = context;
    if (severity == GP_ERROR && !heard->error[0])
        snprintf(heard->error, sizeof heard->error, "%s", text);
}

static gp_status run(const char *recipe, const char *directory, Heard *heard) {
    const gp_job job = {GP_RUN, recipe, directory, .device = "cpu", .threads = "1", .checkpoint_every = "0"};
    return gp_execute(gp_shipped_catalog(), &job, &(gp_listener){heard, hear_print, hear_message});
}

static void clear(const char *const *paths) {
    for (; *paths; paths++)
        assert_true(remove(*paths) == 0 || errno == ENOENT);
}

static void test_every_allocation_may_fail(void **state) {
#ifdef GP_SANITIZED
    const long stride = 37; /* each object is then an allocation of its own */
#else
    const long stride = 1;
#endif
    char in_memory[] = "/dev/shm/gradpipe-XXXXXX", on_disk[] = "/tmp/gradpipe-XXXXXX"; /* where syncing is slow */
    const char *folder = mkdtemp(in_memory) ? in_memory : mkdtemp(on_disk);
    assert_true(folder && chdir(folder) == 0);
    assert_true(path_write("source.yaml", SOURCE, strlen(SOURCE)) &&
                path_write("recipe.yaml", RECIPE, strlen(RECIPE)) && path_write("halve.lua", SCRIPT, strlen(SCRIPT)));
    assert_int_equal(run("source.yaml", "source", &(Heard){0}), GP_DONE);
    long failures = 0;
    for (long place = 1, left = 0; left <= 0; place += stride) {
        Heard heard = {0};
        const long before = alive;
        countdown = place;
        const gp_status status = run("recipe.yaml", "out", &heard);
        left = countdown;
        countdown = 0;
        failures += status != GP_DONE;
        if (alive != before || (status == GP_DONE ? !text_equal(heard.printed, "total: 1.5\n")
                                                  : status != GP_FAILED || !strstr(heard.error, "memory")))
            fail_msg("allocation %ld: status %d, %ld blocks leaked: %s%s", place, status, alive - before, heard.printed,
                     heard.error);
        clear((const char *[]){"out/result.h5", "out/x.mrc", "out/report.html", "out/checkpoint.h5",
                               "out/.gradpipe.lock", "out/.gradpipe.files", "out", NULL});
    }
    assert_true(failures > 100);
    clear((const char *[]){"source/result.h5", "source/report.html", "source/.gradpipe.files", "source", "source.yaml",
                           "recipe.yaml", "halve.lua", folder, NULL});
}

int main(void) {
    mallopt(M_TRIM_THRESHOLD, 1 << 28);
    mallopt(M_MMAP_THRESHOLD, 1 << 24); /* or page faults take most of the time */
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
