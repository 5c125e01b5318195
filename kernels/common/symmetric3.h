/* Vectors of three, and symmetric 3 by 3 matrices stored as (11, 22, 33, 12, 13, 23). */
#ifndef KERNELS_SYMMETRIC3_H
#define KERNELS_SYMMETRIC3_H

#include "common/kernel.h"

#include <math.h>

GP_SHARED int symmetric_place(int row, int column) {
    return row == column ? row : 2 + row + column;
}

GP_SHARED double dot3(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

GP_SHARED void cross3(const double a[3], const double b[3], double out[3]) {
    for (int i = 0; i < 3; i++)
        out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

GP_SHARED void difference3(const double a[3], const double b[3], double out[3]) {
    for (int i = 0; i < 3; i++)
        out[i] = a[i] - b[i];
}

/* out = s v */
GP_SHARED void symmetric_apply(const double s[6], const double v[3], double out[3]) {
    for (int i = 0; i < 3; i++)
        out[i] = s[symmetric_place(i, 0)] * v[0] + s[symmetric_place(i, 1)] * v[1] + s[symmetric_place(i, 2)] * v[2];
}

/* out = a s a^T */
GP_SHARED void symmetric_transform(const double a[3][3], const double s[6], double out[6]) {
    for (int i = 0; i < 3; i++) {
        double row[3] = {0, 0, 0};
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++)
                row[j] += a[i][k] * s[symmetric_place(k, j)];
        for (int j = i; j < 3; j++)
            out[symmetric_place(i, j)] = dot3(row, a[j]);
    }
}

/* Sets `adjugate` to the inverse times the determinant, which it returns. */
GP_SHARED double symmetric_adjugate(const double s[6], double adjugate[6]) {
    adjugate[0] = s[1] * s[2] - s[5] * s[5];
    adjugate[3] = s[4] * s[5] - s[3] * s[2];
    adjugate[1] = s[0] * s[2] - s[4] * s[4];
    adjugate[4] = s[3] * s[5] - s[4] * s[1];
    adjugate[2] = s[0] * s[1] - s[3] * s[3];
    adjugate[5] = s[3] * s[4] - s[5] * s[0];
    return s[0] * adjugate[0] + s[3] * adjugate[3] + s[4] * adjugate[4];
}

GP_SHARED bool symmetric_is_positive(const double s[6]) {
    double adjugate[6];
    return symmetric_adjugate(s, adjugate) > 0 && adjugate[2] > 0 && s[0] > 0;
}

/* The unit eigenvector of the least eigenvalue of a matrix that has no negative one, by Jacobi's rotations. */
GP_SHARED void symmetric_least_axis(const double s[6], double axis[3]) {
    double m[6] = {s[0], s[1], s[2], s[3], s[4], s[5]}, axes[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    for (int sweep = 0; sweep < 12 && fabs(m[3]) + fabs(m[4]) + fabs(m[5]) > 1e-15 * (m[0] + m[1] + m[2]); sweep++) {
        for (int p = 0; p < 3; p++) {
            const int q = (p + 1) % 3, r = (p + 2) % 3;
            const int pq = symmetric_place(p, q), pr = symmetric_place(p, r), qr = symmetric_place(q, r);
            double gap = (m[q] - m[p]) / 2, root = sqrt(gap * gap + m[pq] * m[pq]);
            double tangent = root > 0 ? m[pq] / (gap + copysign(root, gap)) : 0;
            double cosine = 1 / sqrt(1 + tangent * tangent), sine = tangent * cosine, old = m[pr];
            m[p] -= tangent * m[pq];
            m[q] += tangent * m[pq];
            m[pq] = 0;
            m[pr] = cosine * old - sine * m[qr];
            m[qr] = sine * old + cosine * m[qr];
            for (int i = 0; i < 3; i++) {
                old = axes[p][i];
                axes[p][i] = cosine * old - sine * axes[q][i];
                axes[q][i] = sine * old + cosine * axes[q][i];
            }
        }
    }
    for (int i = 0; i < 3; i++)
        axis[i] = m[0] <= m[1] && m[0] <= m[2] ? axes[0][i] : m[1] <= m[2] ? axes[1][i] : axes[2][i];
}

#endif
