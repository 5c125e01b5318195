#include "io/chunk_filters.h"

#include <libdeflate.h>
#include <string.h>

static size_t inflate(const uint8_t *in, size_t bytes, uint8_t *out, size_t room) {
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    size_t length = 0;
    bool ok = state && libdeflate_zlib_decompress(state, in, bytes, out, room, &length) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return ok ? length : 0;
}

/* Marc Lehmann's format. A control byte's top three bits are 0 for a run of literals, and otherwise the length of a
 * match, less 2; at 7, the next byte adds to it. Its other five are the run's length, or the top of the distance. */
static size_t expand_lzf(const uint8_t *in, size_t bytes, uint8_t *out, size_t room) {
    size_t at = 0, written = 0;
    while (at < bytes) {
        const size_t high = in[at] >> 5, low = in[at] & 31;
        const size_t operands = high == 0 ? low + 1 : high == 7 ? 2 : 1;
        const uint8_t *operand = in + at + 1;
        if ((at += 1 + operands) > bytes)
            return 0;
        const size_t length = high == 0 ? operands : high + 2 + (high == 7 ? operand[0] : 0);
        const size_t distance = high == 0 ? 0 : (low << 8 | operand[operands - 1]) + 1;
        if (length > room - written || distance > written)
            return 0;
        const uint8_t *from = high == 0 ? operand : out + written - distance;
        for (size_t i = 0; i < length; i++) /* a match may overlap its copy */
            out[written++] = from[i];
    }
    return written;
}

static inline void transpose_bytes(const uint8_t *restrict in, size_t rows, size_t columns, uint8_t *restrict out) {
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            out[column * rows + row] = in[row * columns + column];
}

/* The usual sizes are spelled out, so that the compiler vectorises them. */
static void unshuffle(size_t element_size, const uint8_t *in, size_t bytes, uint8_t *out) {
    switch (element_size) {
    case 2: transpose_bytes(in, 2, bytes / 2, out); break;
    case 4: transpose_bytes(in, 4, bytes / 4, out); break;
    default: transpose_bytes(in, element_size, bytes / element_size, out); break;
    }
}

void filter_shuffle(size_t element_size, const uint8_t *in, size_t bytes, uint8_t *out) {
    transpose_bytes(in, bytes / element_size, element_size, out);
}

bool filter_is_known(H5Z_filter_t filter) {
    return filter == H5Z_FILTER_SHUFFLE || filter == H5Z_FILTER_DEFLATE || filter == FILTER_LZF;
}

size_t filter_undo(H5Z_filter_t filter, size_t element_size, const uint8_t *in, size_t bytes, uint8_t *out,
                   size_t room) {
    if (filter != H5Z_FILTER_SHUFFLE)
        return (filter == FILTER_LZF ? expand_lzf : inflate)(in, bytes, out, room);
    if (bytes > room || bytes % element_size != 0)
        return 0;
    unshuffle(element_size, in, bytes, out);
    return bytes;
}

/* The third of h5py's values is the chunk's size. A filter before this one may have added a checksum. */
static size_t read_lzf(unsigned flags, size_t count, const unsigned *values, size_t bytes, size_t *room,
                       void **buffer) {
    const size_t expected = count >= 3 ? (size_t)values[2] + 64 : 0;
    uint8_t *out = (flags & H5Z_FLAG_REVERSE) && expected ? H5allocate_memory(expected, false) : NULL;
    const size_t length = out ? expand_lzf(*buffer, bytes, out, expected) : 0;
    H5free_memory(length ? *buffer : out);
    if (length)
        *buffer = out, *room = expected;
    return length;
}

void filter_register_lzf(void) {
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, FILTER_LZF, .decoder_present = 1, .name = "lzf", .filter = read_lzf});
}
