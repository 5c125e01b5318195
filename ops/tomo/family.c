#include "gradpipe_op.h"

extern const gp_op TV, PROJECT, BACKPROJECT, PROJECT_CONE, BACKPROJECT_CONE, BACKPROJECT_FDK, FLAT_FIELD,
    REMOVE_OUTLIERS, RAMP_FILTER, VIEW_WEIGHTS, SURVEY_VIEWS, FIND_AXIS, FIND_CENTRE;

const gp_op *const TOMO_OPS[] = {&TV,
                                 &PROJECT,
                                 &BACKPROJECT,
                                 &PROJECT_CONE,
                                 &BACKPROJECT_CONE,
                                 &BACKPROJECT_FDK,
                                 &FLAT_FIELD,
                                 &REMOVE_OUTLIERS,
                                 &RAMP_FILTER,
                                 &VIEW_WEIGHTS,
                                 &SURVEY_VIEWS,
                                 &FIND_AXIS,
                                 &FIND_CENTRE,
                                 NULL};
