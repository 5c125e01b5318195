/* DISCO's sparse table of filters, in the layout of `Filters` in kernels/sphere/band.h. Tables are made by private
 * ops, so that calls with equal settings find the same one. */
#ifndef OPS_SPHERE_TABLE_H
#define OPS_SPHERE_TABLE_H

#include "sphere/basis.h"
#include "sphere/carried.h"

extern const char *const NORM_NAMES[];

/* The settings that define a table, from place `first` of an op's parameters on. */
enum { OUT_SHAPE, GRID_IN, GRID_OUT, BASIS, KERNEL_SHAPE, NORM, THETA_CUTOFF, TABLE_SETTING_COUNT };

#define TABLE_SETTINGS                                                                                                 \
    {"out_shape", "[rows, columns] of the result; those of the input by default",                                      \
     GP_INTEGERS, .optional = true,                                                                                    \
     .min = 1,    .max = MOST_COLUMNS},                                                                                \
        GRID_SETTING("grid_in",                                                                                        \
                     "of the input; by default the one that it carries, or else (in a recipe) equiangular"),           \
        GRID_SETTING("grid_out", "of the result; grid_in by default"),                                                 \
        {"basis", "the functions on a disc that filters are made of", GP_CHOICE, .preset = "piecewise_linear",         \
         .choices = BASIS_NAMES},                                                                                      \
        {"kernel_shape",                                                                                               \
         "[a, b] or a, which decide K: piecewise_linear has (a // 2) b + a % 2 functions, morlet and "                 \
         "harmonic a b, zernike a (a + 1) / 2, and fourier_bessel those of order up to b within the a-th zero of J0",  \
         GP_INTEGERS, .optional = true, .max = LARGEST_BASIS_SIDE},                                                    \
        {"norm", "what each filter is divided by", GP_CHOICE, .preset = "nodal", .choices = NORM_NAMES},               \
        CUTOFF_SETTING

/* The parameters that bring a table from elsewhere. */
enum { KER_IDX, ROW_IDX, COL_IDX, VALS, KERNEL_SIZE, IMPORT_PARAMETER_COUNT };

#define IMPORTED_INDICES(name, help)                                                                                   \
    { name, help, .optional = true, .accepts = GP_INDICES, .constant = true }
#define IMPORT_PARAMETERS                                                                                              \
    IMPORTED_INDICES("ker_idx", "[entries] of a table of your own, in any order; repeats add up: each one's filter"),  \
        IMPORTED_INDICES("row_idx", "its row on the grid that the filters are centred on"),                            \
        IMPORTED_INDICES("col_idx", "its point on the other grid, as row * width + column"),                           \
        {"vals", "its value", .optional = true, .constant = true}, {                                                   \
        "kernel_size", "K of that table", GP_INTEGER, .optional = true, .min = 1, .max = 1 << 16                       \
    }

enum { PAIRS, REACH, STARTS, COLUMNS, VALUES, TABLE_PARTS };

typedef struct {
    int64_t kernels, pair_count;
    Extent centre, fine;
    GridKind grid_out;            /* that the result carries */
    gp_value *parts[TABLE_PARTS]; /* int32, but for the values, which are float64 */
} FilterTable;

/* Filters are centred on the result's grid, or on the input's if they are `transposed`. `settings` and `import` are
 * the places of the two lists above; `import` is negative if the op has none, and `x` is NULL if it has no input. */
FilterTable table_of_call(const gp_call *call, int settings, int import, gp_value *x, Extent input, bool transposed);

/* ---- For the two makers of tables ---- */

enum { MOST_ENTRIES = 1 << 28 };

typedef struct {
    int64_t kernels, pair_count;
    Extent centre, fine;
    int32_t *pairs, *starts, *columns;
    double *values;
} HostTable;

extern const gp_output TABLE_OUTPUTS[];

int32_t *table_without_pairs(gp_graph *graph, Extent centre, Extent fine);
void table_publish(gp_call *call, const HostTable *table);

/* These return the first of TABLE_OUTPUTS. */
gp_value *table_from_basis(const gp_call *call, int settings, LayerGrids grids, Extent input, Extent output,
                           bool transposed);
gp_value *table_from_entries(const gp_call *call, int import, Extent centre, Extent fine);

static inline gp_value *extent_value(gp_graph *graph, Extent extent) {
    return gp_integers(graph, (int64_t[]){extent.rows, extent.columns}, 2);
}

#endif
