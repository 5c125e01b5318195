/* The loops of products.h. The file of a vector level first defines:
 *
 *     TARGET        the attribute of its functions
 *     Vector        a divisor of a run
 *     multiply_add  of a vector by a vector
 *     COLUMNS       as many as leave room in the registers for PANEL times as many sums */
#ifndef KERNELS_CONV_PRODUCTS_LOOPS_H
#define KERNELS_CONV_PRODUCTS_LOOPS_H

#include "common/unrolled.h"
#include "conv/products.h"

#include <string.h>

enum { LANES = sizeof(Vector) / sizeof(real), VECTORS_OF_RUN = RUN / LANES };
enum { LONE_COLUMNS = 8 }; /* for a panel of 1: enough sums to hide the latency of each */

TARGET GP_SHARED Vector load(const real *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

TARGET GP_SHARED void store(Vector vector, real *to) {
    memcpy(to, &vector, sizeof vector);
}

/* A panel of outputs at `columns` vectors of pixels, from vector `first` on. */
TARGET GP_SHARED void add_terms_at(int panel, int columns, const Product *product, int first, const real *weights,
                                   real *pixels, bool is_first) {
    const real *patch[LONE_COLUMNS];
    Vector sums[PANEL][LONE_COLUMNS];
    FOR_UNROLLED (c, columns) {
        const int lane = (first + c) % VECTORS_OF_RUN * LANES;
        patch[c] = product->patch + product->starts[(first + c) / VECTORS_OF_RUN] + lane;
        FOR_UNROLLED (r, panel)
            sums[r][c] = (Vector){0};
    }
    for (int64_t term = 0; term < product->terms; term++) {
        Vector inputs[LONE_COLUMNS];
        FOR_UNROLLED (c, columns)
            inputs[c] = load(patch[c] + product->offsets[term]);
        FOR_UNROLLED (r, panel) {
            const Vector weight = weights[term * panel + r] - (Vector){0}; /* in every lane */
            FOR_UNROLLED (c, columns)
                sums[r][c] = multiply_add(weight, inputs[c], sums[r][c]);
        }
    }
    const int64_t pitch = product->pitch;
    FOR_UNROLLED (r, panel) {
        FOR_UNROLLED (c, columns) {
            real *to = pixels + r * pitch + (int64_t)(first + c) * LANES;
            if (!is_first)
                sums[r][c] += load(to);
            store(sums[r][c], to);
        }
    }
}

/* Goes on from vector `first` while `columns` are left, and returns where it stops. */
TARGET GP_SHARED int add_terms_from(int panel, int columns, const Product *product, int first, const real *weights,
                                    int64_t all_terms, bool is_first) {
    for (; first + columns <= product->runs * VECTORS_OF_RUN; first += columns)
        for (int output = 0; output < product->outputs; output += panel)
            add_terms_at(panel, columns, product, first, weights + output * all_terms,
                         product->pixels + output * product->pitch, is_first);
    return first;
}

TARGET static void conv_add_terms(const Product *product, const real *weights, int64_t all_terms, bool is_first) {
    if (product->panel == PANEL) {
        int done = add_terms_from(PANEL, COLUMNS, product, 0, weights, all_terms, is_first);
        done = add_terms_from(PANEL, 2, product, done, weights, all_terms, is_first);
        add_terms_from(PANEL, 1, product, done, weights, all_terms, is_first);
    } else {
        const int done = add_terms_from(1, LONE_COLUMNS, product, 0, weights, all_terms, is_first);
        add_terms_from(1, 1, product, done, weights, all_terms, is_first);
    }
}

TARGET GP_SHARED real sum_of_run(const real *run) {
    typedef real Quarter __attribute__((vector_size(16)));
    Quarter quarters[4];
    memcpy(quarters, run, sizeof quarters);
    const Quarter lanes = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    real sum = 0;
    FOR_UNROLLED (lane, RUN / 4)
        sum += lanes[lane];
    return sum;
}

/* A panel of outputs for `columns` terms, from term `first` on. Each place in a run has a sum of its own. */
TARGET GP_SHARED void add_slopes_at(int panel, int columns, const Product *product, int first, const real *pixels,
                                    double (*slopes)[MOST_TERMS]) {
    _Alignas(64) real totals[PANEL][LONE_COLUMNS][RUN];
    for (int lane = 0; lane < RUN; lane += LANES) {
        const real *patch[LONE_COLUMNS];
        Vector sums[PANEL][LONE_COLUMNS];
        FOR_UNROLLED (c, columns) {
            patch[c] = product->patch + product->offsets[first + c] + lane;
            FOR_UNROLLED (r, panel)
                sums[r][c] = (Vector){0};
        }
        for (int64_t run = 0; run < product->runs; run++) {
            Vector inputs[LONE_COLUMNS];
            FOR_UNROLLED (c, columns)
                inputs[c] = load(patch[c] + product->starts[run]);
            FOR_UNROLLED (r, panel) {
                const Vector weight = load(pixels + r * product->pitch + run * RUN + lane);
                FOR_UNROLLED (c, columns)
                    sums[r][c] = multiply_add(weight, inputs[c], sums[r][c]);
            }
        }
        FOR_UNROLLED (r, panel) {
            FOR_UNROLLED (c, columns)
                store(sums[r][c], &totals[r][c][lane]);
        }
    }
    for (int r = 0; r < panel; r++)
        for (int c = 0; c < columns; c++)
            slopes[r][first + c] += sum_of_run(totals[r][c]);
}

TARGET GP_SHARED void add_slopes_of(int panel, int columns, const Product *product, double (*slopes)[MOST_TERMS]) {
    for (int output = 0; output < product->outputs; output += panel) {
        const real *pixels = product->pixels + output * product->pitch;
        int term = 0;
        for (; term + columns <= product->terms; term += columns)
            add_slopes_at(panel, columns, product, term, pixels, slopes + output);
        for (; term + 3 <= product->terms; term += 3)
            add_slopes_at(panel, 3, product, term, pixels, slopes + output);
        for (; term < product->terms; term++)
            add_slopes_at(panel, 1, product, term, pixels, slopes + output);
    }
}

TARGET static void conv_add_slopes(const Product *product, double (*slopes)[MOST_TERMS]) {
    if (product->panel == PANEL)
        add_slopes_of(PANEL, COLUMNS, product, slopes);
    else
        add_slopes_of(1, LONE_COLUMNS, product, slopes);
}

#endif
