/* Refuses what a caller has given and the recipe would ignore. Both follow names_check. They go by what the recipe
 * says, so a branch that is not taken counts too. */
#ifndef LOWER_UNUSED_H
#define LOWER_UNUSED_H

#include "lower/params.h"

/* Unless `strict`, only where the recipe looks for optional fields, and so would go on without a misspelt one. */
void unused_refuse_arrays(Model *model, bool strict);
/* Those that only name files which this job neither reads nor writes. */
void unused_refuse_params(Model *model, const gp_job *job, const SweepPoint *point);

#endif
