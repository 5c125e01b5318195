/* NumPy's indexing. Slices, known integers and new axes make one view; index tensors then make one `take`. */
#ifndef IR_INDEX_H
#define IR_INDEX_H

#include "ir/term.h"

/* x[indices], as in NumPy. Null adds an axis. */
gp_value *term_index(gp_value *x, const Term *indices, int count);

#endif
