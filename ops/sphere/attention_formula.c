#include "sphere/attention_formula.h"

#include "common/formulas.h"

enum { MOST_PAIRS = 1 << 27 };

typedef struct {
    gp_value *queries, *keys; /* [pairs]: places in their grids */
} Pairs;

static Pairs pairs_of(gp_graph *graph, const AttentionArgs *a) {
    const int positions = a->keys.columns * a->keys.step;
    TableBuilder queries = {graph};
    TableBuilder keys = {graph};
    for (int query = 0; query < a->queries.rows * a->queries.columns; query++) {
        const int32_t *first = a->queries.first + query / a->queries.columns;
        for (const Arc *arc = a->queries.arcs + first[0]; arc < a->queries.arcs + first[1]; arc++) {
            const int start = query % a->queries.columns * a->queries.step + arc->start;
            for (int p = (int)round_up(start, a->keys.step); p < start + arc->length; p += a->keys.step) {
                APPEND(&queries, int32_t, query);
                APPEND(&keys, int32_t, arc->row * a->keys.columns + p % positions / a->keys.step);
            }
        }
        if (keys.used / sizeof(int32_t) > MOST_PAIRS)
            gp_fail(graph, "sphere_attention has a jvp and second derivatives only for up to 2^27 pairs of neighbours");
    }
    return (Pairs){table_integers(&queries, 0), table_integers(&keys, 0)};
}

/* [heads, channels, pairs] */
static gp_value *at_places(gp_value *field, int64_t heads, const Side *side, gp_value *places) {
    const int64_t points = (int64_t)side->rows * side->columns;
    return take_along(RESHAPED(field, heads, gp_size(gp_type_of(field)) / (heads * points), points), places, 2);
}

/* Over each query's pairs. This is the transpose of taking them. */
static gp_value *sums_by_query(gp_value *terms, const Side *queries, gp_value *places) {
    gp_type type = *gp_type_of(terms);
    type.shape[2] = (int64_t)queries->rows * queries->columns;
    gp_value *sums = gp_full(gp_owner(terms), &type, 0);
    return gp_vjp(take_along(sums, places, 2), sums, terms);
}

gp_value *attention_formula(const AttentionArgs *a, gp_value *const *fields, gp_value *log_weights,
                            gp_value *log_sums) {
    const Pairs pairs = pairs_of(gp_owner(log_sums), a);
    gp_value *products = gp_multiply(at_places(fields[QUERY], a->heads, &a->queries, pairs.queries),
                                     at_places(fields[KEY], a->heads, &a->keys, pairs.keys));
    gp_value *logits = gp_with_number(GP_MULTIPLY, gp_reduce(GP_SUM, products, 1U << 1, true), a->scale);
    gp_value *key_rows = gp_with_integer(GP_FLOOR_DIVIDE, pairs.keys, a->keys.columns);
    /* The log sums only keep the exponentials in range: they cancel in the quotient. */
    gp_value *offsets = gp_subtract(take_along(log_weights, key_rows, 0),
                                    at_places(gp_detach(log_sums), a->heads, &a->queries, pairs.queries));
    gp_value *weights = gp_unary(GP_EXP, gp_add(logits, gp_with_number(GP_MULTIPLY, offsets, M_LN2)));
    gp_value *weighted = gp_multiply(weights, at_places(fields[VALUE], a->heads, &a->keys, pairs.keys));
    return gp_divide(sums_by_query(weighted, &a->queries, pairs.queries),
                     sums_by_query(weights, &a->queries, pairs.queries));
}
