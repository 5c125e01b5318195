/* A field of vectors is a tensor whose short first axis holds the components, as [3, Z, Y, X]. A kernel that runs over
 * the field's points and takes each one's components in turn can sum over that axis, and broadcast along it, in
 * registers. So norm(q, axis=0) ends no kernel, and q / norm(q, axis=0) is one pass. */
#ifndef PLAN_COMPONENTS_H
#define PLAN_COMPONENTS_H

#include "ir/graph.h"

enum { MOST_COMPONENTS = 4 };

/* The axes of a field's points: those from the first that is longer than MOST_COMPONENTS. */
gp_type components_points(const gp_type *field);
bool components_are_reduced(const Node *node);
/* Whether it is a view or a reshape that only gives each point's one value a new first axis, or takes one away. */
bool components_are_repeated(const Node *node);

#endif
