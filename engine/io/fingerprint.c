#include "io/fingerprint.h"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { LARGEST_WHOLE = 256 << 20, BLOCK_BYTES = 256 << 10, SAMPLED_BLOCKS = 256 };

static const char *spell(Arena *arena, const char *method, XXH128_hash_t hash) {
    return text_format(arena, "%s%016" PRIx64 "%016" PRIx64, method, hash.high64, hash.low64);
}

const char *fingerprint_bytes(Arena *arena, const void *data, int64_t bytes) {
    return spell(arena, FINGERPRINT_WHOLE, XXH3_128bits(data, (size_t)bytes));
}

struct Fingerprint {
    XXH3_state_t state;
};

Fingerprint *fingerprint_begin(Arena *arena) {
    char *memory = arena_alloc(arena, sizeof(Fingerprint) + _Alignof(Fingerprint));
    Fingerprint *fingerprint = (Fingerprint *)(memory + -(uintptr_t)memory % _Alignof(Fingerprint));
    XXH3_128bits_reset(&fingerprint->state);
    return fingerprint;
}

void fingerprint_add(Fingerprint *fingerprint, const void *data, int64_t bytes) {
    XXH3_128bits_update(&fingerprint->state, data, (size_t)bytes);
}

uint64_t fingerprint_so_far(const Fingerprint *fingerprint) {
    return XXH3_128bits_digest(&fingerprint->state).low64;
}

const char *fingerprint_end(Arena *arena, const Fingerprint *fingerprint) {
    return spell(arena, FINGERPRINT_WHOLE, XXH3_128bits_digest(&fingerprint->state));
}

static bool hash_blocks(XXH3_state_t *state, int file, int64_t size, bool sampled, char *block) {
    int64_t blocks = sampled ? SAMPLED_BLOCKS : (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
    for (int64_t i = 0; i < blocks; i++) {
        int64_t start = sampled ? (size - BLOCK_BYTES) * i / (blocks - 1) : i * BLOCK_BYTES;
        int64_t length = MIN(size - start, BLOCK_BYTES);
        if (pread(file, block, (size_t)length, start) != length)
            return false;
        XXH3_128bits_update(state, block, (size_t)length);
    }
    return true;
}

static const char *hash_file(Arena *arena, const char *path, int64_t largest_whole) {
    Arena *scratch = arena_create(arena);
    char *block = arena_alloc(scratch, BLOCK_BYTES);
    XXH3_state_t state = {0};
    XXH3_128bits_reset(&state);
    FileStamp stamp = {0};
    const int file = file_stamp(path, &stamp) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const bool sampled = stamp.bytes > largest_whole;
    const bool read = file >= 0 && hash_blocks(&state, file, stamp.bytes, sampled, block);
    if (file >= 0)
        close(file);
    arena_destroy(scratch);
    return read ? spell(arena, sampled ? FINGERPRINT_SAMPLED : FINGERPRINT_WHOLE, XXH3_128bits_digest(&state))
                : "unreadable";
}

const char *fingerprint_file(Arena *arena, const char *path) {
    return hash_file(arena, path, INT64_MAX);
}

const char *fingerprint_sample(Arena *arena, const char *path) {
    return hash_file(arena, path, LARGEST_WHOLE);
}

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

bool file_stamp(const char *path, FileStamp *stamp) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *stamp = (FileStamp){status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim),
                         (int64_t)status.st_dev, (int64_t)status.st_ino};
    return true;
}

const char *fingerprint_stamp(Arena *arena, const FileStamp *stamp) {
    return text_format(arena, FINGERPRINT_UNHASHED "%" PRId64 "@%" PRId64, stamp->bytes, stamp->modified);
}
