/* One value of a param. It is text until the param's type says what it means. */
#ifndef LOWER_PARAM_VALUE_H
#define LOWER_PARAM_VALUE_H

#include "ir/term.h"
#include "lower/model.h"

typedef struct {
    Term term;
    const char *text;      /* as given; NULL for null */
    const char *directory; /* that it is relative to, if it is a path */
    bool missing;
    bool varies;           /* from run to run */
    const char *inherited; /* the text of its `env`, if that gives the value; it counts only once the param is used */
    const char *preset;    /* and the text that it would have had without */
} Param;

/* A value that does not suit the param's type, choices or limits is reported, and comes back as missing. */
Param param_convert(Model *model, const Definition *definition, const Doc *doc);

#endif
