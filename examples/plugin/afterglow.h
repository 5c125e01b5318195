/* The maths of `afterglow`, which the CPU and the GPU share. Pixels are independent, so no sum depends on threads. */
#ifndef AFTERGLOW_H
#define AFTERGLOW_H

#include <gradpipe_kernel.h>

typedef struct {
    bool is_double;
    int64_t frames, pixels;
    const void *x, *decay; /* [frames, pixels], [pixels] */
    void *y;               /* [frames, pixels] */
    const void *dy;        /* NULL in the forward pass */
    void *dx, *d_decay;    /* NULL unless wanted */
} Afterglow;

GP_SHARED double load(const Afterglow *a, const void *array, int64_t i) {
    return a->is_double ? ((const double *)array)[i] : ((const float *)array)[i];
}

GP_SHARED void store(const Afterglow *a, void *array, int64_t i, double value) {
    if (array && a->is_double)
        ((double *)array)[i] = value;
    else if (array)
        ((float *)array)[i] = (float)value;
}

/* y[t] = x[t] + decay y[t - 1] */
GP_SHARED void forward_pixel(const Afterglow *a, int64_t pixel) {
    double glow = 0;
    for (int64_t i = pixel; i < a->frames * a->pixels; i += a->pixels) {
        glow = load(a, a->x, i) + load(a, a->decay, pixel) * glow;
        store(a, a->y, i, glow);
    }
}

/* dx[t] = dy[t] + decay dx[t + 1], and d_decay is the sum of dx[t] y[t - 1]. */
GP_SHARED void backward_pixel(const Afterglow *a, int64_t pixel) {
    double dx = 0, d_decay = 0;
    for (int64_t i = (a->frames - 1) * a->pixels + pixel; i >= 0; i -= a->pixels) {
        dx = load(a, a->dy, i) + load(a, a->decay, pixel) * dx;
        store(a, a->dx, i, dx);
        d_decay += i < a->pixels ? 0 : dx * load(a, a->y, i - a->pixels);
    }
    store(a, a->d_decay, pixel, d_decay);
}

GP_SHARED void afterglow_pixel(const Afterglow *a, int64_t pixel) {
    if (a->dy)
        backward_pixel(a, pixel);
    else
        forward_pixel(a, pixel);
}

#ifdef __cplusplus
extern "C"
#endif
    void
    afterglow_on_gpu(const gp_stream *stream, const Afterglow *a);

#endif
