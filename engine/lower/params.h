/* Gives each param its value: from --set or --over, else --params, else the environment, else its default. */
#ifndef LOWER_PARAMS_H
#define LOWER_PARAMS_H

#include "lower/param_value.h"

/* The params of one run. There are several in a sweep, and where a param with `each` has several values. */
typedef struct {
    Param *params;    /* by definition, and then one for a swept seed */
    const char *name; /* of its subdirectory; NULL if it is the only one */
    uint64_t seed;
    bool seed_varies; /* from run to run */
    bool failed;
} SweepPoint;

typedef VECTOR(SweepPoint) SweepPoints;

SweepPoints params_read(Model *model, const gp_job *job); /* always at least one */
void params_note_use(Model *model, const Definition *definition, const Param *param);
const char *params_recorded_text(const Model *model, const Definition *definition, const Param *param); /* or NULL */
void params_report_missing(Model *model, const Definition *definition);
/* Inside graph_try. The param of the next ${name} from `*rest` on, or NULL. */
const Definition *params_find_in_text(Model *model, const Doc *scalar, const char **rest);

#endif
