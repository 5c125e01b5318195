/* Every op and file format that ships. */
#ifndef OPS_CATALOG_H
#define OPS_CATALOG_H

#include "gradpipe_op.h"

extern const gp_catalog SHIPPED_CATALOG;

#endif
