/* What is worked out from symmetry operators on the host. */
#ifndef OPS_XTAL_SYMMETRY_H
#define OPS_XTAL_SYMMETRY_H

#include "xtal/cell.h"

int64_t symop_determinant(const int64_t *m);
void symop_invert(const int64_t symop[SYMOP_SIZE], int64_t inverse[SYMOP_SIZE]);
bool symop_same_rotation(const int64_t *a, const int64_t *b);

/* Of a matrix and a shift in fractional coordinates. */
void cartesian_operator(const Cell *cell, const double fractional[SYMOP_SIZE], double cartesian[SYMOP_SIZE]);

typedef struct {
    int fixing;  /* operators that leave it alone */
    int epsilon; /* the distinct rotations among them */
    bool centric, absent;
} ReflectionSymmetry;

ReflectionSymmetry reflection_symmetry(const int64_t *symops, int64_t operators, const int64_t h[3]);

#endif
