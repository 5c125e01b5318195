#include "sphere/discs.h"

Polar discs_locate(const Discs *discs, int64_t centre_row, int64_t fine_row, int64_t column) {
    const double from = discs->centre.colatitudes[centre_row], to = discs->fine.colatitudes[fine_row];
    const double longitude = 2 * M_PI * (double)column / (double)discs->fine.columns;
    /* The order of these products decides the bearing of a point that lies on the centre, which some bases read. */
    const double x = cos(from) * cos(longitude) * sin(to) - cos(to) * sin(from), y = sin(longitude) * sin(to);
    const double z = cos(longitude) * sin(from) * sin(to) + cos(from) * cos(to), bearing = atan2(y, x);
    return (Polar){acos(fmax(-1, fmin(1, z / sqrt(x * x + y * y + z * z)))),
                   bearing < 0 ? bearing + 2 * M_PI : bearing};
}

/* The last column, up to the opposite one, that the disc covers; -1 if it misses the ring. */
static int64_t last_covered(const Discs *discs, int64_t centre_row, int64_t fine_row) {
    int64_t inside = -1, outside = discs->fine.columns / 2 + 1;
    while (outside - inside > 1) {
        const int64_t middle = (inside + outside) / 2;
        *(discs_locate(discs, centre_row, fine_row, middle).distance <= discs->radius ? &inside : &outside) = middle;
    }
    return inside;
}

static void add_arcs(Discs *discs, TableBuilder *arcs, int32_t row) {
    const int64_t columns = discs->fine.columns;
    for (int32_t ring = 0; ring < discs->fine.rows; ring++) {
        if (fabs(discs->fine.colatitudes[ring] - discs->centre.colatitudes[row]) > 1.01 * discs->radius + 1e-7)
            continue;
        const int64_t last = last_covered(discs, row, ring), length = 2 * last + 1 < columns ? 2 * last + 1 : columns;
        if (last < 0)
            continue;
        APPEND(arcs, DiscArc, {row, ring, (int32_t)((columns - last) % columns), (int32_t)length});
        discs->count++;
        discs->points += length;
    }
}

static double largest_gap(const Grid *grid) {
    double gap = 0;
    for (int64_t row = 1; row < grid->rows; row++)
        gap = fmax(gap, grid->colatitudes[row] - grid->colatitudes[row - 1]);
    return gap;
}

static void warn_of_rows(gp_graph *graph, const Discs *discs, const TableBuilder *rows, const char *reach) {
    enum { MOST_NAMED = 6 };
    const int32_t *listed = rows->data;
    const int count = (int)(rows->used / sizeof *listed), named = count > MOST_NAMED ? MOST_NAMED - 1 : count;
    if (count == 0)
        return;
    const char *names = "";
    for (int i = 0; i < named; i++)
        names = gp_printf(graph, "%s%s%d", names, i == 0 ? "" : i == count - 1 ? " and " : ", ", listed[i]);
    gp_warn(graph, "with theta_cutoff %.4g, the neighbourhoods of row%s %s%s reach %s; rings lie up to %.4g apart",
            discs->cutoff, count > 1 ? "s" : "", names,
            named < count ? gp_printf(graph, " and %d more", count - named) : "", reach, largest_gap(&discs->fine));
}

Discs discs_find(gp_graph *graph, Grid centre, Grid fine, double cutoff) {
    cutoff = cutoff > 0 ? cutoff : M_PI / (double)(centre.rows - 1);
    Discs discs = {centre, fine, cutoff, 1.001 * cutoff};
    TableBuilder arcs = {graph}, empty = {graph}, lonely = {graph};
    for (int32_t row = 0; row < centre.rows; row++) {
        const int64_t before = discs.count;
        add_arcs(&discs, &arcs, row);
        discs.arcs = arcs.data;
        if (discs.count == before)
            APPEND(&empty, int32_t, row);
        else if (discs.count == before + 1 && fine.colatitudes[discs.arcs[before].fine_row] == centre.colatitudes[row])
            APPEND(&lonely, int32_t, row);
    }
    warn_of_rows(graph, &discs, &lonely, "only their own ring");
    warn_of_rows(graph, &discs, &empty, "no point at all");
    return discs;
}

void expect_whole_stride(gp_graph *graph, int64_t centre, const char *centre_name, int64_t fine,
                         const char *fine_name) {
    if (fine % centre)
        gp_fail(graph, "the width of %s, %" PRId64 ", must be a whole multiple of the width of %s, %" PRId64, fine_name,
                fine, centre_name, centre);
}
