/* A job on several ranks: who speaks, and how a failure ends them all. */
#ifndef COMM_RANK_GROUP_H
#define COMM_RANK_GROUP_H

#include "comm/ranks.h"

typedef struct {
    Ranks world;
    gp_listener listener; /* to use in place of the caller's */
    bool speaks;          /* a silent rank holds its errors back, as the one that speaks usually has them too */
    bool agreed;          /* all ranks know the status, so they can end in order */
    const gp_listener *outer;
    Text held;
} Team;

/* NULL, or why the ranks cannot work together. Unless `wanted`, this process is on its own. */
const char *team_join(Arena *arena, Team *team, const gp_listener *listener, bool wanted);
void team_leave(Team *team, gp_status status);

#endif
