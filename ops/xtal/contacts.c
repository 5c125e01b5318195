#include "bridge/bridge.h"
#include "xtal/neighbours.h"
#include "xtal/radii.h"

enum { XYZ, ELEMENT, BOND, SYMOPS, CONFORMER, OCC, MATE_BOND, OFFSETS, CELL, RADIUS, HYDROGENS, LINKS };
enum { FURTHEST_BONDS = 3 };

static const double SIGMA = 0.2, CLOSE_APPROACH = 2.6, OVERLAP = 0.1, SAME_SITE = 0.8, ON_ELEMENT = 0.3;
static const double HYDROGEN_OVERLAP = 0.3, HYDROGEN_BOND = 1.6, HYDROGEN_MARGIN = 0.8;
static const double LONGEST_LINK = 3.3, LINK_SLACK = 0.45;

/* How many bonds lead from the atom `from` to another, or to a copy of it. */
typedef struct {
    int32_t from, bonds;
} Path;

typedef struct {
    const Cell *cell;
    const int64_t *element, *conformer;
    const double *occ;
    bool hydrogens, links;
    TableBuilder mates; /* int64_t pairs */
    Adjacency bonds, mate_bonds;
    Path *paths; /* [atoms, 2]; `from` counts from 1 */
    int32_t walked;
    TableBuilder atoms, parameters, xforms;
} Contacts;

