#include "array/copy_rows.h"
#include "common/launch.cuh"

template <class Word>
static void copy_words(const gp_stream *stream, const CopyRowsArgs &args) {
    int64_t width = args.row_bytes / sizeof(Word), out_width = args.out_row_bytes / sizeof(Word);
    for_each(stream, args.rows * width, [=] __device__(int64_t i) {
        static_cast<Word *>(args.out)[i / width * out_width + i % width] = static_cast<const Word *>(args.in)[i];
    });
}

CUDA_KERNEL(copy_rows, CopyRowsArgs) {
    uintptr_t offsets = uintptr_t(args->row_bytes | args->out_row_bytes) | uintptr_t(args->in) | uintptr_t(args->out);
    if (offsets % 16 == 0)
        copy_words<uint4>(stream, *args);
    else if (offsets % 4 == 0)
        copy_words<uint32_t>(stream, *args);
    else
        copy_words<uint8_t>(stream, *args);
}
