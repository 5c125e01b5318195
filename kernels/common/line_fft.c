#include "common/line_fft.h"

#include "common/line_fft.rtc.h"

#include <stdio.h>

enum { LONGEST_STAGE = 32, MOST_SHARED_BYTES = 48 << 10, POINT_BYTES = 8 };

/* A line of a b complex points is transformed in two stages, with one trip through shared memory. */
typedef struct {
    int a, b, lines, threads, shared_bytes;
} Shape;

static Shape shape_of(const LineFft *fft) {
    const int points = (int)(fft->inner ? fft->length : fft->length / 2), b = larger_factor(points), a = points / b;
    const int line_bytes = (fft->inner ? points : a * (b | 1)) * POINT_BYTES;
    int lines = fft->inner ? WARP / 2 : clamped(256 / b, 1, 64);
    while (lines > 1 && lines * line_bytes > MOST_SHARED_BYTES)
        lines = fft->inner ? lines / 2 : lines - 1;
    return (Shape){a, b, lines, (int)lesser(round_up((int64_t)lines * b, WARP), 512), lines * line_bytes};
}

bool line_fft_suits(const gp_stream *stream, gp_dtype precision, const LineFft *fft) {
    const int64_t points = fft->inner ? fft->length : fft->length / 2;
    return stream->backend == GP_CUDA && precision == GP_FLOAT32 && (fft->inner || fft->length % 2 == 0) &&
           points >= 4 && points <= (int64_t)LONGEST_STAGE * LONGEST_STAGE && is_smooth(points, 13) &&
           larger_factor((int)points) <= LONGEST_STAGE && fft->length * fft->inner < INT32_MAX;
}

static gp_module *module_of(const gp_stream *stream, const LineFft *fft) {
    const Shape shape = shape_of(fft);
    char source[256];
    snprintf(source, sizeof source,
             "constexpr int A = %d, B = %d, LINES = %d, THREADS = %d, REACH = %d;\n#define INNER %d\n"
             "#include \"common/line_fft.rtc.cuh\"\n",
             shape.a, shape.b, shape.lines, shape.threads, (int)fft->reach, (int)fft->inner);
    return gp_compile(stream, source);
}

void line_fft_prepare(const gp_stream *stream, const LineFft *fft) {
    module_of(stream, fft);
}

void line_fft_run(const gp_stream *stream, const LineFft *fft, bool inverse, const void *in, void *out) {
    const Shape shape = shape_of(fft);
    const LineArgs args = {in, out, fft->count * greater(fft->inner, 1)};
    const gp_launch launch = {inverse ? "inverse" : "forward",
                              {(unsigned)divide_up(args.lines, shape.lines)},
                              shape.threads,
                              shape.shared_bytes,
                              .starts_early = fft->starts_early};
    gp_launch_run(stream, module_of(stream, fft), &launch, &args);
}
