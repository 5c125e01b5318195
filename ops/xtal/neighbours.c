#include "xtal/neighbours.h"

#include <string.h>

static const int64_t IDENTITY[SYMOP_SIZE] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};

/* An atom's place among the bins that divide the cell. Bins are hashed, so that empty ones cost nothing. */
typedef struct {
    double fraction[3]; /* within the cell */
    int64_t cell[3], bin[3];
    int32_t next; /* in its bucket, or -1 */
} Filed;

typedef struct {
    const NeighbourSearch *search;
    Cell cell;
    int64_t bins[3], buckets;
    double reach[3]; /* fractional */
    int32_t *heads;
    Filed *filed; /* by atom */
    void (*visit)(void *context, const Neighbours *);
    void *context;
} Finder;

NeighbourSearch neighbour_search(const gp_call *call, int xyz, int offsets, double radius) {
    int64_t *whole = gp_allocate(gp_graph_of(call), 2 * sizeof *whole);
    whole[1] = expect_rows(call, xyz, ANY_LENGTH, 3);
    return (NeighbourSearch){expect_finite(call, xyz), expect_offsets(call, offsets, whole[1]),
                             gp_given(call, offsets) ? gp_known(gp_port(call, offsets)) : whole, radius};
}

static int32_t *bucket_of(const Finder *f, const int64_t bin[3]) {
    uint64_t hash = (((uint64_t)bin[0] * 0x9e3779b1U + (uint64_t)bin[1]) * 0x85ebca6bU + (uint64_t)bin[2]);
    return &f->heads[hash % (uint64_t)f->buckets];
}

static void file_atom(Finder *f, int32_t atom) {
    Filed *own = &f->filed[atom];
    multiply_upper(f->cell.to_fractional, f->search->xyz + 3 * (int64_t)atom, own->fraction);
    for (int i = 0; i < 3; i++) {
        own->cell[i] = (int64_t)floor(own->fraction[i]);
        own->fraction[i] -= floor(own->fraction[i]);
        own->bin[i] = lesser((int64_t)(own->fraction[i] * (double)f->bins[i]), f->bins[i] - 1);
    }
    int32_t *head = bucket_of(f, own->bin);
    own->next = *head;
    *head = atom;
}

/* An atom meets its own copy twice: by an operator, and by its inverse. */
static bool is_repeat(const Neighbours *pair) {
    int64_t inverse[SYMOP_SIZE];
    symop_invert(pair->symop, inverse);
    return !pair->is_copy || memcmp(pair->symop, inverse, sizeof inverse) > 0;
}

/* `image` is the fractional position of the copy of `far`, and `unwrapped` a bin about it. */
static void search_bin(const Finder *f, int32_t far, const int64_t *symop, const double image[3],
                       const int64_t unwrapped[3]) {
    int64_t bin[3], cell[3];
    for (int i = 0; i < 3; i++) {
        bin[i] = wrapped(unwrapped[i], f->bins[i]);
        cell[i] = (unwrapped[i] - bin[i]) / f->bins[i];
    }
    for (int32_t near = *bucket_of(f, bin); near >= 0; near = f->filed[near].next) {
        const Filed *other = &f->filed[near];
        double step[3], r[3];
        for (int i = 0; i < 3; i++)
            step[i] = image[i] - (double)cell[i] - other->fraction[i];
        multiply_upper(f->cell.to_cartesian, step, r);
        if (dot3(r, r) > f->search->radius * f->search->radius || memcmp(other->bin, bin, sizeof bin) != 0)
            continue;
        Neighbours pair = {near, far, sqrt(dot3(r, r))};
        memcpy(pair.symop, symop, sizeof pair.symop);
        for (int i = 0; i < 3; i++)
            pair.symop[4 * i + 3] += SYMOP_STEPS * (other->cell[i] - cell[i]);
        pair.is_copy = memcmp(pair.symop, IDENTITY, sizeof IDENTITY) != 0;
        if (near < far || !is_repeat(&pair))
            f->visit(f->context, &pair);
    }
}

static void search_about(const Finder *f, int32_t far, const int64_t *symop) {
    double own[3], image[3];
    int64_t low[3], high[3], bin[3];
    multiply_upper(f->cell.to_fractional, f->search->xyz + 3 * (int64_t)far, own);
    symop_on_position(symop, own, image);
    for (int i = 0; i < 3; i++) {
        low[i] = (int64_t)floor((image[i] - f->reach[i]) * (double)f->bins[i]);
        high[i] = (int64_t)floor((image[i] + f->reach[i]) * (double)f->bins[i]);
    }
    for (bin[0] = low[0]; bin[0] <= high[0]; bin[0]++)
        for (bin[1] = low[1]; bin[1] <= high[1]; bin[1]++)
            for (bin[2] = low[2]; bin[2] <= high[2]; bin[2]++)
                search_bin(f, far, symop, image, bin);
}

/* Outside a crystal, a cell too large for any copy to come near. */
static Cell cell_for(gp_graph *graph, const NeighbourSearch *search) {
    double largest = 0;
    for (int64_t i = 0; i < 3 * search->offsets[search->members]; i++)
        largest = fmax(largest, fabs(search->xyz[i]));
    if (largest > 1e7)
        gp_fail(graph, "an atom lies %g angstroms from the origin", largest);
    const double edge = 2 * (largest + search->radius) + 1;
    return search->cell ? *search->cell : cell_make((double[]){edge, edge, edge, 90, 90, 90});
}

void neighbours_visit(gp_graph *graph, const NeighbourSearch *search, void (*visit)(void *context, const Neighbours *),
                      void *context) {
    const int64_t count = search->offsets[search->members];
    Finder f = {search,
                cell_for(graph, search),
                .heads = gp_allocate(graph, (size_t)(2 * count + 1) * sizeof(int32_t)),
                .filed = gp_allocate(graph, (size_t)count * sizeof(Filed)),
                visit,
                context};
    for (int i = 0; i < 3; i++) {
        f.reach[i] = search->radius * cell_fraction_per_length(&f.cell, i);
        if (f.reach[i] > 16)
            gp_fail(graph, "the cell is too thin for a search within %g angstroms", search->radius);
        f.bins[i] = (int64_t)fmax(1, fmin(1 / f.reach[i], 1e9));
    }
    for (const int64_t *range = search->offsets; range < search->offsets + search->members; range++) {
        f.buckets = 2 * (range[1] - range[0]) + 1;
        memset(f.heads, -1, (size_t)f.buckets * sizeof *f.heads);
        for (int32_t far = (int32_t)range[0]; far < range[1]; far++) {
            file_atom(&f, far);
            for (int64_t s = 0; s < (search->cell ? search->operators : 1); s++)
                search_about(&f, far, search->cell ? search->symops + s * SYMOP_SIZE : IDENTITY);
        }
    }
}

Adjacency adjacency_make(gp_graph *graph, int64_t atoms, const int64_t *pairs, int64_t count) {
    Adjacency a = {gp_allocate(graph, (size_t)(atoms + 2) * sizeof(int32_t)),
                   gp_allocate(graph, (size_t)(2 * count) * sizeof(int32_t))};
    for (int64_t end = 0; end < 2 * count; end++)
        a.starts[pairs[end] + 2]++;
    for (int64_t atom = 0; atom < atoms; atom++)
        a.starts[atom + 2] += a.starts[atom + 1];
    for (int64_t end = 0; end < 2 * count; end++)
        a.atoms[a.starts[pairs[end] + 1]++] = (int32_t)pairs[end ^ 1];
    return a;
}
