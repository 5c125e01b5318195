#include "tomo/tv.h"

#include <string.h>

/* A box's fluxes and terms along one row. Entry 0 is the column before the box. */
typedef struct {
    real d[TV_CPU_COLUMNS + 1], h[TV_CPU_COLUMNS + 1], w[TV_CPU_COLUMNS + 1];
} Row;

GP_SHARED void set_entry(Row *row, int64_t i, TvTriple value) {
    row->d[i] = value.d;
    row->h[i] = value.h;
    row->w[i] = value.w;
}

/* A row and the two that it has differences with. One that is beyond the volume is the row itself. */
typedef struct {
    const real *here, *deeper, *lower;
} Stencil;

GP_SHARED Stencil stencil_at(const TvArgs *tv, const void *volume, TvCorner at) {
    const real *here = (const real *)volume + at.volume + (at.z * tv->height + at.y) * tv->width + at.x;
    return (Stencil){here, at.z + 1 < tv->depth ? here + tv->height * tv->width : here,
                     at.y + 1 < tv->height ? here + tv->width : here};
}

GP_SHARED TvTriple step_at(Stencil rows, int64_t i, bool has_next) {
    const real value = rows.here[i];
    return (TvTriple){rows.deeper[i] - value, rows.lower[i] - value, has_next ? rows.here[i + 1] - value : 0};
}

GP_SHARED void flux_row(TvKind kind, bool moving, const TvArgs *tv, TvCorner at, int64_t columns, Row *restrict flux,
                        Row *restrict terms) {
    const Stencil rows = stencil_at(tv, tv->volume, at), moves = moving ? stencil_at(tv, tv->direction, at) : rows;
    TvTriple weight = tv_weights(tv), term, none = {0, 0, 0};
    real eps = (real)tv->eps;
    bool whole = at.z + 1 < tv->depth && at.y + 1 < tv->height;
    int64_t with_next = lesser(columns, tv->width - 1 - at.x);

    set_entry(flux, 0, none);
    for (int64_t i = at.x > 0 ? -1 : 0; i < with_next; i++) {
        TvTriple step = step_at(rows, i, true);
        set_entry(flux, i + 1,
                  moving ? tv_flux_change(kind, step, step_at(moves, i, true), whole, eps, weight, &term)
                         : tv_flux(kind, step, whole, eps, weight, &term));
        set_entry(terms, i + 1, term);
    }
    if (with_next < columns) {
        TvTriple step = step_at(rows, with_next, false);
        set_entry(flux, columns,
                  moving ? tv_flux_change(kind, step, step_at(moves, with_next, false), false, eps, weight, &term)
                         : tv_flux(kind, step, false, eps, weight, &term));
        set_entry(terms, columns, term);
    }
}

GP_SHARED void add_terms(double *restrict sums, const real *restrict terms, int64_t columns) {
    for (int64_t i = 0; i < columns; i++)
        sums[i] += terms[i + 1];
}

/* The plane and the row before the box are visited only for the flux that they send into it. */
GP_SHARED void march(TvKind kind, const TvArgs *tv, TvCorner corner, double part[3]) {
    int64_t columns = lesser(TV_CPU_COLUMNS, tv->width - corner.x), halo = tv->gradient != NULL;
    real from_plane[TV_CPU_ROWS][TV_CPU_COLUMNS] = {{0}}, from_row[TV_CPU_COLUMNS];
    double sums[3][TV_CPU_COLUMNS] = {{0}};
    Row flux, terms = {0};

    TvCorner at = corner;
    for (at.z = greater(corner.z - halo, 0); at.z < lesser(corner.z + TV_CPU_PLANES, tv->depth); at.z++) {
        memset(from_row, 0, sizeof from_row);
        for (at.y = greater(corner.y - halo, 0); at.y < lesser(corner.y + TV_CPU_ROWS, tv->height); at.y++) {
            if (tv->direction)
                flux_row(kind, true, tv, at, columns, &flux, &terms);
            else
                flux_row(kind, false, tv, at, columns, &flux, &terms);
            bool owned = at.z >= corner.z && at.y >= corner.y;
            if (owned)
                add_terms(sums[0], terms.d, columns);
            if (owned && kind == TV_L1) {
                add_terms(sums[1], terms.h, columns);
                add_terms(sums[2], terms.w, columns);
            }
            if (owned && tv->gradient) {
                real *out = (real *)tv->gradient + at.volume + (at.z * tv->height + at.y) * tv->width + at.x;
                const real *above = from_plane[at.y - corner.y];
                for (int64_t i = 0; i < columns; i++)
                    out[i] = (above[i] - flux.d[i + 1]) + (from_row[i] - flux.h[i + 1]) + (flux.w[i] - flux.w[i + 1]);
            }
            memcpy(from_row, flux.h + 1, (size_t)columns * sizeof(real));
            if (at.y >= corner.y)
                memcpy(from_plane[at.y - corner.y], flux.d + 1, (size_t)columns * sizeof(real));
        }
    }
    for (int k = 0; k < tv_terms(kind); k++) {
        part[k] = 0;
        for (int64_t i = 0; i < columns; i++)
            part[k] += sums[k][i];
    }
}

GP_VECTORISED static void march_box(const TvArgs *tv, int64_t box) {
    TvCorner corner = tv_corner(tv, box, TV_CPU_PLANES, TV_CPU_ROWS, TV_CPU_COLUMNS);
    double *part = (double *)tv->workspace + 3 * box;
    switch (tv->kind) {
    case TV_ISO:
        march(TV_ISO, tv, corner, part);
        break;
    case TV_SQ:
        march(TV_SQ, tv, corner, part);
        break;
    case TV_L1:
        march(TV_L1, tv, corner, part);
        break;
    }
}

CPU_KERNEL(tv, TvArgs) {
    int64_t parts = tv_parts(stream->backend, args);
#pragma omp parallel for schedule(dynamic) if (parts > 1)
    for (int64_t box = 0; box < parts; box++)
        march_box(args, box);

    for (int k = 0; k < tv_terms(args->kind); k++) {
        double sum = 0;
        for (int64_t part = 0; part < parts; part++)
            sum += ((const double *)args->workspace)[3 * part + k];
        ((real *)args->loss)[k] = (real)(sum * tv_scale(args));
    }
}
