#include "io/shuffles.h"

static inline void transpose_bytes(const uint8_t *restrict in, size_t rows, size_t columns, uint8_t *restrict out) {
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            out[column * rows + row] = in[row * columns + column];
}

void shuffle_bytes(size_t element_size, size_t count, const uint8_t *in, uint8_t *out) {
    transpose_bytes(in, count, element_size, out);
}

/* The usual sizes are spelled out, so that the compiler vectorises them. */
void unshuffle_bytes(size_t element_size, size_t count, const uint8_t *in, uint8_t *out) {
    switch (element_size) {
    case 2:
        transpose_bytes(in, 2, count, out);
        break;
    case 4:
        transpose_bytes(in, 4, count, out);
        break;
    default:
        transpose_bytes(in, element_size, count, out);
        break;
    }
}

/* One round of transposing an 8 x 8 matrix of bits: it swaps the off-diagonal squares of this side. */
static inline void swap_squares(uint8_t rows[8], int side, uint8_t low_bits) {
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
        if (row & side)
            continue;
        const uint8_t differing = (uint8_t)((rows[row] >> side) ^ rows[row + side]) & low_bits;
        rows[row + side] ^= differing;
        rows[row] ^= (uint8_t)(differing << side);
    }
}

/* From bits [8, 8 * groups] to bytes [8 * groups]. */
static void gather_bits(const uint8_t *restrict in, size_t groups, uint8_t *restrict out) {
    for (size_t group = 0; group < groups; group++) {
        uint8_t rows[8];
        for (size_t row = 0; row < 8; row++)
            rows[row] = in[row * groups + group];
        swap_squares(rows, 4, 0x0f);
        swap_squares(rows, 2, 0x33);
        swap_squares(rows, 1, 0x55);
        for (size_t row = 0; row < 8; row++)
            out[8 * group + row] = rows[row];
    }
}

void unshuffle_bits(size_t element_size, size_t count, const uint8_t *in, uint8_t *spare, uint8_t *out) {
    for (size_t byte = 0; byte < element_size; byte++)
        gather_bits(in + byte * count, count / 8, spare + byte * count);
    unshuffle_bytes(element_size, count, spare, out);
}
