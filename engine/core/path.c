#define _GNU_SOURCE /* NOLINT: for sync_file_range */
#include "core/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_join(Arena *arena, const char *directory, const char *path) {
    const char *home = getenv("HOME");
    if (path[0] == '~' && path[1] == '/' && home)
        return text_format(arena, "%s%s", home, path + 1);
    if (path[0] == '/' || !directory || !directory[0])
        return path;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return text_format(arena, "%s%s%s", directory, text_ends_with(directory, "/") ? "" : "/", path);
}

const char *path_directory(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return !slash ? "" : text_copy(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_stem(Arena *arena, const char *path) {
    const char *name = path_name(path);
    const char *dot = strrchr(name, '.');
    return text_copy(arena, name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

bool path_is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool path_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_stays_inside(const char *path) {
    for (const char *part = path;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");
        if (strspn(part, ".") == length || (part == path && part[0] == '~'))
            return false;
        if (!part[length])
            return true;
    }
}

const char *path_link_out_of(Arena *arena, const char *directory, const char *name) {
    char root[PATH_MAX], target[PATH_MAX];
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = path_join(arena, directory, text_copy(arena, name, (size_t)(slash - name)));
        struct stat status;
        if (lstat(folder, &status) != 0 || !S_ISLNK(status.st_mode))
            continue;
        if (!realpath(directory, root) || !realpath(folder, target) ||
            !text_starts_with(text_format(arena, "%s/", target), path_join(arena, root, "")))
            return folder;
    }
    return NULL;
}

bool path_make_directories(Arena *arena, const char *path) {
    struct stat status;
    if (!path[0] || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    if (!path_make_directories(arena, path_directory(arena, path)))
        return false;
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    if (errno == EEXIST)
        errno = ENOTDIR;
    return false;
}

static void close_file(void *file) {
    fclose(file);
}

char *path_read(Arena *arena, const char *path, size_t limit, size_t *length) {
    Arena *scratch = arena_create(arena);
    FILE *file = fopen(path, "rb");
    int cause = file ? 0 : errno;
    Text content = {.arena = scratch};
    if (file) {
        arena_defer(scratch, close_file, file);
        char piece[16384];
        for (size_t got; (size_t)content.bytes.count <= limit && (got = fread(piece, 1, sizeof piece, file)) > 0;)
            text_add_bytes(&content, piece, got);
        cause = ferror(file) ? errno : (size_t)content.bytes.count > limit ? EFBIG : 0;
    }
    *length = (size_t)content.bytes.count;
    char *copy = cause ? NULL : text_copy(arena, text_string(&content), *length);
    arena_destroy(scratch);
    errno = cause;
    return copy;
}

static bool write_and_close(FILE *file, const void *data, size_t length) {
    bool written = fwrite(data, 1, length, file) == length;
    return fclose(file) == 0 && written;
}

bool path_write(const char *path, const void *data, size_t length) {
    FILE *file = fopen(path, "wb");
    return file && write_and_close(file, data, length);
}

bool path_create(const char *path, const void *data, size_t length) {
    FILE *file = fopen(path, "wbx");
    if (!file || write_and_close(file, data, length))
        return file != NULL;
    const int cause = errno;
    remove(path);
    errno = cause;
    return false;
}

const char *path_partial(Arena *arena, const char *path) {
    const char *name = path_name(path);
    return text_format(arena, "%.*s.%s.%ld.partial", (int)(name - path), path, name, (long)getpid());
}

void path_start_writeback(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(descriptor);
}

static bool sync_path(const char *path) {
    int descriptor = open(path[0] ? path : ".", O_RDONLY);
    if (descriptor < 0)
        return false;
    bool synced = fsync(descriptor) == 0 || errno == EINVAL; /* not every file system can */
    close(descriptor);
    return synced;
}

bool path_publish_in(const char *directory, const char *partial, const char *path) {
    return sync_path(partial) && rename(partial, path) == 0 && sync_path(directory);
}

bool path_publish(Arena *arena, const char *partial, const char *path) {
    return path_publish_in(path_directory(arena, path), partial, path);
}
