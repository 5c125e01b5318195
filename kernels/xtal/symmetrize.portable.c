#include "xtal/symmetrize.h"
#include "common/portable.h"

/* With at most 2^14 voxels a side, the indices stay within 32 bits. */
GP_SHARED void add_images(const SymmetrizeArgs *args, int64_t voxel) {
    const int64_t *n = args->grid, row = voxel / n[2], plane = row / n[1], member = plane / n[0];
    const int32_t x = (int32_t)(plane % n[0]), y = (int32_t)(row % n[1]), z = (int32_t)(voxel % n[2]);
    const int32_t *map = args->maps;
    real sum = 0;
    for (int64_t s = 0; s < args->operators; s++) {
        int64_t image = member;
        for (int i = 0; i < 3; i++, map += 4)
            image = image * n[i] + (uint32_t)(map[0] * x + map[1] * y + map[2] * z + map[3]) % (uint32_t)n[i];
        sum += ((const real *)args->in)[image];
    }
    ((real *)args->out)[voxel] = sum;
}

DEFINE_PASS(add_images, SymmetrizeArgs)

PORTABLE_KERNEL(symmetrize, SymmetrizeArgs) {
    add_images_pass(stream, args, args->members * args->grid[0] * args->grid[1] * args->grid[2]);
}
