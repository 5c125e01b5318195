/* The writer of outputs to PNG files. */
#ifndef REPORT_PNG_FORMAT_H
#define REPORT_PNG_FORMAT_H

#include "gradpipe_op.h"

extern const gp_format PNG_WRITER;

#endif
