#include "io/chunk_filters.h"

#include "io/shuffles.h"

#include <blosc.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4.h>
#include <lzf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

/* The places of settings among a filter's values. */
enum { SHUFFLE_ELEMENT_SIZE = 0, LZF_CHUNK_BYTES = 2 };
enum { BITSHUFFLE_ELEMENT_SIZE = 2, BITSHUFFLE_BLOCK_ELEMENTS, BITSHUFFLE_CODEC };

typedef enum { UNCOMPRESSED = 0, WITH_LZ4 = 2, WITH_ZSTD = 3 } Codec;

/* LZ4 and Bitshuffle chunks start with the lengths of the whole and of a block, and each block with its stored length.
 * All are big-endian. */
enum { TOTAL_BYTES = 8, BLOCK_BYTES = 4 };

typedef struct {
    const uint8_t *next;
    size_t left;
} Stream;

/* NULL if there are fewer. */
static const uint8_t *take(Stream *stream, size_t bytes) {
    if (bytes > stream->left)
        return NULL;
    stream->left -= bytes;
    stream->next += bytes;
    return stream->next - bytes;
}

/* 0 at the end of the stream. */
static size_t take_length(Stream *stream, size_t bytes) {
    const uint8_t *digits = take(stream, bytes);
    size_t length = 0;
    for (size_t i = 0; digits && i < bytes; i++)
        length = length << 8 | digits[i];
    return length;
}

static bool expand(Codec codec, const uint8_t *in, size_t bytes, uint8_t *out, size_t length) {
    if (!in || bytes > INT_MAX || length > INT_MAX)
        return false;
    if (codec == WITH_ZSTD)
        return ZSTD_decompress(out, length, in, bytes) == length;
    return LZ4_decompress_safe((const char *)in, (char *)out, (int)bytes, (int)length) == (int)length;
}

static size_t undo_lz4(Stream in, uint8_t *out, size_t room) {
    const size_t total = take_length(&in, TOTAL_BYTES);
    const size_t block = take_length(&in, BLOCK_BYTES);
    if (total > room || block == 0)
        return 0;
    for (size_t done = 0; done < total; done += block) {
        const size_t length = MIN(total - done, block);
        const size_t stored = take_length(&in, BLOCK_BYTES);
        const uint8_t *data = take(&in, stored);
        if (data && stored == length) /* it would not compress */
            memcpy(out + done, data, length);
        else if (!expand(WITH_LZ4, data, stored, out + done, length))
            return 0;
    }
    return total;
}

/* `spare` has room for two blocks. */
static bool undo_bitshuffle_block(Codec codec, Stream *in, size_t size, size_t count, uint8_t *spare, uint8_t *out) {
    const size_t stored = codec == UNCOMPRESSED ? size * count : take_length(in, BLOCK_BYTES);
    const uint8_t *data = take(in, stored);
    if (!data || (codec != UNCOMPRESSED && !expand(codec, data, stored, spare + size * count, size * count)))
        return false;
    unshuffle_bits(size, count, codec == UNCOMPRESSED ? data : spare + size * count, spare, out);
    return true;
}

/* The format fixes the default: 8 KiB, in whole groups of 8 elements, and at least 128 elements. */
static size_t default_block_elements(size_t element_size) {
    const size_t fitting = 8192 / element_size / 8 * 8;
    return MAX(fitting, 128);
}

static size_t undo_bitshuffle(const Filter *filter, Stream in, uint8_t *out, size_t room) {
    const size_t size = filter->values[BITSHUFFLE_ELEMENT_SIZE];
    const Codec codec = (Codec)filter->values[BITSHUFFLE_CODEC];
    const size_t total = codec == UNCOMPRESSED ? in.left : take_length(&in, TOTAL_BYTES);
    if (size == 0 || total > room || total % size != 0)
        return 0;
    size_t block =
        codec == UNCOMPRESSED ? filter->values[BITSHUFFLE_BLOCK_ELEMENTS] : take_length(&in, BLOCK_BYTES) / size;
    if (block == 0)
        block = default_block_elements(size);
    const size_t shuffled = total / size / 8 * 8; /* the last few elements are stored as they are */
    uint8_t *spare = malloc(2 * size * MIN(block, shuffled) + 1);
    bool ok = spare && block % 8 == 0;
    for (size_t done = 0; ok && done < shuffled; done += block) {
        const size_t count = MIN(shuffled - done, block);
        ok = undo_bitshuffle_block(codec, &in, size, count, spare, out + done * size);
    }
    free(spare);
    const uint8_t *rest = ok ? take(&in, total - shuffled * size) : NULL;
    if (!rest)
        return 0;
    memcpy(out + shuffled * size, rest, total - shuffled * size);
    return total;
}

static size_t undo_deflate(Stream in, uint8_t *out, size_t room) {
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    size_t length = 0;
    const bool ok =
        state && libdeflate_zlib_decompress(state, in.next, in.left, out, room, &length) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return ok ? length : 0;
}

static size_t undo_zstd(Stream in, uint8_t *out, size_t room) {
    const size_t length = ZSTD_decompress(out, room, in.next, in.left);
    return ZSTD_isError(length) ? 0 : length;
}

static size_t blosc_length(Stream in) {
    size_t length = 0;
    return blosc_cbuffer_validate(in.next, in.left, &length) == 0 ? length : 0;
}

