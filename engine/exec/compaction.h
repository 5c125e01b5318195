/* Leaves out of an exchange among ranks the runs of elements that are zero on all of them, as a search's scores are
 * outside the molecule. The host's memory limits such an exchange, and merging zeros with zeros changes nothing. */
#ifndef EXEC_COMPACTION_H
#define EXEC_COMPACTION_H

#include "comm/ranks.h"

typedef struct Compaction Compaction;

Compaction *compaction_create(Arena *arena, int64_t most_elements, int ranks);

/* Each use starts with `begin`, marks any number of arrays of `count` elements, and ends with `agree` on every rank. */
void compaction_begin(Compaction *compaction, int64_t count);
void compaction_mark(Compaction *compaction, const char *data, int64_t element_bytes);
int64_t compaction_agree(Compaction *compaction, const Ranks *ranks); /* returns how many elements are kept */

/* Both work in place. */
void compaction_pack(const Compaction *compaction, char *data, int64_t element_bytes);
void compaction_unpack(const Compaction *compaction, char *data, int64_t element_bytes);

#endif
