/* The units of an input's field `angles`, where no format gives them: in a caller's arrays and in plain files. */
#ifndef LOWER_ANGLES_H
#define LOWER_ANGLES_H

#include "lower/lowering.h"

extern const char ANGLES_FIELD[], ANGLES_SETTING[];

/* Only an input that has that setting, or a shipped one, is sure to mean the readers' field by that name. */
bool angles_are_expected(const Definition *input);

/* `stated` is the array's own attribute, or NULL. If the units stay unknown, it is an error to use the result. */
gp_value *angles_in_radians(Lowering *lowering, const Definition *input, const char *name, const char *stated,
                            gp_value *stored);

#endif
