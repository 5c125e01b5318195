/* Runs a call whose op divides into parts: shared among the ranks, and paused for checkpoints. */
#ifndef EXEC_PARTS_H
#define EXEC_PARTS_H

#include "exec/partial_results.h"
#include "exec/session.h"

bool parts_run(Session *session, PartialResults *partials, const Node *node,
               gp_call *call); /* false if the run must end */

#endif
