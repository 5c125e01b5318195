#include "io/plain_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static void unmap(void *file) {
    munmap((void *)((PlainFile *)file)->bytes, (size_t)((PlainFile *)file)->size);
}

static const char *map(Arena *arena, const char *name, PlainFile *file) {
    struct stat status;
    int descriptor = open(name, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return strerror(errno);
    const char *why = fstat(descriptor, &status) != 0 ? strerror(errno)
                      : !S_ISREG(status.st_mode)      ? "it is not a regular file"
                      : status.st_size == 0           ? "it is empty"
                                                      : NULL;
    void *bytes = why ? NULL : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    why = bytes == MAP_FAILED ? strerror(errno) : why;
    close(descriptor);
    if (why)
        return why;
    *file = (PlainFile){bytes, status.st_size};
    arena_defer(arena, unmap, arena_copy(arena, file, sizeof *file));
    return NULL;
}

static void free_pointee(void *pointer) {
    free(*(char **)pointer);
}

/* A gzip file records its length only modulo 2^32, so the buffer grows as it fills. */
static const char *unpack_into(gzFile packed, char **bytes, int64_t *size) {
    enum { MOST_AT_ONCE = 1 << 30 };
    *size = 0;
    for (int64_t capacity = 0;;) {
        if (*size == capacity) {
            char *grown = realloc(*bytes, (size_t)(capacity += capacity / 2 + (1 << 20)));
            if (!grown)
                return "there is not enough memory to unpack it";
            *bytes = grown;
        }
        int64_t room = capacity - *size;
        int status;
        int got = gzread(packed, *bytes + *size, room < MOST_AT_ONCE ? (unsigned)room : MOST_AT_ONCE);
        gzerror(packed, &status);
        if (status != Z_OK)
            return status == Z_BUF_ERROR ? "its gzip stream is cut short" : "its gzip stream is damaged";
        if (got == 0)
            return *size ? NULL : "it is empty";
        *size += got;
    }
}

const char *plain_open(Arena *arena, const char *name, PlainFile *file) {
    const char *why = map(arena, name, file);
    if (why || file->size < 2 || memcmp(file->bytes, "\x1f\x8b", 2) != 0)
        return why;
    char **bytes = NEW(arena, char *);
    arena_defer(arena, free_pointee, bytes);
    gzFile packed = gzopen(name, "rb");
    if (!packed)
        return strerror(errno);
    why = unpack_into(packed, bytes, &file->size);
    gzclose(packed);
    file->bytes = *bytes;
    return why;
}
