/* Who attends to whom: the arcs of kernels/sphere/attention.h, for the queries and for the keys. They are made by a
 * private op, so that calls with equal settings find the same ones. */
#ifndef OPS_SPHERE_NEIGHBOURS_H
#define OPS_SPHERE_NEIGHBOURS_H

#include "sphere/carried.h"

/* The parameters that define them, in this order. */
enum { QUAD_WEIGHTS, COL_IDX, ROW_OFF, GRID_IN, GRID_OUT, THETA_CUTOFF, NEIGHBOUR_PARAMETER_COUNT };

#define NEIGHBOUR_PARAMETERS                                                                                           \
    {"quad_weights", "[Hi], for neighbourhoods of your own: the weight of each row of keys", .optional = true,         \
     .constant = true},                                                                                                \
        {"col_idx",                                                                                                    \
         "[entries]: the points, as row * width + column of the wider grid, that column 0 of a row of the "            \
         "other meets; the keys' grid counts as wider if they are equal",                                              \
         .optional = true, .accepts = GP_INDICES, .constant = true},                                                   \
        {"row_off", "[rows of that other grid + 1]: where each one's entries start", .optional = true,                 \
         .accepts = GP_INDICES, .constant = true},                                                                     \
        GRID_SETTING("grid_in",                                                                                        \
                     "of the keys and values; by default the one that they carry, or else (in a recipe) equiangular"), \
        GRID_SETTING("grid_out",                                                                                       \
                     "of the queries and the result; by default the one that they carry, or else grid_in"),            \
        CUTOFF_SETTING

enum { QUERY_FIRSTS, QUERY_ARCS, KEY_FIRSTS, KEY_ARCS, LOG_WEIGHTS, NEIGHBOUR_PARTS };

/* `first` is the place of those parameters. The fields are as the user gave them. */
LayerGrids grids_of_attention(const gp_call *call, int first, gp_value *query, gp_value *key, gp_value *value);

/* The shapes are [rows, columns]. The weights come as float64. */
void neighbours_of_call(const gp_call *call, int first, LayerGrids grids, const int64_t *keys, const int64_t *queries,
                        gp_value *parts[NEIGHBOUR_PARTS]);

#endif
