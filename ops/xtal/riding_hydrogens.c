/* A riding hydrogen has fixed coordinates in a frame that its parent and up to three more atoms give. The first axis
 * is the mean direction of the parent's bonds; the second leans to the frame's second atom. The block `ride` in
 * pipelines/lib/xtal.yaml makes the same frames. */
#include "formats/crystal_file.h"
#include "xtal/neighbours.h"
#include "xtal/radii.h"

#include <string.h>

enum { BOND = DICTIONARY_SETTING_COUNT, NUCLEI };
enum { FRAME, MIX, ARM, OFFSET, ORDER, PARENT, SOURCE, ELEMENT, PLACE, OFFSETS, ALL_BONDS };
enum { MOST_SITES = 3 };

static const double TETRAHEDRAL = 109.47 * PI / 180, TRIGONAL = 120 * PI / 180;

typedef struct {
    int32_t frame[4]; /* the parent first */
    int neighbours, count;
    double arms[MOST_SITES][3];
    int32_t takers[MOST_SITES]; /* hydrogens of the model, counted from 1 */
} Sites;

typedef struct {
    const AtomicModel *model;
    Adjacency bonds;
    Sites *sites;   /* by atom */
    int32_t *place; /* of each of the model's atoms, among all */
    int32_t riders;
    TableBuilder frames, mixes, arms, offsets, order, parents, sources, elements, starts, pairs;
} Riding;

/* Up to `most` of them but for `except`, in one conformer. Returns how many there are. */
static int neighbours_of(const Riding *r, int32_t atom, int32_t except, int32_t *conformer, int32_t *found, int most) {
    int count = 0;
    for (int32_t i = r->bonds.starts[atom]; i < r->bonds.starts[atom + 1]; i++) {
        const int32_t other = r->bonds.atoms[i];
        if (other == except || r->model->element[other] == HYDROGEN || !is_in_conformer(r->model, other, *conformer))
            continue;
        *conformer = *conformer ? *conformer : r->model->conformer[other];
        if (count < most)
            found[count] = other;
        count++;
    }
    return count;
}

static void add_site(Sites *sites, double length, double polar, double azimuth) {
    double *arm = sites->arms[sites->count++];
    arm[0] = length * cos(polar);
    arm[1] = length * sin(polar) * cos(azimuth);
    arm[2] = length * sin(polar) * sin(azimuth);
}

/* Only those that the other atoms fix, taking methyl and ammonium groups as staggered. */
static Sites sites_of(const Riding *r, int32_t atom, const Valence *valence) {
    const AtomicModel *model = r->model;
    Sites sites = {{atom, atom, atom, atom}};
    int32_t conformer = model->conformer[atom];
    const int heavy = sites.neighbours = neighbours_of(r, atom, -1, &conformer, sites.frame + 1, 3);
    int links = 0;
    bool is_fixed =
        heavy > 1 || (heavy == 1 && neighbours_of(r, sites.frame[1], atom, &conformer, sites.frame + 2, 1) > 0);
    for (int i = 1; i <= heavy && i <= 3; i++) {
        links += model->residue[sites.frame[i]] != model->residue[atom];
        is_fixed &= !element_is_metal(model->element[sites.frame[i]]);
    }
    if (!is_fixed)
        sites.neighbours = 0;
    const double length = valence->hydrogen_length;
    if (!is_fixed || !(length > 0) || valence->missing > links)
        return sites;
    const bool is_amide = model->element[atom] == NITROGEN && links > 0;
    const int total = is_amide ? 3 : valence->neighbours;
    const bool is_planar = total == 3 && (is_amide || !valence->is_pyramid);
    if ((total == 4 && heavy == 3) || (is_planar && heavy == 2))
        add_site(&sites, length, PI, 0);
    for (int i = 0; total == 4 && heavy == 2 && i < 2; i++)
        add_site(&sites, length, PI - TETRAHEDRAL / 2, PI / 2 + PI * i);
    for (int i = 0; (total == 4 || is_planar) && heavy == 1 && i < total - 1; i++)
        add_site(&sites, length, is_planar ? TRIGONAL : TETRAHEDRAL, PI + 2 * PI * i / (total - 1));
    return sites;
}

static void normalise(double v[3]) {
    const double length = sqrt(dot3(v, v) + 1e-8);
    for (int i = 0; i < 3; i++)
        v[i] /= length;
}

