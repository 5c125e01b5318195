/* NeXus attributes in result.h5, by which viewers such as silx and H5Web know what to plot. /entry holds an NXdata
 * group for each output that is more than a number, whose `data` is a soft link to it. */
#ifndef STORE_NEXUS_H
#define STORE_NEXUS_H

#include "store/outputs.h"

void nexus_describe(RunDirectory *run_dir, Hdf5Writer *writer, const Outputs *outputs);

#endif
