/* An evaluation in shards. Each shard's plan writes a record, and the records join the evaluation's outputs one by
 * one, in order. Ranks change only who makes a record, and who joins which of its elements. */
#ifndef SOLVE_SHARDS_H
#define SOLVE_SHARDS_H

#include "solve/evaluation.h"

void shards_build(Evaluation *evaluation); /* inside graph_try */
bool shards_run(Evaluation *evaluation, bool with_gradients);

#endif
