/* The loops of cpu_prime_fft.c, which includes this for each precision with REAL, TYPED(name) and FFTW(name). */
#define Lanes TYPED(Lanes)
#define Point TYPED(Point)
#define LINES (VECTOR_BYTES / (int)sizeof(REAL))

typedef REAL Lanes __attribute__((vector_size(VECTOR_BYTES)));

/* The same element of several lines. */
typedef struct {
    Lanes re, im;
} Point;

/* One line, as complex numbers whose parts are `part` reals apart, and whose elements are `pitch`. */
GP_SHARED void TYPED(read_line)(const PrimeFft *fft, const REAL *in, int64_t line, REAL *restrict to, int64_t pitch,
                                int64_t part) {
    const int64_t n = fft->length;
    const int64_t stored = fft->kind == GP_FFT_TO_REAL ? n / 2 + 1 : n;
    if (fft->kind == GP_FFT_FROM_REAL) {
        for (int64_t i = 0; i < n; i++) {
            to[i * pitch] = in[line * n + i];
            to[i * pitch + part] = 0;
        }
        return;
    }
    in += 2 * line * stored;
    for (int64_t i = 0; i < stored; i++) {
        to[i * pitch] = in[2 * i];
        to[i * pitch + part] = in[2 * i + 1];
    }
    for (int64_t i = stored; i < n; i++) {
        to[i * pitch] = in[2 * (n - i)];
        to[i * pitch + part] = -in[2 * (n - i) + 1];
    }
}

GP_SHARED void TYPED(write_line)(const PrimeFft *fft, REAL *restrict out, int64_t line, const REAL *from, int64_t pitch,
                                 int64_t part) {
    const int64_t stored = fft->kind == GP_FFT_FROM_REAL ? fft->length / 2 + 1 : fft->length;
    if (fft->kind == GP_FFT_TO_REAL) {
        for (int64_t i = 0; i < stored; i++)
            out[line * stored + i] = from[i * pitch];
        return;
    }
    for (int64_t i = 0; i < stored; i++) {
        out[2 * (line * stored + i)] = from[i * pitch];
        out[2 * (line * stored + i) + 1] = from[i * pitch + part];
    }
}

GP_SHARED Point TYPED(twiddled)(const Point *x, const REAL *twiddles, int64_t j, int64_t stride) {
    const REAL re = twiddles[2 * j];
    const REAL im = twiddles[2 * j + 1];
    x += j * stride;
    return (Point){x->re * re - x->im * im, x->re * im + x->im * re};
}

/* a + b and a - b. */
GP_SHARED void TYPED(butterfly)(Point a, Point b, Point *sum, Point *difference) {
    *sum = (Point){a.re + b.re, a.im + b.im};
    *difference = (Point){a.re - b.re, a.im - b.im};
}

GP_SHARED void TYPED(radix_4)(const Point *x, int64_t in_stride, const REAL *twiddles, REAL sign, Point *y,
                              int64_t out_stride) {
    Point even[2];
    Point odd[2];
    TYPED(butterfly)(x[0], TYPED(twiddled)(x, twiddles, 2, in_stride), &even[0], &even[1]);
    const Point second = TYPED(twiddled)(x, twiddles, 1, in_stride);
    TYPED(butterfly)(second, TYPED(twiddled)(x, twiddles, 3, in_stride), &odd[0], &odd[1]);
    TYPED(butterfly)(even[0], odd[0], y, y + 2 * out_stride);
    TYPED(butterfly)(even[1], (Point){odd[1].im * -sign, odd[1].re * sign}, y + out_stride, y + 3 * out_stride);
}

/* Opposite inputs share their cosines and sines, and so do opposite outputs. Two pairs of those are summed at once,
 * to keep the adders busy. */
GP_SHARED void TYPED(radix_odd)(const StockhamPass *pass, const Point *x, int64_t in_stride, const REAL *twiddles,
                                Point *y, int64_t out_stride) {
    const int radix = pass->radix;
    const int half = radix / 2;
    Point sums[LARGEST_RADIX / 2];
    Point differences[LARGEST_RADIX / 2];
    Point total = x[0];
    for (int j = 0; j < half; j++) {
        const Point opposite = TYPED(twiddled)(x, twiddles, radix - j - 1, in_stride);
        TYPED(butterfly)(TYPED(twiddled)(x, twiddles, j + 1, in_stride), opposite, &sums[j], &differences[j]);
        total = (Point){total.re + sums[j].re, total.im + sums[j].im};
    }
    y[0] = total;
    for (int first = 0; first < half; first += 2) {
        Point even[2] = {x[0], x[0]};
        Point odd[2] = {0};
        for (int j = 0; j < half; j++) {
            for (int k = 0; k < 2; k++) {
                const REAL *root = (const REAL *)pass->roots + 2 * ((first + k) * half + j);
                even[k].re += sums[j].re * root[0];
                even[k].im += sums[j].im * root[0];
                odd[k].re -= differences[j].im * root[1];
                odd[k].im += differences[j].re * root[1];
            }
        }
        TYPED(butterfly)(even[0], odd[0], y + (first + 1) * out_stride, y + (radix - first - 1) * out_stride);
        if (first + 1 < half)
            TYPED(butterfly)(even[1], odd[1], y + (first + 2) * out_stride, y + (radix - first - 2) * out_stride);
    }
}