static void walk(Contacts *c, int32_t atom, bool crossed, int32_t bonds) {
    Path *path = &c->paths[2 * (int64_t)atom + crossed];
    if (bonds > FURTHEST_BONDS || (path->from == c->walked && path->bonds <= bonds))
        return;
    *path = (Path){c->walked, bonds};
    if (c->links && bonds > 0 && element_is_metal((int)c->element[atom]))
        return;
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

static bool are_there_together(const Contacts *c, const Neighbours *pair) {
    const int32_t a = pair->near, b = pair->far;
    if (c->conformer && c->conformer[a] && c->conformer[b] && c->conformer[a] != c->conformer[b])
        return false;
    const bool one_conformer = c->conformer && c->conformer[a] && c->conformer[a] == c->conformer[b] && !pair->is_copy;
    return !(a == b && pair->distance < SAME_SITE) && (!c->occ || one_conformer || c->occ[a] + c->occ[b] > 1.01);
}

static void add_pair(Contacts *c, const Neighbours *pair, double ideal, double sigma) {
    APPEND(&c->atoms, int32_t, pair->near, pair->far);
    APPEND(&c->parameters, double, ideal, sigma);
    if (!c->cell)
        return;
    double fractional[SYMOP_SIZE], cartesian[SYMOP_SIZE];
    for (int i = 0; i < SYMOP_SIZE; i++)
        fractional[i] = (double)pair->symop[i] / (i % 4 == 3 ? SYMOP_STEPS : 1);
    cartesian_operator(c->cell, fractional, cartesian);
    table_append(&c->xforms, cartesian, sizeof cartesian);
}

static bool is_polar(int64_t element) {
    return element == NITROGEN || element == OXYGEN;
}

static bool is_donated(const Contacts *c, int32_t hydrogen, int32_t acceptor) {
    const int32_t first = c->bonds.starts[hydrogen];
    return c->element[hydrogen] == HYDROGEN && first < c->bonds.starts[hydrogen + 1] &&
           c->element[c->bonds.atoms[first]] != CARBON && c->element[acceptor] != CARBON &&
           c->element[acceptor] != HYDROGEN;
}

/* Most hydrogens within the radius are too far to matter. */
static void consider_hydrogen(Contacts *c, const Neighbours *pair, double radii) {
    const bool is_bond = is_donated(c, pair->near, pair->far) || is_donated(c, pair->far, pair->near);
    const double ideal = is_bond ? HYDROGEN_BOND : radii - HYDROGEN_OVERLAP;
    if (c->hydrogens && pair->distance < ideal + HYDROGEN_MARGIN)
        add_pair(c, pair, ideal, SIGMA);
}

static void consider(void *context, const Neighbours *pair) {
    Contacts *c = context;
    const int a = (int)c->element[pair->near], b = (int)c->element[pair->far];
    const int32_t bonds = bonds_between(c, pair);
    const double radii = van_der_waals_radius(a) + van_der_waals_radius(b);
    if (c->links && bonds == 1 && pair->is_copy && pair->distance > SAME_SITE) {
        const IdealBond ideal = link_bond(a, b, pair->distance);
        if (pair->distance < fmin(ideal.length + 2 * LINK_SLACK, LONGEST_LINK))
            add_pair(c, pair, -ideal.length, ideal.sigma);
    }
    if (bonds < FURTHEST_BONDS || element_is_metal(a) || element_is_metal(b) || !are_there_together(c, pair))
        return;
    if (a != HYDROGEN && b != HYDROGEN)
        add_pair(c, pair, bonds == FURTHEST_BONDS || (is_polar(a) && is_polar(b)) ? CLOSE_APPROACH : radii - OVERLAP,
                 SIGMA);
    else if (bonds > FURTHEST_BONDS)
        consider_hydrogen(c, pair, radii);
}

/* Files often leave out the disulfides and metal sites that span a symmetry element. An atom that lies on the element
 * has its neighbours' copies for neighbours, as in half a sulphate. */
static void consider_mate_bond(void *context, const Neighbours *pair) {
    Contacts *c = context;
    const int a = (int)c->element[pair->near], b = (int)c->element[pair->far];
    const int donor = element_is_metal(a) ? b : element_is_metal(b) || b == SULPHUR ? a : 0;
    const bool binds = donor == SULPHUR || (is_polar(donor) && (element_is_metal(a) || element_is_metal(b)));
    if (pair->is_copy && pair->near == pair->far && pair->distance < ON_ELEMENT)
        for (int32_t i = c->bonds.starts[pair->near]; i < c->bonds.starts[pair->near + 1]; i++)
            APPEND(&c->mates, int64_t, pair->near, c->bonds.atoms[i]);
    if (pair->is_copy && binds && are_there_together(c, pair) &&
        fabs(pair->distance - link_bond(a, b, 0).length) < LINK_SLACK)
        APPEND(&c->mates, int64_t, pair->near, pair->far);
}

static Adjacency mate_bonds_of(const gp_call *call, Contacts *c, NeighbourSearch search) {
    const int64_t atoms = search.offsets[search.members], listed = expect_rows(call, MATE_BOND, ANY_LENGTH, 2);
    if (listed > 0)
        table_append(&c->mates, expect_indices(call, MATE_BOND, atoms), 2 * (size_t)listed * sizeof(int64_t));
    search.radius = LONGEST_LINK;
    if (c->links && c->cell)
        neighbours_visit(gp_graph_of(call), &search, consider_mate_bond, c);
    return adjacency_make(gp_graph_of(call), atoms, c->mates.data, (int64_t)(c->mates.used / (2 * sizeof(int64_t))));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    NeighbourSearch search = neighbour_search(call, XYZ, OFFSETS, gp_real_setting(call, RADIUS));
    const int64_t atoms = search.offsets[search.members];
    Cell cell;
    if (gp_given(call, SYMOPS) != gp_given(call, CELL))
        gp_fail(graph, "'symops' and 'cell' must be given together");
    if (gp_given(call, CELL)) {
        cell = expect_cell(call, CELL);
        search.cell = &cell;
        search.operators = expect_symops(call, SYMOPS);
        search.symops = gp_known(gp_port(call, SYMOPS));
    }
    expect_rows(call, ELEMENT, atoms, 0);
    expect_rows(call, CONFORMER, atoms, 0);
    expect_rows(call, OCC, atoms, 0);
    Contacts c = {search.cell,
                  expect_indices(call, ELEMENT, HEAVIEST_ELEMENT + 1),
                  expect_indices(call, CONFORMER, INT32_MAX),
                  expect_finite(call, OCC),
                  gp_integer_setting(call, HYDROGENS),
                  gp_integer_setting(call, LINKS),
                  .paths = gp_allocate(graph, 2 * (size_t)atoms * sizeof(Path))};
    c.mates = c.atoms = c.parameters = c.xforms = (TableBuilder){graph};
    const int64_t bond_count = expect_rows(call, BOND, ANY_LENGTH, 2);
    c.bonds = adjacency_make(graph, atoms, expect_indices(call, BOND, atoms), bond_count);
    c.mate_bonds = mate_bonds_of(call, &c, search);
    neighbours_visit(graph, &search, consider, &c);
    gp_value *pairs = table_integers(&c.atoms, 2);
    const gp_type xforms = {port_type(call, XYZ)->dtype, 3, {gp_type_of(pairs)->shape[0], 3, 4}};
    gp_value *identity = gp_binary(GP_EQUAL, gp_positions(graph, &(gp_type){GP_INT32, 2, {3, 4}}, 0),
                                   gp_positions(graph, &(gp_type){GP_INT32, 2, {3, 4}}, 1));
    gp_set_result(call, 0, pairs);
    gp_set_result(call, 1, table_reals(&c.parameters, xforms.dtype, 2));
    gp_set_result(call, 2,
                  c.cell ? gp_reshape(table_reals(&c.xforms, xforms.dtype, 0), 3, xforms.shape)
                         : gp_broadcast(gp_cast(identity, xforms.dtype), 3, xforms.shape));
}

#define ATOM_TABLE(name, help, ...)                                                                                    \
    { name, help, .constant = true, __VA_ARGS__ }

const gp_op CONTACTS = {
    .name = "contacts",
    .help = "The contact tables of geometry_restraints: each pair of atoms within the radius, symmetry copies "
            "included, unless one or two bonds join them. The ideal is 2.6 across three bonds and between N and O, "
            "and otherwise the sum of the van der Waals radii less 0.1; sigma is 0.2. Metals are left out.",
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
            [HYDROGENS] =
                {"hydrogens",
                 "whether they repel too: beyond three bonds, at the radii less 0.3, or at 1.6 in a hydrogen bond",
                 GP_FLAG, .preset = "false"},
            [LINKS] = {"links",
                       "holds the bonds to symmetry copies at their lengths, and finds the disulfides and metal sites "
                       "among them",
                       GP_FLAG, .preset = "false"},
            {0}},
    .outputs =
        (const gp_output[]){{"contact", "[K, 2]"}, {"contact_param", "[K, 2]"}, {"contact_xform", "[K, 3, 4]"}, {0}},
    .build = build,
};