static void in_frame(const AtomicModel *model, const Sites *sites, const double offset[3], double arm[3]) {
    double to[3][3], axes[3][3] = {{0}};
    for (int k = 0; k < 3; k++) {
        difference3(model->xyz + 3 * (int64_t)sites->frame[k + 1], model->xyz + 3 * (int64_t)sites->frame[0], to[k]);
        normalise(to[k]);
        for (int i = 0; i < 3 && k < sites->neighbours; i++)
            axes[0][i] += to[k][i];
    }
    normalise(axes[0]);
    cross3(axes[0], to[1], axes[2]);
    normalise(axes[2]);
    cross3(axes[2], axes[0], axes[1]);
    for (int k = 0; k < 3; k++)
        arm[k] = dot3(axes[k], offset);
}

static void add_atom(Riding *r, int32_t order, int32_t parent, int32_t source, int32_t element) {
    APPEND(&r->order, int32_t, order);
    APPEND(&r->parents, int32_t, parent);
    APPEND(&r->sources, int32_t, source);
    APPEND(&r->elements, int32_t, element);
}

static void add_rider(Riding *r, const Sites *sites, int32_t source, const double arm[3], const double offset[3]) {
    table_append(&r->frames, sites->frame, sizeof sites->frame);
    APPEND(&r->mixes, double, sites->neighbours > 0, sites->neighbours > 1, sites->neighbours > 2);
    table_append(&r->arms, arm, 3 * sizeof *arm);
    table_append(&r->offsets, offset, 3 * sizeof *offset);
    APPEND(&r->pairs, int32_t, r->place[sites->frame[0]], (int32_t)(r->order.used / sizeof(int32_t)));
    add_atom(r, (int32_t)r->model->atoms + r->riders++, sites->frame[0], source, HYDROGEN);
}

/* The nearest other atom of its residue; or itself. */
static int32_t parent_of(const AtomicModel *model, int32_t hydrogen) {
    int32_t other = hydrogen, parent = hydrogen;
    double least = INFINITY, step[3];
    while (other > 0 && model->residue[other - 1] == model->residue[hydrogen])
        other--;
    for (; other < model->atoms && model->residue[other] == model->residue[hydrogen]; other++) {
        difference3(model->xyz + 3 * (int64_t)other, model->xyz + 3 * (int64_t)hydrogen, step);
        if (model->element[other] != HYDROGEN && coexist(model, other, hydrogen) && dot3(step, step) < least) {
            least = dot3(step, step);
            parent = other;
        }
    }
    return parent;
}

/* It takes the nearest site that is left. If there is none, it rides where it is. */
static void add_given_hydrogen(Riding *r, int32_t hydrogen) {
    const AtomicModel *model = r->model;
    Sites *sites = &r->sites[parent_of(model, hydrogen)];
    double offset[3], arm[3] = {0, 0, 0};
    difference3(model->xyz + 3 * (int64_t)hydrogen, model->xyz + 3 * (int64_t)sites->frame[0], offset);
    if (sites->neighbours > 0) {
        in_frame(model, sites, offset, arm);
        memset(offset, 0, sizeof offset);
    }
    int best = -1;
    for (int i = 0; i < sites->count; i++)
        if (!(sites->takers[i] && coexist(model, sites->takers[i] - 1, hydrogen)) &&
            (best < 0 || dot3(sites->arms[i], arm) > dot3(sites->arms[best], arm)))
            best = i;
    if (best >= 0)
        sites->takers[best] = hydrogen + 1;
    add_rider(r, sites, hydrogen, best >= 0 ? sites->arms[best] : arm, offset);
}

