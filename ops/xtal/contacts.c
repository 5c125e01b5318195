#include "bridge/bridge.h"
#include "xtal/neighbours.h"
#include "xtal/radii.h"

enum { XYZ, ELEMENT, BOND, SYMOPS, CONFORMER, OCC, MATE_BOND, OFFSETS, CELL, RADIUS };
enum { FURTHEST_BONDS = 3 };

static const double SIGMA = 0.2, CLOSE_APPROACH = 2.6, OVERLAP = 0.1, SAME_SITE = 0.8;

/* How many bonds lead from the atom `from` to another, or to a copy of it. */
typedef struct {
    int32_t from, bonds;
} Path;

typedef struct {
    const Cell *cell;
    const int64_t *element, *conformer;
    const double *occ;
    Adjacency bonds, mate_bonds;
    Path *paths; /* [atoms, 2]; `from` counts from 1 */
    int32_t walked;
    Growing atoms, parameters, xforms;
} Contacts;

static void walk(Contacts *c, int32_t atom, bool crossed, int32_t bonds) {
    Path *path = &c->paths[2 * (int64_t)atom + crossed];
    if (bonds > FURTHEST_BONDS || (path->from == c->walked && path->bonds <= bonds))
        return;
    *path = (Path){c->walked, bonds};
    for (int32_t i = c->bonds.starts[atom]; i < c->bonds.starts[atom + 1]; i++)
        walk(c, c->bonds.atoms[i], crossed, bonds + 1);
    for (int32_t i = c->mate_bonds.starts[atom]; i < c->mate_bonds.starts[atom + 1] && !crossed; i++)
        walk(c, c->mate_bonds.atoms[i], true, bonds + 1);
}

static int32_t bonds_between(Contacts *c, const Neighbours *pair) {
    if (c->walked != pair->far + 1) {
        c->walked = pair->far + 1;
        walk(c, pair->far, false, 0);
    }
    const Path path = c->paths[2 * (int64_t)pair->near + pair->is_copy];
    return path.from == c->walked ? path.bonds : FURTHEST_BONDS + 1;
}

/* Hydrogen bonds and coordination are shorter than any sum of these radii. */
static bool takes_part(int64_t element) {
    return element != HYDROGEN && !element_is_metal((int)element);
}

static bool are_there_together(const Contacts *c, const Neighbours *pair) {
    const int32_t a = pair->near, b = pair->far;
    if (c->conformer && c->conformer[a] && c->conformer[b] && c->conformer[a] != c->conformer[b])
        return false;
    const bool one_conformer = c->conformer && c->conformer[a] && c->conformer[a] == c->conformer[b] && !pair->is_copy;
    return !(a == b && pair->distance < SAME_SITE) && (!c->occ || one_conformer || c->occ[a] + c->occ[b] > 1.01);
}

static void add_xform(Contacts *c, const int64_t *symop) {
    for (int i = 0; i < SYMOP_SIZE; i++) {
        double entry = 0;
        for (int64_t k = 0; k < 3; k++) {
            const int64_t *row = symop + 4 * k;
            double fractional = i % 4 == 3 ? (double)row[3] / SYMOP_STEPS : 0;
            for (int l = 0; l < 3 && i % 4 < 3; l++)
                fractional += (double)row[l] * c->cell->to_fractional[l][i % 4];
            entry += c->cell->to_cartesian[i / 4][k] * fractional;
        }
        GROW(&c->xforms, double, entry);
    }
}

static bool is_polar(int64_t element) {
    return element == NITROGEN || element == OXYGEN;
}

static void consider(void *context, const Neighbours *pair) {
    Contacts *c = context;
    const int64_t a = c->element[pair->near], b = c->element[pair->far];
    const int32_t bonds = bonds_between(c, pair);
    if (bonds < FURTHEST_BONDS || !takes_part(a) || !takes_part(b) || !are_there_together(c, pair))
        return;
    const bool close = bonds == FURTHEST_BONDS || (is_polar(a) && is_polar(b));
    GROW(&c->atoms, int32_t, pair->near, pair->far);
    GROW(&c->parameters, double, close ? CLOSE_APPROACH : van_der_waals_radius(a) + van_der_waals_radius(b) - OVERLAP,
         SIGMA);
    if (c->cell)
        add_xform(c, pair->symop);
}

