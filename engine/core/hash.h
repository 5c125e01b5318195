/* A fast 64-bit hash, the same on every machine. It names random streams, so changing it changes results. */
#ifndef CORE_HASH_H
#define CORE_HASH_H

#include <stdint.h>
#include <string.h>

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t hash_mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

static inline uint64_t hash_number(uint64_t seed, uint64_t number) {
    return hash_mix(hash_mix(seed + 0x9e3779b97f4a7c15U) ^ number);
}

static inline uint64_t hash_bytes(uint64_t seed, const void *data, size_t length) {
    const char *bytes = data;
    uint64_t state = hash_number(seed, length);
    uint64_t word;
    for (; length >= sizeof word; length -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = (state ^ word) * 0x9e3779b97f4a7c15U;
        state ^= state >> 32;
    }
    word = 0;
    if (length > 0)
        memcpy(&word, bytes, length);
    return hash_mix(state ^ word);
}

static inline uint64_t hash_text(uint64_t seed, const char *text) {
    return hash_bytes(seed, text, strlen(text));
}

#endif
