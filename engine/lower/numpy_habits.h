/* What to tell someone who writes a part of NumPy that recipes lack. */
#ifndef LOWER_NUMPY_HABITS_H
#define LOWER_NUMPY_HABITS_H

#include "ir/graph.h"

/* Inside graph_try. "; write x^2" for `square`, or NULL. */
const char *numpy_habit(Graph *graph, const char *name, bool is_field);

#endif