static Adjacency adjacency_of(const gp_call *call, int port, int64_t atoms) {
    const int64_t count = expect_rows(call, port, ANY_LENGTH, 2);
    return adjacency_make(gp_graph_of(call), atoms, expect_indices(call, port, atoms), count);
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    NeighbourSearch search = neighbour_search(call, XYZ, OFFSETS, gp_real_setting(call, RADIUS));
    const int64_t atoms = search.offsets[search.members];
    Cell cell;
    if (gp_given(call, SYMOPS) != gp_given(call, CELL))
        gp_fail(graph, "'symops' and 'cell' must be given together");
    if (gp_given(call, CELL)) {
        cell = expect_cell(call, CELL), search.cell = &cell;
        search.operators = expect_symops(call, SYMOPS), search.symops = gp_known(gp_port(call, SYMOPS));
    }
    expect_rows(call, ELEMENT, atoms, 0), expect_rows(call, CONFORMER, atoms, 0), expect_rows(call, OCC, atoms, 0);
    Contacts c = {search.cell,
                  expect_indices(call, ELEMENT, HEAVIEST_ELEMENT + 1),
                  expect_indices(call, CONFORMER, INT32_MAX),
                  expect_finite(call, OCC),
                  adjacency_of(call, BOND, atoms),
                  adjacency_of(call, MATE_BOND, atoms),
                  gp_allocate(graph, 2 * (size_t)atoms * sizeof(Path)),
                  .atoms = {graph},
                  {graph},
                  {graph}};
    neighbours_visit(graph, &search, consider, &c);
    gp_value *pairs = grown_integers(&c.atoms, 2);
    const gp_type xforms = {port_type(call, XYZ)->dtype, 3, {gp_type_of(pairs)->shape[0], 3, 4}};
    gp_value *identity = gp_binary(GP_EQUAL, gp_positions(graph, &(gp_type){GP_INT32, 2, {3, 4}}, 0),
                                   gp_positions(graph, &(gp_type){GP_INT32, 2, {3, 4}}, 1));
    gp_set_result(call, 0, pairs);
    gp_set_result(call, 1, grown_reals(&c.parameters, xforms.dtype, 2));
    gp_set_result(call, 2,
                  c.cell ? gp_reshape(grown_reals(&c.xforms, xforms.dtype, 0), 3, xforms.shape)
                         : gp_broadcast(gp_cast(identity, xforms.dtype), 3, xforms.shape));
}

#define ATOM_TABLE(name, help, ...)                                                                                    \
    { name, help, .constant = true, __VA_ARGS__ }

const gp_op CONTACTS = {
    .name = "contacts",
    .help =
        "The contact tables of geometry_restraints: each pair of atoms within the radius, symmetry copies "
        "included, unless one or two bonds join them. The ideal is 2.6 across three bonds and between N and O, "
        "and otherwise the sum of the van der Waals radii less 0.1; sigma is 0.2. Hydrogens and metals are left out.",
    .examples = {"contacts(xyz=[[0, 0, 0], [1, 1, 0], [3, 1, 1]], element=[6, 7, 8], bond=[[0, 1]], " EXAMPLE_SYMOPS
                 ", " EXAMPLE_CELL ")"},
    .parameters =
        (const gp_parameter[]){
            [XYZ] = ATOM_TABLE("xyz", "[N, 3]: a constant, such as at_start(xyz)", .accepts = GP_FLOATS),
            [ELEMENT] = ATOM_TABLE("element", "[N]: atomic numbers", .accepts = GP_INDICES),
            [BOND] = ATOM_TABLE("bond", "[K, 2]", .accepts = GP_INDICES),
            [SYMOPS] = ATOM_TABLE("symops", "[S, 3, 4], in a crystal", .optional = true, .accepts = GP_INDICES),
            [CONFORMER] = ATOM_TABLE("conformer", "[N]: atoms of two different conformers do not meet; 0 meets all",
                                     .optional = true, .accepts = GP_INDICES),
            [OCC] = ATOM_TABLE("occ", "[N]: other atoms do not meet if these add up to 1 or less", .optional = true,
                               .accepts = GP_FLOATS),
            [MATE_BOND] =
                ATOM_TABLE("mate_bond", "[K, 2]: bonds to a symmetry copy", .optional = true, .accepts = GP_INDICES),
            [OFFSETS] = OFFSETS_PORT,
            [CELL] = {"cell", CELL_HELP, GP_REALS, .optional = true},
            [RADIUS] = SEARCH_RADIUS_SETTING,
            {0}},
    .outputs =
        (const gp_output[]){{"contact", "[K, 2]"}, {"contact_param", "[K, 2]"}, {"contact_xform", "[K, 3, 4]"}, {0}},
    .build = build,
};
