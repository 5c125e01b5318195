/* The ports of `multislice` and of its private kernel. */
#ifndef OPS_PTYCHO_MULTISLICE_PORTS_H
#define OPS_PTYCHO_MULTISLICE_PORTS_H

#include "ptycho/multislice.h"
#include "ptycho/ptycho.h"

/* CORNERS and SHIFTS are the kernel's alone. */
enum { AMPLITUDE, PHASE, PROBES, PROPAGATOR, OCCUPANCY, EPS, CORNERS, SHIFTS };
enum { INTENSITY, WAVES };

/* Both take a call of the kernel. */
MultisliceArgs multislice_sizes(const gp_call *call);
void multislice_decompose(gp_call *call);

#endif
