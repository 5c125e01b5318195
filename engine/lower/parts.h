/* What names mean in and after a split stage: the node that it splits, the variables that start from that, and those
 * that it keeps. */
#ifndef LOWER_PARTS_H
#define LOWER_PARTS_H

#include "lower/lowering.h"

/* The variables and counters that each part starts from. */
typedef struct PartStart PartStart;

/* Whether a variable's first value mentions the node that this stage splits, or with NULL any stage. */
bool parts_start_variable(const Lowering *lowering, const Stage *stage, const Definition *variable);
/* Makes a kept variable a constant. NULL stands for what a dry pass cannot know. */
void parts_give_whole(Lowering *lowering, const ExprItem *kept, const Readable *whole);

/* These are called inside graph_try. */
gp_value *parts_indices(Lowering *lowering, const Stage *stage); /* of all parts, as int64 */
/* Lets the split node stand for these indices on the device; or, with no stage, for itself again. */
void parts_choose(Lowering *lowering, const Stage *stage, const gp_type *type, void *indices);
void parts_define_variables(Lowering *lowering, const Stage *stage); /* those that start from the split node */
gp_value *parts_kept_value(Lowering *lowering, const ExprItem *kept);
PartStart *part_start_save(Lowering *lowering, Arena *arena, const Stage *stage);
void part_start_restore(Lowering *lowering, const PartStart *start);

#endif
