/* Nearly uniform sets of rotations: C. F. F. Karney, J. Mol. Graph. Model. 25, 595 (2007), section 8. A body-centred
 * lattice fills the cell of quaternions nearest the identity, and the 24 rotations of a cube carry it everywhere. */
#include "fit/family.h"

typedef struct {
    double covering_degrees, delta, sigma;
} Lattice;

/* The constants are from Karney's orientation library: Copyright (c) 2006-2015 Charles Karney, SRI International,
 * under the MIT licence. */
static const Lattice LATTICES[] = {
    {62.8, 0.7, 0.0},      {36.47, 0.26091, 7.0},  {20.83, 0.33582, 0.0},  {16.29, 0.2597, 0.0},
    {12.29, 0.19415, 0.0}, {9.72, 0.15167, 1.86},  {8.17, 0.12599, 1.86},  {7.4, 0.11607, 0.0},
    {6.6, 0.1033, 0.0},    {6.48, 0.09999, 0.0},   {5.75, 0.08993, 0.0},   {5.27, 0.08249, 0.0},
    {4.71, 0.07359, 0.0},  {4.37, 0.06836, 0.0},   {4.0, 0.06248, 0.0},    {3.74, 0.05837, 0.0},
    {3.53, 0.05514, 0.0},  {3.26, 0.05094, 0.0},   {3.102, 0.048456, 0.0}, {2.767, 0.043215, 0.0},
    {2.497, 0.039, 0.0},   {2.282, 0.035641, 0.0}, {1.962, 0.030633, 0.0}, {1.701, 0.026563, 0.0},
    {1.388, 0.021669, 0.0}};

/* In descending order of their elements, row by row. */
static void add_cube_images(TableBuilder *rotations, const double r[3][3]) {
    static const int choices[6][2] = {{0, 1}, {1, 1}, {2, 1}, {2, -1}, {1, -1}, {0, -1}}; /* a row's column and sign */
    for (int i = 0; i < 36; i++) {
        const int *first = choices[i / 6], *second = choices[i % 6];
        if (first[0] == second[0])
            continue;
        const int handedness = second[0] == (first[0] + 1) % 3 ? 1 : -1;
        const int *rows[] = {first, second, (int[]){3 - first[0] - second[0], first[1] * second[1] * handedness}};
        for (int row = 0; row < 3; row++)
            for (int column = 0; column < 3; column++)
                APPEND(rotations, double, rows[row][1] * r[rows[row][0]][column] + 0.0); /* never -0 */
    }
}

static void add_point(TableBuilder *rotations, const Lattice *lattice, const int steps[3]) {
    double p[3], sum = 0, largest = 0;
    for (int i = 0; i < 3; i++) {
        p[i] = steps[i] * lattice->delta / 2;
        p[i] = lattice->sigma > 0 ? sinh(lattice->sigma * p[i]) / lattice->sigma : p[i];
        sum += fabs(p[i]);
        largest = fmax(largest, fabs(p[i]));
    }
    if (largest >= sqrt(2) - 1 || sum >= 1)
        return;
    const double x = p[0], y = p[1], z = p[2], s = 2 / (1 + x * x + y * y + z * z);
    const double r[3][3] = {{1 - s * (y * y + z * z), s * (x * y - z), s * (x * z + y)},
                            {s * (x * y + z), 1 - s * (x * x + z * z), s * (y * z - x)},
                            {s * (x * z - y), s * (y * z + x), 1 - s * (x * x + y * y)}};
    add_cube_images(rotations, r);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const double angle = gp_real_setting(call, 0);
    const Lattice *lattice = LATTICES;
    for (const Lattice *other = LATTICES; other < LATTICES + sizeof LATTICES / sizeof *other; other++)
        lattice = fabs(other->covering_degrees - angle) < fabs(lattice->covering_degrees - angle) ? other : lattice;
    TableBuilder rotations = {graph};
    const int most = (int)(1 / lattice->delta);
    for (int k = -most; k <= most; k++)
        for (int l = -most; l <= most; l++)
            for (int m = -most; m <= most; m++)
                if ((k - l) % 2 == 0 && (k - m) % 2 == 0)
                    add_point(&rotations, lattice, (int[]){k, l, m});
    gp_value *rows = table_reals(&rotations, gp_precision(graph), 9);
    gp_set_result(call, 0, gp_reshape(rows, 3, (int64_t[]){gp_type_of(rows)->shape[0], 3, 3}));
}

const gp_op ROTATION_SET = {
    .name = "rotation_set",
    .help = "Rotations such that any other is within about an angle of one of them: Karney's sets, as in PowerFit. "
            "20 degrees give 648, 10 give 7,416, and 5 give 53,256.",
    .examples = {"rotation_set(angle=60)"},
    .parameters = (const gp_parameter[]){{"angle", "in degrees; the nearest set from 1.4 to 62.8 is taken", GP_REAL,
                                          .preset = "10", .min = 0.1, .max = 360},
                                         {0}},
    .outputs = (const gp_output[]){{"rotations", "[B, 3, 3]"}, {0}},
    .build = build,
};