static size_t undo_blosc(Stream in, uint8_t *out, size_t room) {
    const int length = blosc_length(in) ? blosc_decompress_ctx(in.next, out, room, 1) : 0;
    return length > 0 ? (size_t)length : 0;
}

static size_t undo_shuffle(size_t element_size, Stream in, uint8_t *out, size_t room) {
    if (element_size == 0 || in.left > room || in.left % element_size != 0)
        return 0;
    unshuffle_bytes(element_size, in.left / element_size, in.next, out);
    return in.left;
}

size_t filter_undo(const Filter *filter, const uint8_t *in, size_t bytes, uint8_t *out, size_t room) {
    const Stream stream = {in, bytes};
    if (bytes == 0)
        return 0;
    switch (filter->id) {
    case H5Z_FILTER_SHUFFLE:
        return undo_shuffle(filter->values[SHUFFLE_ELEMENT_SIZE], stream, out, room);
    case H5Z_FILTER_DEFLATE:
        return undo_deflate(stream, out, room);
    case FILTER_LZF:
        return lzf_decompress(in, (unsigned)bytes, out, (unsigned)room);
    case FILTER_BLOSC:
        return undo_blosc(stream, out, room);
    case FILTER_LZ4:
        return undo_lz4(stream, out, room);
    case FILTER_BITSHUFFLE:
        return undo_bitshuffle(filter, stream, out, room);
    case FILTER_ZSTD:
        return undo_zstd(stream, out, room);
    default:
        return 0;
    }
}

/* ---- The same filters for the library, which reads chunks that need a checksum or a conversion ---- */

static size_t room_needed(const Filter *filter, Stream in) {
    enum { CHECKSUM_BYTES = 64 }; /* that a filter before LZF may have added */
    if (filter->id == FILTER_LZF)
        return (size_t)filter->values[LZF_CHUNK_BYTES] + CHECKSUM_BYTES;
    if (filter->id == FILTER_BLOSC)
        return blosc_length(in);
    if (filter->id == FILTER_ZSTD)
        return ZSTD_getFrameContentSize(in.next, in.left);
    if (filter->id == FILTER_BITSHUFFLE && filter->values[BITSHUFFLE_CODEC] == UNCOMPRESSED)
        return in.left;
    return take_length(&in, TOTAL_BYTES);
}

static size_t undo_in_place(Filter filter, size_t count, const unsigned *values, size_t bytes, size_t *room,
                            void **buffer) {
    for (size_t i = 0; i < count && i < FILTER_VALUES; i++)
        filter.values[i] = values[i];
    const size_t needed = room_needed(&filter, (Stream){*buffer, bytes});
    uint8_t *out = needed > 0 && needed <= UINT32_MAX ? H5allocate_memory(needed, false) : NULL;
    const size_t length = out ? filter_undo(&filter, *buffer, bytes, out, needed) : 0;
    H5free_memory(length ? *buffer : out);
    if (length) {
        *buffer = out;
        *room = needed;
    }
    return length;
}

/* The library does not tell a callback which filter it serves. */
#define DEFINE_DECODER(name, id)                                                                                       \
    static size_t name(unsigned flags, size_t count, const unsigned *values, size_t bytes, size_t *room,               \
                       void **buffer) {                                                                                \
        return flags & H5Z_FLAG_REVERSE ? undo_in_place((Filter){id}, count, values, bytes, room, buffer) : 0;         \
    }

DEFINE_DECODER(decode_lzf, FILTER_LZF)
DEFINE_DECODER(decode_blosc, FILTER_BLOSC)
DEFINE_DECODER(decode_lz4, FILTER_LZ4)
DEFINE_DECODER(decode_bitshuffle, FILTER_BITSHUFFLE)
DEFINE_DECODER(decode_zstd, FILTER_ZSTD)

static struct Decoder {
    H5Z_filter_t id;
    H5Z_func_t decode;
    bool registered; /* by us */
} decoders[] = {{FILTER_LZF, decode_lzf},   {FILTER_BLOSC, decode_blosc},
                {FILTER_LZ4, decode_lz4},   {FILTER_BITSHUFFLE, decode_bitshuffle},
                {FILTER_ZSTD, decode_zstd}, {0}};

/* The last, empty one if there is none. */
static struct Decoder *decoder_of(H5Z_filter_t id) {
    struct Decoder *decoder = decoders;
    while (decoder->decode && decoder->id != id)
        decoder++;
    return decoder;
}

bool filter_is_known(H5Z_filter_t id) {
    return id == H5Z_FILTER_SHUFFLE || id == H5Z_FILTER_DEFLATE || decoder_of(id)->decode;
}

bool filter_make_available(H5Z_filter_t id) {
    struct Decoder *decoder = decoder_of(id);
    if (H5Zfilter_avail(id) > 0)
        return true;
    const H5Z_class2_t own = {H5Z_CLASS_T_VERS, id, .decoder_present = 1, .filter = decoder->decode};
    decoder->registered = decoder->decode && H5Zregister(&own) >= 0;
    return decoder->registered;
}

void filters_withdraw(void) {
    for (struct Decoder *decoder = decoders; decoder->decode; decoder++)
        decoder->registered = decoder->registered && H5Zunregister(decoder->id) < 0;
}
