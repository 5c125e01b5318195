/* Chooses the shape of the kernels of resident.rtc.cuh for a window, and compiles them. */
#ifndef KERNELS_RESIDENT_PLAN_H
#define KERNELS_RESIDENT_PLAN_H

#include "ptycho/multislice.h"

#include <math.h>
#include <stdio.h>

/* The constants of cluster_fft.rtc.cuh. All are 0 if the window has no good split. */
typedef struct {
    int blocks, y1, y2, y3, x1, x2;
} ResidentShape;

/* Of a block. A multiprocessor has registers for the most. */
enum { RESIDENT_LEAST_WARPS = 8, RESIDENT_MOST_WARPS = 16 };

static inline int resident_warps(ResidentShape s) {
    return s.y1 * s.y2 / s.blocks;
}

static inline int64_t resident_bytes(ResidentShape s) {
    return (int64_t)resident_warps(s) * s.y3 * s.x1 * (s.x2 | 1) * 2 * (int64_t)sizeof(float);
}

/* The points that the busiest of each multiprocessor's four schedulers takes through three stages, over its fair
 * share. Infinite if the shape does not fit the window. */
static inline double resident_waste(ResidentShape s, const MultisliceArgs *m) {
    const int64_t lines = (int64_t)s.y3 * s.x1;
    if (m->height != (int64_t)s.y1 * s.y2 * s.y3 || m->width != (int64_t)s.x1 * s.x2 || lines > WARP || lines % s.y2)
        return INFINITY;
    const int64_t points = (round_up(lines, s.y1) + lines + s.x2) * WARP * round_up(resident_warps(s), 4) * s.blocks;
    return (double)points / (double)(3 * m->height * m->width);
}

/* A wave is in one block, or else in a cluster of eight. With more waste, passes are as fast. */
static inline ResidentShape resident_shape(const MultisliceArgs *m) {
    const int blocks = m->height * m->width > (int64_t)RESIDENT_MOST_WARPS * WARP * WARP ? 8 : 1;
    const int most_y1 = blocks > 1 ? blocks : RESIDENT_MOST_WARPS;
    ResidentShape best = {0, 0, 0, 0, 0, 0};
    double least_waste = 1.15;
    for (int y1 = RESIDENT_LEAST_WARPS; y1 <= most_y1 && is_smooth(m->height * m->width, 7); y1++) {
        for (int x2 = WARP / 2; x2 <= WARP; x2++) {
            const ResidentShape s = {blocks, y1, blocks, (int)m->height / y1 / blocks, (int)m->width / x2, x2};
            if (resident_waste(s, m) < least_waste) {
                best = s;
                least_waste = resident_waste(s, m);
            }
        }
    }
    return best;
}

/* The clusters that could run at once. */
static inline int resident_clusters(ResidentShape s) {
    return MULTIPROCESSORS * (RESIDENT_MOST_WARPS / resident_warps(s)) / s.blocks;
}

/* One slice has nothing to gain, and few waves would leave most multiprocessors idle. */
static inline bool runs_resident(const gp_stream *stream, const MultisliceArgs *m) {
    const int64_t of_gpus_with_clusters = 200 << 10; /* all that have so much shared memory have them */
    const ResidentShape s = resident_shape(m);
    return m->shifted && m->slices > 1 && s.blocks && 2 * view_count(m) * m->modes >= resident_clusters(s) &&
           (s.blocks > 1 ? of_gpus_with_clusters : resident_bytes(s) + (8 << 10)) <= gp_shared_memory_limit(stream);
}

/* Those of ResidentArgs. */
static inline int64_t resident_counters(const MultisliceArgs *m) {
    return 1 + view_count(m) * (m->modes + m->slices) * resident_shape(m).blocks;
}

static inline gp_module *compile_resident(const gp_stream *stream, const MultisliceArgs *m) {
    const ResidentShape s = resident_shape(m);
    char source[256];
    snprintf(source, sizeof source,
             "#define BLOCKS %d\n"
             "constexpr int Y1 = %d, Y2 = %d, Y3 = %d, X1 = %d, X2 = %d;\n"
             "#include \"ptycho/resident.rtc.cuh\"\n",
             s.blocks, s.y1, s.y2, s.y3, s.x1, s.x2);
    return gp_compile(stream, source);
}

#endif
