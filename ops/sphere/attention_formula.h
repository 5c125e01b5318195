/* Neighbourhood attention written out in other ops, over a list of every pair of a query and a key. */
#ifndef OPS_SPHERE_ATTENTION_FORMULA_H
#define OPS_SPHERE_ATTENTION_FORMULA_H

#include "common/ports.h"
#include "sphere/attention.h"

/* [heads, value channels, queries]. The queries' arcs are on the host, and `fields` is by Operand. */
gp_value *attention_formula(const AttentionArgs *a, gp_value *const *fields, gp_value *log_weights, gp_value *log_sums);

#endif
