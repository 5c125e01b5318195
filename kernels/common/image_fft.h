/* Unnormalised FFTs of one complex float32 image on one CPU thread, so that it stays in that thread's cache.
 * The output may be the input. */
#ifndef KERNELS_IMAGE_FFT_H
#define KERNELS_IMAGE_FFT_H

#include "common/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ImageFft ImageFft;

bool image_fft_suits(int64_t height, int64_t width);
int64_t image_fft_plan_bytes(int64_t height, int64_t width);
int64_t image_fft_scratch_bytes(int64_t height, int64_t width); /* for each transform that runs at one time */

/* `factors`, complex [height, width], are those of filter_image, and may be NULL without it. */
const ImageFft *plan_image_fft(void *memory, int64_t height, int64_t width, const void *factors, bool conjugated);

void transform_image(const ImageFft *fft, gp_fft_kind kind, const void *in, void *out, void *scratch);
/* Multiplies the image's spectrum by the factors. This one is normalised. */
void filter_image(const ImageFft *fft, const void *in, void *out, void *scratch);

#ifdef __cplusplus
}
#endif

#endif
