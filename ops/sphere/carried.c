#include "sphere/carried.h"

#include <string.h>

/* A mark is one of these and a grid's name, or no name. */
static const char FIELD[] = "a field on ", COEFFICIENTS[] = "coefficients from ";

static gp_value *marked(gp_value *x, const char *what, GridKind kind) {
    return gp_mark(x, gp_printf(gp_owner(x), "%s%s", what, kind == UNKNOWN_GRID ? "" : GRID_NAMES[kind]));
}

gp_value *field_on_grid(gp_value *field, GridKind kind) {
    return marked(field, FIELD, kind);
}

gp_value *coefficients_from_grid(gp_value *coefficients, GridKind kind) {
    return marked(coefficients, COEFFICIENTS, kind);
}

typedef struct {
    const char *what;
    Extent extent;  /* of a field */
    bool is_strict; /* it follows only what cannot have moved the rows */
    bool found[GRID_KINDS];
    bool is_from_caller;
} Search;

static bool has_rows(const gp_type *type, int64_t rows) {
    return type->rank >= 2 && type->shape[type->rank - 2] == rows;
}

static int64_t rows_of(const gp_value *field) {
    return gp_type_of(field)->shape[gp_type_of(field)->rank - 2];
}

/* Other layouts count too: channels last, all points along one axis, or a few rows more or fewer for a stencil. */
static bool may_hold_rows(const gp_type *type, Extent extent) {
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis] == extent.rows)
            return true;
    return 2 * gp_size(type) > extent.rows * extent.columns;
}

static bool visit(void *context, gp_value *value, const gp_op *op, const char *mark) {
    Search *search = context;
    const gp_type *type = gp_type_of(value);
    const bool is_field = search->what == FIELD;
    if (mark) {
        const size_t length = strlen(search->what);
        const bool counts =
            strncmp(mark, search->what, length) == 0 && (!is_field || has_rows(type, search->extent.rows));
        for (GridKind kind = 0; counts && kind < GRID_KINDS; kind++)
            search->found[kind] |= strcmp(mark + length, GRID_NAMES[kind]) == 0;
        return false;
    }
    if (is_field && search->is_strict)
        return has_rows(type, search->extent.rows) && !(op && strcmp(op->name, "matmul") == 0);
    const bool matters = is_field ? may_hold_rows(type, search->extent) : gp_size(type) > 1;
    search->is_from_caller |= matters && gp_is_from_caller(value);
    return matters;
}

static Search search_fields(gp_value *field, gp_value *other, bool is_strict) {
    const gp_type *type = gp_type_of(field);
    Search search = {FIELD, {rows_of(field), type->shape[type->rank - 1]}, is_strict};
    gp_trace(field, visit, &search);
    if (other)
        gp_trace(other, visit, &search);
    return search;
}

static GridKind only_grid(const gp_call *call, int setting, const Search *search) {
    GridKind only = UNKNOWN_GRID;
    for (GridKind kind = 0; kind < GRID_KINDS; kind++) {
        if (search->found[kind] && only != UNKNOWN_GRID)
            gp_fail(gp_graph_of(call), "this is made from fields on two grids, %s and %s; regrid one, or give '%s'",
                    GRID_NAMES[only], GRID_NAMES[kind], port_name(call, setting));
        only = search->found[kind] ? kind : only;
    }
    return only;
}

/* An earlier call may have made the array, on any grid, so the default would be a guess. */
static void expect_no_lost_grid(const gp_call *call, int setting, const Search *search) {
    if (search->is_from_caller)
        gp_fail(gp_graph_of(call),
                "an array that is passed to a call does not carry its grid; give %s='equiangular' (evenly spaced, "
                "from pole to pole), another grid's name, or the 'grid' that sphere_field returned",
                port_name(call, setting));
}

GridKind named_grid(const gp_call *call, int setting) {
    return gp_given(call, setting) ? (GridKind)gp_integer_setting(call, setting) : UNKNOWN_GRID;
}

/* With two or three rows, several grids have the same ones. */
static bool have_same_rows(gp_graph *graph, GridKind a, GridKind b, int64_t rows) {
    const Grid first = grid_make(graph, a, rows, 1);
    const Grid second = grid_make(graph, b, rows, 1);
    for (int64_t row = 0; row < rows; row++)
        if (fabs(first.colatitudes[row] - second.colatitudes[row]) > 1e-9)
            return false;
    return true;
}

/* As grid_of_field, but a caller's array may be left with no grid. */
static GridKind known_grid(const gp_call *call, int setting, gp_value *field, gp_value *other) {
    gp_graph *graph = gp_graph_of(call);
    const GridKind named = named_grid(call, setting);
    if (!field)
        return named;
    const Search search = search_fields(field, other, named != UNKNOWN_GRID);
    if (named == UNKNOWN_GRID)
        return only_grid(call, setting, &search);
    for (GridKind kind = 0; kind < GRID_KINDS && !search.found[named]; kind++)
        if (search.found[kind] && !have_same_rows(graph, kind, named, search.extent.rows))
            gp_fail(graph, "'%s' is %s, but the field lies on the grid %s; leave '%s' out, or regrid the field",
                    port_name(call, setting), GRID_NAMES[named], GRID_NAMES[kind], port_name(call, setting));
    return named;
}

GridKind grid_of_field(const gp_call *call, int setting, gp_value *field, gp_value *other) {
    const GridKind kind = known_grid(call, setting, field, other);
    if (kind == UNKNOWN_GRID && field) {
        const Search search = search_fields(field, other, false);
        expect_no_lost_grid(call, setting, &search);
    }
    return kind;
}

GridKind grid_of_coefficients(const gp_call *call, int setting, gp_value *coefficients) {
    if (gp_given(call, setting))
        return named_grid(call, setting);
    Search search = {COEFFICIENTS};
    gp_trace(coefficients, visit, &search);
    const GridKind kind = only_grid(call, setting, &search);
    if (kind == UNKNOWN_GRID)
        expect_no_lost_grid(call, setting, &search);
    return kind;
}

LayerGrids grids_of_layer(const gp_call *call, int setting, gp_value *input, gp_value *other_input,
                          gp_value *like_result) {
    if (gp_repeats_guesses(gp_graph_of(call))) /* the stored run took equiangular for each that it did not name */
        return (LayerGrids){named_grid(call, setting), named_grid(call, setting + 1)};
    LayerGrids grids = {known_grid(call, setting, input, other_input),
                        known_grid(call, setting + 1, like_result, NULL)};
    if (grids.out == UNKNOWN_GRID)
        grids.out = grids.in;
    /* Queries tell of keys that have the same rows. */
    if (grids.in == UNKNOWN_GRID && like_result && has_rows(gp_type_of(input), rows_of(like_result)))
        grids.in = known_grid(call, setting, like_result, NULL);
    if (grids.in == UNKNOWN_GRID)
        grids.in = grid_of_field(call, setting, input, other_input); /* which refuses a caller's array */
    return grids;
}
