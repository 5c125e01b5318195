/* The back end of a process that works alone: it has every share already. */
#ifndef COMM_ONE_RANK_H
#define COMM_ONE_RANK_H

#include "comm/ranks.h"

extern const Ranks ONE_RANK;

#endif
