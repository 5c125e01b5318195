/* The memory that is available, on made-up systems. */
#include "core/host_memory.h"
#include "core/path.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MEMINFO "proc/meminfo", "MemTotal:  900 kB\nMemAvailable:   800 kB\n"

/* With each folder above it that is then empty, which stops at the made-up root. */
static void remove_file(Arena *arena, const char *root, const char *name) {
    while (name[0] && remove(path_join(arena, root, name)) == 0)
        name = path_directory(arena, name);
}

/* Each file is a name and a content; NULL ends them. */
static int64_t available_with(const char *const *files) {
    jmp_buf exhausted;
    Arena *arena = arena_create_root(&exhausted);
    char root[] = "/tmp/gradpipe-memory-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (const char *const *file = files; *file; file += 2) {
        const char *path = path_join(arena, root, file[0]);
        assert_true(path_make_directories(arena, path_directory(arena, path)));
        assert_true(path_write(path, file[1], strlen(file[1])));
    }
    const int64_t bytes = host_memory_available(arena, root);
    for (const char *const *file = files; *file; file += 2)
        remove_file(arena, root, file[0]);
    assert_int_equal(remove(root), 0);
    arena_destroy(arena);
    return bytes;
}

static void without_limits_it_is_the_kernels_estimate(void **state) {
    assert_int_equal(available_with((const char *[]){MEMINFO, NULL}), 800 * 1024);
    assert_int_equal(available_with((const char *[]){NULL}), 0);
}

static void a_group_above_limits_it_and_cached_files_give_way(void **state) {
    const char *files[] = {MEMINFO,
                           "proc/self/cgroup",
                           "0::/job/step\n",
                           "sys/fs/cgroup/job/step/memory.max",
                           "max\n",
                           "sys/fs/cgroup/job/memory.max",
                           "5000\n",
                           "sys/fs/cgroup/job/memory.stat",
                           "anon 1000\nfile 3500\nshmem 200\n",
                           NULL};
    assert_int_equal(available_with(files), 3800);
}

static void so_does_a_container_of_the_first_version(void **state) {
    const char *files[] = {MEMINFO,
                           "proc/self/cgroup",
                           "5:cpu:/other\n4:memory:/not/mounted\n",
                           "sys/fs/cgroup/memory/memory.limit_in_bytes",
                           "5000\n",
                           "sys/fs/cgroup/memory/memory.stat",
                           "rss 1\ntotal_rss 1500\n",
                           NULL};
    assert_int_equal(available_with(files), 3500);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(without_limits_it_is_the_kernels_estimate),
                                       cmocka_unit_test(a_group_above_limits_it_and_cached_files_give_way),
                                       cmocka_unit_test(so_does_a_container_of_the_first_version)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
