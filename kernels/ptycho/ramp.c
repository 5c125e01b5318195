#include "ptycho/ramp.h"
#include "ptycho/pixels.h"

CPU_KERNEL(tabulate_ramps, RampArgs) {
    for (int64_t position = 0; position < args->batch; position++)
        for (int64_t k = 0; k < args->height + args->width; k++)
            tabulate_factor(args, position, k);
}

CPU_KERNEL(apply_ramps, RampArgs) {
    const RampArgs r = *args;
    FOR_PIXELS(stream, r.batch * r.modes, r.height, r.width, apply_ramp(&r, image, y, x));
}

GP_VECTORISED static void gather_spectrum_row(const RampArgs *r, int64_t row) {
    Complex *sums = (Complex *)r->spectrum_gradient + row * r->width;
    for (int64_t x = 0; x < r->width; x++)
        sums[x] = complex_of(0, 0);
    for (int64_t position = 0; position < r->batch; position++)
        for (int64_t x = 0; x < r->width; x++)
            sums[x] = complex_add(sums[x], unramped_gradient(r, position, row * r->width + x, row % r->height, x));
}

static void gather_shift(const RampArgs *r, int64_t position) {
    double down = 0, across = 0;
    for (int64_t row = 0; row < r->modes * r->height; row++) {
        const int64_t y = row % r->height;
        double of_row = 0;
        for (int64_t x = 0, element = row * r->width; x < r->width; x++, element++) {
            real pull =
                shift_pull(((const Complex *)r->spectrum)[element], unramped_gradient(r, position, element, y, x));
            of_row += pull;
            across += pull * (double)signed_index(x, r->width);
        }
        down += of_row * (double)signed_index(y, r->height);
    }
    real *gradient = (real *)r->shift_gradient + 2 * position;
    gradient[0] = (real)(down / (double)r->height);
    gradient[1] = (real)(across / (double)r->width);
}

CPU_KERNEL(ramp_gradients, RampArgs) {
    int64_t rows = args->spectrum_gradient ? args->modes * args->height : 0;
    int64_t positions = args->shift_gradient ? args->batch : 0;
#pragma omp parallel if (args->batch * args->modes * args->height * args->width > 8192)
    {
#pragma omp for nowait
        for (int64_t row = 0; row < rows; row++)
            gather_spectrum_row(args, row);
#pragma omp for
        for (int64_t position = 0; position < positions; position++)
            gather_shift(args, position);
    }
}
