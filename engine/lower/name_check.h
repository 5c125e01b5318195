/* Reports unknown names and settings everywhere in a recipe, used or not, before anything is built. */
#ifndef LOWER_NAME_CHECK_H
#define LOWER_NAME_CHECK_H

#include "lower/model.h"

void names_check(Model *model);
void names_check_expression(Model *model, const Expr *expr);

#endif
