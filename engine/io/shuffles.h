/* The rearrangements of bytes and bits that make arrays of numbers compress better. */
#ifndef IO_SHUFFLES_H
#define IO_SHUFFLES_H

#include <stddef.h>
#include <stdint.h>

/* Shuffled bytes are [element_size, count]: the first byte of every element, then the second, and so on. */
void shuffle_bytes(size_t element_size, size_t count, const uint8_t *in, uint8_t *out);
void unshuffle_bytes(size_t element_size, size_t count, const uint8_t *in, uint8_t *out);

/* Shuffled bits are [element_size, 8, count], lowest first (Masui et al., Astron. Comput. 12, 181, 2015). `count` is
 * a multiple of 8, and `spare` is as long as `out`. */
void unshuffle_bits(size_t element_size, size_t count, const uint8_t *in, uint8_t *spare, uint8_t *out);

#endif
