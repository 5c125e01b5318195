/* The report's diagram: the names that the run used, its stages and its outputs. A record is one box. */
#ifndef STORE_REPORT_GRAPH_H
#define STORE_REPORT_GRAPH_H

#include "store/outputs.h"

void report_add_graph(RunDirectory *run_dir, Text *page, const Outputs *outputs);

#endif
