/* A job on several ranks: who speaks, and how a failure ends them all. */
#ifndef COMM_RANK_GROUP_H
#define COMM_RANK_GROUP_H

#include "comm/ranks.h"
#include "core/text.h"

typedef struct RankGroup {
    Ranks world;
    gp_listener listener; /* to use in place of the caller's */
    bool speaks;          /* a silent rank holds its errors back, as the one that speaks usually has them too */
    bool agreed;          /* all ranks know the status, so they can end in order */
    const gp_listener *outer;
    Text held;
} RankGroup;

/* NULL, or why the ranks cannot work together. Unless `wanted`, this process is on its own. */
const char *rank_group_join(Arena *arena, RankGroup *group, const gp_listener *listener, bool wanted);
void rank_group_leave(RankGroup *group, gp_status status);

#endif