GP_VECTORISED static void TYPED(stockham_pass)(const PrimeFft *fft, const StockhamPass *pass, const Point *in,
                                               Point *restrict out) {
    const int64_t stride = fft->length / pass->radix;
    const REAL sign = is_inverse(fft) ? 1 : -1;
    for (int64_t start = 0; start < stride; start += pass->done) {
        for (int64_t k = 0; k < pass->done; k++) {
            const REAL *twiddles = (const REAL *)pass->twiddles + 2 * k * pass->radix;
            const Point *x = in + start + k;
            Point *y = out + start * pass->radix + k;
            if (pass->radix == 2)
                TYPED(butterfly)(x[0], TYPED(twiddled)(x, twiddles, 1, stride), y, y + pass->done);
            else if (pass->radix == 4)
                TYPED(radix_4)(x, stride, twiddles, sign, y, pass->done);
            else
                TYPED(radix_odd)(pass, x, stride, twiddles, y, pass->done);
        }
    }
}

/* Of the lines [first, first + count), at most a vector's. */
static void TYPED(stockham)(const PrimeFft *fft, int64_t first, int64_t count, const REAL *in, REAL *out, Point *work) {
    Point *buffers[] = {work, work + fft->length};
    if (count < LINES) /* stale numbers may be slow ones */
        memset(work, 0, (size_t)fft->length * sizeof *work);
    for (int64_t line = 0; line < count; line++)
        TYPED(read_line)(fft, in, first + line, (REAL *)work + line, 2 * LINES, LINES);
    for (int i = 0; i < fft->pass_count; i++)
        TYPED(stockham_pass)(fft, &fft->passes[i], buffers[i % 2], buffers[(i + 1) % 2]);
    for (int64_t line = 0; line < count; line++)
        TYPED(write_line)(fft, out, first + line, (REAL *)buffers[fft->pass_count % 2] + line, 2 * LINES, LINES);
}

GP_VECTORISED static void TYPED(multiply)(int64_t count, const REAL *x, const REAL *factors, REAL *restrict out) {
    const REAL *crossed = factors + 2 * count;
    for (int64_t i = 0; i < 2 * count; i += 2) {
        out[i] = x[i] * factors[i] + x[i + 1] * crossed[i];
        out[i + 1] = x[i + 1] * factors[i + 1] + x[i] * crossed[i + 1];
    }
}

GP_VECTORISED static void TYPED(bluestein)(const PrimeFft *fft, int64_t line, const REAL *in, REAL *out, REAL *a) {
    REAL *b = a + 2 * fft->padded;
    TYPED(read_line)(fft, in, line, b, 2, 1);
    TYPED(multiply)(fft->length, b, fft->chirp, a);
    memset(a + 2 * fft->length, 0, 2 * (size_t)(fft->padded - fft->length) * sizeof *a);
    FFTW(execute_dft)(fft->forward, (void *)a, (void *)b);
    TYPED(multiply)(fft->padded, b, fft->spectrum, a);
    FFTW(execute_dft)(fft->backward, (void *)a, (void *)b);
    TYPED(multiply)(fft->length, b, fft->chirp, a);
    TYPED(write_line)(fft, out, line, a, 2, 1);
}

static void TYPED(run)(const PrimeFft *fft, int64_t lines, const REAL *in, REAL *out, void *workspace) {
    for (int64_t first = 0; first < lines; first += fft->pass_count ? LINES : 1) {
        if (fft->pass_count)
            TYPED(stockham)(fft, first, MIN(lines - first, LINES), in, out, workspace);
        else
            TYPED(bluestein)(fft, first, in, out, workspace);
    }
}

/* An estimate leaves the workspace alone. It only shows the alignment. */
static void TYPED(make_plans)(PrimeFft *fft, void *workspace) {
    REAL complex *a = workspace;
    fft->forward = FFTW(plan_dft_1d)((int)fft->padded, a, a + fft->padded, FFTW_FORWARD, FFTW_ESTIMATE);
    fft->backward = FFTW(plan_dft_1d)((int)fft->padded, a, a + fft->padded, FFTW_BACKWARD, FFTW_ESTIMATE);
}

static void TYPED(destroy_plans)(const PrimeFft *fft) {
    FFTW(destroy_plan)(fft->forward);
    FFTW(destroy_plan)(fft->backward);
}

#undef Lanes
#undef Point
#undef LINES
