/* Pairs of atoms within a distance, by cell lists: the time is linear in the number of atoms. */
#ifndef OPS_XTAL_NEIGHBOURS_H
#define OPS_XTAL_NEIGHBOURS_H

#include "xtal/arguments.h"

/* Atom `near` as it is, and a copy of atom `far`. */
typedef struct {
    int32_t near, far; /* near <= far */
    double distance;
    bool is_copy;
    int64_t symop[SYMOP_SIZE]; /* that makes the copy, with its lattice shift */
} Neighbours;

typedef struct {
    const double *xyz;
    int64_t members;
    const int64_t *offsets; /* [members + 1]; atoms of different members are never neighbours */
    double radius;
    const Cell *cell; /* NULL outside a crystal */
    const int64_t *symops;
    int64_t operators;
} NeighbourSearch;

/* Of a constant [N, 3] port and an optional `offsets` port, outside a crystal. */
NeighbourSearch neighbour_search(const gp_call *call, int xyz, int offsets, double radius);
/* Visits each pair once, in ascending order of `far`. */
void neighbours_visit(gp_graph *graph, const NeighbourSearch *search, void (*visit)(void *context, const Neighbours *),
                      void *context);

/* For each atom, those that it is paired with. */
typedef struct {
    int32_t *starts, *atoms;
} Adjacency;

Adjacency adjacency_make(gp_graph *graph, int64_t atoms, const int64_t *pairs, int64_t count);

#endif