static void add_member(Riding *r, int32_t begin, int32_t end) {
    for (int32_t atom = begin; atom < end; atom++)
        r->place[atom] = (int32_t)(r->order.used / sizeof(int32_t)) + atom - begin;
    for (int32_t atom = begin; atom < end; atom++) {
        if (r->model->element[atom] == HYDROGEN)
            add_given_hydrogen(r, atom);
        else
            add_atom(r, atom, atom, atom, r->model->element[atom]);
    }
    for (int32_t atom = begin; atom < end; atom++)
        for (int i = 0; i < r->sites[atom].count; i++)
            if (!r->sites[atom].takers[i])
                add_rider(r, &r->sites[atom], atom, r->sites[atom].arms[i], (double[]){0, 0, 0});
    APPEND(&r->starts, int32_t, (int32_t)(r->order.used / sizeof(int32_t)));
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const AtomicModel *model = model_setting(call, MODEL_INPUT);
    const size_t atoms = (size_t)model->atoms;
    const int64_t bond_count = expect_rows(call, BOND, ANY_LENGTH, 2),
                  *bonds = expect_indices(call, BOND, model->atoms);
    Valence *valences = gp_allocate(graph, atoms * sizeof *valences);
    const char *why = valences_find(model, dictionaries_of(call, false), gp_integer_setting(call, NUCLEI), valences);
    if (why)
        gp_fail(graph, "%s", why);
    Riding r = {model, adjacency_make(graph, model->atoms, bonds, bond_count),
                gp_allocate(graph, atoms * sizeof(Sites)), gp_allocate(graph, atoms * sizeof(int32_t))};
    r.frames = r.mixes = r.arms = r.offsets = r.order = r.parents = r.sources = r.elements = r.starts = r.pairs =
        (TableBuilder){graph};
    for (int32_t atom = 0; atom < model->atoms; atom++)
        r.sites[atom] = sites_of(&r, atom, &valences[atom]);
    APPEND(&r.starts, int32_t, 0);
    for (int64_t member = 0; member < model->members; member++)
        add_member(&r, model->offsets[member], model->offsets[member + 1]);
    for (int64_t end = 0; end < 2 * bond_count; end++)
        APPEND(&r.pairs, int32_t, r.place[bonds[end]]);

    gp_set_result(call, FRAME, table_integers(&r.frames, 4));
    gp_set_result(call, MIX, table_reals(&r.mixes, gp_precision(graph), 3));
    gp_set_result(call, ARM, table_reals(&r.arms, gp_precision(graph), 3));
    gp_set_result(call, OFFSET, table_reals(&r.offsets, gp_precision(graph), 3));
    gp_set_result(call, ORDER, table_integers(&r.order, 0));
    gp_set_result(call, PARENT, table_integers(&r.parents, 0));
    gp_set_result(call, SOURCE, table_integers(&r.sources, 0));
    gp_set_result(call, ELEMENT, table_integers(&r.elements, 0));
    gp_set_result(call, PLACE, integers_literal(graph, r.place, model->atoms, 0));
    gp_set_result(call, OFFSETS, table_integers(&r.starts, 0));
    gp_set_result(call, ALL_BONDS, table_integers(&r.pairs, 2));
}

const gp_op RIDING_HYDROGENS = {
    .name = "riding_hydrogens",
    .help =
        "The tables by which the block `ride` places a model's K hydrogens: its own, and those that it lacks and its "
        "other atoms fix. With these its N atoms become M. Hydroxyls, waters and histidine's ring get none added.",
    .parameters =
        (const gp_parameter[]){
            DICTIONARY_SETTINGS,
            [BOND] = {"bond", "[B, 2], from restraint_tables", .accepts = GP_INDICES, .constant = true},
            [NUCLEI] = {"nuclei", "whether bonds end at the nucleus, or at the electrons", GP_FLAG, .preset = "false"},
            {0}},
    .outputs =
        (const gp_output[]){[FRAME] = {"frame", "[K, 4]: the parent, and three atoms near it"},
                            [MIX] = {"mix", "[K, 3]: 1 for those that are bonded to the parent"},
                            [ARM] = {"arm", "[K, 3]: from the parent, in that frame"},
                            [OFFSET] = {"offset", "[K, 3]: from a parent that has no frame, such as water's oxygen"},
                            [ORDER] = {"order", "[M]: places in the N atoms followed by the K hydrogens"},
                            [PARENT] = {"parent", "[M]: the atom that gives each its B"},
                            [SOURCE] = {"source", "[M]: the atom that gives each its occupancy and conformer"},
                            [ELEMENT] = {"element", "[M]"},
                            [PLACE] = {"place", "[N]: of the model's atoms among the M"},
                            [OFFSETS] = {"offsets", "where each model begins among the M"},
                            [ALL_BONDS] = {"bond", "[B + K, 2], among the M"},
                            {0}},
    .build = build,
};
