#include "xtal/reflections.h"
#include "common/early.h"

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real re, im;
} Complex;

/* The cosine of `steps` times 15 degrees. */
GP_SHARED real cosine_of_steps(int steps) {
    steps = steps > SYMOP_STEPS / 2 ? SYMOP_STEPS - steps : steps;
    const int acute = steps > SYMOP_STEPS / 4 ? SYMOP_STEPS / 2 - steps : steps;
    const real cosine = acute == 0   ? 1
                        : acute == 1 ? (real)0.96592582628906828675
                        : acute == 2 ? (real)0.86602540378443864676
                        : acute == 3 ? (real)0.70710678118654752440
                        : acute == 4 ? (real)0.5
                        : acute == 5 ? (real)0.25881904510252076235
                                     : 0;
    return acute == steps ? cosine : -cosine;
}

GP_SHARED Complex shifted(Complex z, int64_t image) {
    const int steps = (int)(image & (IMAGE_MIRRORED - 1)), quarter = SYMOP_STEPS / 4;
    const real cosine = cosine_of_steps(steps),
               sine = cosine_of_steps(steps < quarter ? quarter - steps : steps - quarter);
    const Complex turned = {z.re * cosine - z.im * sine, z.re * sine + z.im * cosine};
    return turned;
}

GP_SHARED int64_t box_size(const ReflectionArgs *args) {
    return (int64_t)args->box[0] * args->box[1] * args->box[2];
}

/* The box leaves out the middle of the first two axes, and the end of the last. */
GP_SHARED Complex *image_in_box(const ReflectionArgs *args, int64_t member, int64_t image) {
    const uint32_t place = (uint32_t)(image >> IMAGE_PLACE_SHIFT), row = place / (uint32_t)args->whole[2];
    int32_t at[2] = {(int32_t)(row / (uint32_t)args->whole[1]), (int32_t)(row % (uint32_t)args->whole[1])};
    for (int i = 0; i < 2; i++)
        at[i] -= 2 * at[i] > args->box[i] ? args->whole[i] - args->box[i] : 0;
    return (Complex *)args->spectrum + member * box_size(args) +
           ((int64_t)at[0] * args->box[1] + at[1]) * args->box[2] + (place - row * (uint32_t)args->whole[2]);
}

/* The FFT's exponent is negative and the crystallographer's positive, hence the conjugates. */
GP_SHARED void gather(const ReflectionArgs *args, int64_t item) {
    const int64_t operators = args->image_count / args->reflections;
    const int64_t *images = args->images + item % args->reflections * operators;
    Complex sum = {0, 0};
    for (int64_t s = 0; s < operators; s++) {
        Complex z = *image_in_box(args, item / args->reflections, images[s]);
        z.im = images[s] & IMAGE_MIRRORED ? z.im : -z.im;
        z = shifted(z, images[s]);
        sum.re += z.re;
        sum.im += z.im;
    }
    ((Complex *)args->f)[item] = sum;
}

/* A row of the box, along its last axis. */
typedef struct {
    Complex *spectrum;
    const Complex *f;
    int64_t place, first, end; /* of its start in the half spectrum; its images */
} BoxRow;

GP_SHARED BoxRow box_row(const ReflectionArgs *args, int64_t index) {
    const uint32_t rows = (uint32_t)(args->box[0] * args->box[1]), member = (uint32_t)index / rows;
    const uint32_t own = (uint32_t)index - member * rows;
    int32_t at[2] = {(int32_t)(own / (uint32_t)args->box[1]), (int32_t)(own % (uint32_t)args->box[1])};
    for (int i = 0; i < 2; i++)
        at[i] += 2 * at[i] > args->box[i] ? args->whole[i] - args->box[i] : 0;
    const int64_t whole = (int64_t)at[0] * args->whole[1] + at[1];
    const BoxRow row = {(Complex *)args->spectrum + index * args->box[2],
                        (const Complex *)args->f + member * args->reflections, whole * args->whole[2],
                        args->row_starts[whole], args->row_starts[whole + 1]};
    return row;
}

/* The first image of each place adds up all of them. */
GP_SHARED void scatter_image(const BoxRow *row, const int64_t *images, int64_t first) {
    const int64_t place = images[first] >> IMAGE_PLACE_SHIFT;
    if (first > row->first && images[first - 1] >> IMAGE_PLACE_SHIFT == place)
        return;
    Complex sum = {0, 0};
    for (int64_t i = first; i < row->end && images[i] >> IMAGE_PLACE_SHIFT == place; i++) {
        Complex z = row->f[images[i] >> IMAGE_REFLECTION_SHIFT & (MOST_REFLECTIONS - 1)];
        z.im = -z.im;
        z = shifted(z, images[i]);
        sum.re += z.re / 2;
        sum.im += (images[i] & IMAGE_MIRRORED ? -z.im : z.im) / 2;
    }
    row->spectrum[place - row->place] = sum;
}

#ifdef __CUDACC__
enum { ROW_LANES = WARP };
#else
enum { ROW_LANES = 1 };
#endif

/* The lanes that fill a row clear it first, which saves a pass over the box. */
GP_SHARED void scatter(const ReflectionArgs *args, int64_t item) {
    const BoxRow row = box_row(args, item / ROW_LANES);
    const Complex zero = {0, 0};
    for (int z = (int)(item % ROW_LANES); z < args->box[2]; z += ROW_LANES)
        row.spectrum[z] = zero;
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
    for (int64_t i = row.first + item % ROW_LANES; i < row.end; i += ROW_LANES)
        scatter_image(&row, args->images, i);
}

DEFINE_EARLY_PASS(gather, ReflectionArgs)
DEFINE_EARLY_PASS(scatter, ReflectionArgs)

PORTABLE_KERNEL(gather_reflections, ReflectionArgs) {
    gather_pass(stream, args, args->members * args->reflections);
}

PORTABLE_KERNEL(scatter_reflections, ReflectionArgs) {
    scatter_pass(stream, args, args->members * args->box[0] * args->box[1] * ROW_LANES);
}
