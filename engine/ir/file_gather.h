/* Indexing a large input: a node that reads only the picked rows from the file. Its input is their indices. */
#ifndef IR_FILE_GATHER_H
#define IR_FILE_GATHER_H

#include "ir/graph.h"

/* The window counts as [outer, length, inner], and its picks as [outer, picks, inner]. */
typedef struct {
    Reading reading;
    int64_t first, last; /* the axes that merge into `length` rows of `group` places each */
    int64_t group;
    int64_t outer, length, inner;
} Picking;

/* Counts negative indices from the end. False after reporting one that is out of range. */
bool pick_check(const Node *node, int64_t *indices, int64_t count);
/* What reads these rows, in their order. */
Request pick_request(Arena *arena, const Picking *picking, const int64_t *indices, int64_t count);
int64_t pick_rows_in_chunk(const Picking *picking); /* the run of rows that shares its compressed chunks */
void report_unreadable(const Node *node, const Readable *source, const char *why);
bool pick_report(const Node *node, const Request *failed); /* returns false */

#endif
