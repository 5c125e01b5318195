#include "xtal/symmetry.h"

static int64_t cofactor(const int64_t *m, int64_t row, int64_t column) {
    const int64_t *a = m + (row + 1) % 3 * 4, *b = m + (row + 2) % 3 * 4;
    return a[(column + 1) % 3] * b[(column + 2) % 3] - a[(column + 2) % 3] * b[(column + 1) % 3];
}

int64_t symop_determinant(const int64_t *m) {
    return m[0] * cofactor(m, 0, 0) + m[1] * cofactor(m, 0, 1) + m[2] * cofactor(m, 0, 2);
}

/* The determinant is 1 or -1, and so its own inverse. */
void symop_invert(const int64_t symop[SYMOP_SIZE], int64_t inverse[SYMOP_SIZE]) {
    for (int64_t i = 0; i < 3; i++) {
        inverse[4 * i + 3] = 0;
        for (int64_t j = 0; j < 3; j++) {
            inverse[4 * i + j] = symop_determinant(symop) * cofactor(symop, j, i);
            inverse[4 * i + 3] -= inverse[4 * i + j] * symop[4 * j + 3];
        }
    }
}

bool symop_same_rotation(const int64_t *a, const int64_t *b) {
    bool same = true;
    for (int i = 0; i < SYMOP_SIZE && same; i++)
        same = i % 4 == 3 || a[i] == b[i];
    return same;
}

void cartesian_operator(const Cell *cell, const double fractional[SYMOP_SIZE], double cartesian[SYMOP_SIZE]) {
    for (int i = 0; i < SYMOP_SIZE; i++) {
        cartesian[i] = 0;
        for (int64_t k = 0; k < 3; k++) {
            const double *row = fractional + 4 * k;
            double entry = i % 4 == 3 ? row[3] : 0;
            for (int l = 0; l < 3 && i % 4 < 3; l++)
                entry += row[l] * cell->to_fractional[l][i % 4];
            cartesian[i] += cell->to_cartesian[i / 4][k] * entry;
        }
    }
}

ReflectionSymmetry reflection_symmetry(const int64_t *symops, int64_t operators, const int64_t h[3]) {
    ReflectionSymmetry own = {0};
    for (const int64_t *symop = symops; symop < symops + operators * SYMOP_SIZE; symop += SYMOP_SIZE) {
        int64_t image[3];
        const int phase = symop_on_reflection(symop, h, image);
        own.centric |= image[0] == -h[0] && image[1] == -h[1] && image[2] == -h[2];
        if (image[0] != h[0] || image[1] != h[1] || image[2] != h[2])
            continue;
        const int64_t *earlier = symops;
        while (!symop_same_rotation(earlier, symop))
            earlier += SYMOP_SIZE;
        own.fixing++;
        own.epsilon += earlier == symop;
        own.absent |= phase != 0;
    }
    return own;
}
