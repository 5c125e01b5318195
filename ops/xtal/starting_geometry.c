/* Restraints for atoms that no dictionary covers, read off their coordinates. */
#include "xtal/radii.h"
#include "xtal/restraint_tables.h"

static const double BOND_SIGMA = 0.02, ANGLE_SIGMA = 2, VOLUME_SIGMA = 0.2, TORSION_SIGMA = 5;
static const double BOND_SLACK = 0.45, LONGEST_BOND = 2.6, LONGEST_CONJUGATED = 1.42, FLAT_DEGREES = 30;

typedef struct {
    const AtomicModel *model;
    Tables *tables;
    bool takes_all; /* or hydrogens alone */
    bool *bonded, *taken_in;
    Adjacency bonds;
} Reading;

static void arm(const AtomicModel *model, int64_t from, int64_t to, double out[3]) {
    difference3(model->xyz + 3 * to, model->xyz + 3 * from, out);
}

static void consider_bond(void *context, const Neighbours *pair) {
    const Reading *r = context;
    const AtomicModel *model = r->model;
    const int32_t a = pair->near, b = pair->far, first = model->element[a], second = model->element[b];
    const bool has_hydrogen = first == HYDROGEN || second == HYDROGEN;
    if ((r->bonded[a] && r->bonded[b]) || (!has_hydrogen && !r->takes_all) || !coexist(model, a, b) ||
        element_is_metal(first) || element_is_metal(second) || (first == HYDROGEN && second == HYDROGEN) ||
        (has_hydrogen && model->residue[a] != model->residue[b]) ||
        pair->distance > element_covalent_radius(first) + element_covalent_radius(second) + BOND_SLACK)
        return;
    APPEND(&r->tables->atoms[BOND], int32_t, a, b);
    APPEND(&r->tables->parameters[BOND], double, pair->distance, BOND_SIGMA);
    r->taken_in[a] |= !r->bonded[a];
    r->taken_in[b] |= !r->bonded[b];
}

/* Every angle at the atom, and the volume of its first three arms, which keeps a hand or a flat centre. */
static void restrain_centre(const Reading *r, int32_t centre) {
    const int32_t *begin = r->bonds.atoms + r->bonds.starts[centre],
                  *end = r->bonds.atoms + r->bonds.starts[centre + 1];
    double u[3], v[3], w[3], normal[3];
    for (const int32_t *b = begin; b < end; b++) {
        for (const int32_t *a = begin; a < b; a++) {
            if (!coexist(r->model, *a, *b) || !(r->taken_in[*a] || r->taken_in[*b] || r->taken_in[centre]))
                continue;
            arm(r->model, centre, *a, u);
            arm(r->model, centre, *b, v);
            cross3(u, v, normal);
            APPEND(&r->tables->atoms[ANGLE], int32_t, *a, centre, *b);
            APPEND(&r->tables->parameters[ANGLE], double, atan2(sqrt(dot3(normal, normal)), dot3(u, v)) * 180 / PI,
                   ANGLE_SIGMA);
            const int32_t *c = b + 1;
            while (c < end && !(coexist(r->model, *a, *c) && coexist(r->model, *b, *c)))
                c++;
            if (c == end || a != begin)
                continue;
            arm(r->model, centre, *c, w);
            APPEND(&r->tables->atoms[CHIRAL], int32_t, centre, *a, *b, *c);
            APPEND(&r->tables->parameters[CHIRAL], double, dot3(normal, w), VOLUME_SIGMA, 0);
        }
    }
}

/* A short bond whose torsions are near 0 or 180 degrees is conjugated, as in a peptide or a ring, and stays flat. */
static void restrain_twist(const Reading *r, int32_t b, int32_t c) {
    double u[3], v[3], w[3], near[3], far[3];
    arm(r->model, b, c, v);
    for (int32_t i = r->bonds.starts[b]; i < r->bonds.starts[b + 1] && sqrt(dot3(v, v)) < LONGEST_CONJUGATED; i++) {
        for (int32_t j = r->bonds.starts[c]; j < r->bonds.starts[c + 1]; j++) {
            const int32_t a = r->bonds.atoms[i], d = r->bonds.atoms[j];
            arm(r->model, a, b, u);
            arm(r->model, c, d, w);
            cross3(u, v, near);
            cross3(v, w, far);
            const double torsion = atan2(sqrt(dot3(v, v)) * dot3(u, far), dot3(near, far)) * 180 / PI;
            if (a == c || d == b || a == d || !coexist(r->model, a, d) || !coexist(r->model, a, c) ||
                !coexist(r->model, b, d) || fabs(remainder(torsion, 180)) > FLAT_DEGREES)
                continue;
            APPEND(&r->tables->atoms[TORSION], int32_t, a, b, c, d);
            APPEND(&r->tables->parameters[TORSION], double, torsion, TORSION_SIGMA, 1);
        }
    }
}

static int64_t *widened(gp_graph *graph, const int32_t *values, size_t count) {
    int64_t *wide = gp_allocate(graph, count * sizeof *wide);
    for (size_t i = 0; i < count; i++)
        wide[i] = values[i];
    return wide;
}

void visit_model(gp_graph *graph, const AtomicModel *model, double radius,
                 void (*visit)(void *context, const Neighbours *), void *context) {
    const NeighbourSearch search = {model->xyz, model->members,
                                    widened(graph, model->offsets, (size_t)model->members + 1), radius};
    neighbours_visit(graph, &search, visit, context);
}

void restrain_to_start(gp_graph *graph, const AtomicModel *model, bool takes_all, Tables *tables) {
    Reading r = {model, tables, takes_all, gp_allocate(graph, (size_t)model->atoms),
                 gp_allocate(graph, (size_t)model->atoms)};
    const TableBuilder *bonds = &tables->atoms[BOND];
    const size_t known = bonds->used / sizeof(int32_t);
    for (size_t end = 0; end < known; end++)
        r.bonded[((const int32_t *)bonds->data)[end]] = true;
    visit_model(graph, model, LONGEST_BOND, consider_bond, &r);

    const size_t ends = bonds->used / sizeof(int32_t);
    const int64_t *pairs = widened(graph, bonds->data, ends);
    r.bonds = adjacency_make(graph, model->atoms, pairs, (int64_t)ends / 2);
    for (size_t end = known; end < ends; end += 2)
        restrain_twist(&r, (int32_t)pairs[end], (int32_t)pairs[end + 1]);
    for (int32_t atom = 0; atom < model->atoms; atom++)
        restrain_centre(&r, atom);
}
