/* The crystallographic ops that others build on. */
#ifndef OPS_XTAL_FAMILY_H
#define OPS_XTAL_FAMILY_H

#include "xtal/arguments.h"

extern const gp_op LOG_SCALED_I0; /* ln I0(x) - |x| */

#endif
