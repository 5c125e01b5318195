/* Indexing a large input: a node that reads only the picked rows from the file. Its input is their indices. */
#ifndef IR_FILE_GATHER_H
#define IR_FILE_GATHER_H

#include "ir/graph.h"

/* The window counts as [outer, length, inner], and its picks as [outer, picks, inner]. */
typedef struct {
    FileWindow reading;
    int64_t first, last; /* the axes that merge into `length` rows of `group` places each */
    int64_t group;
    int64_t outer, length, inner;
} FileGather;

/* Counts negative indices from the end. False after reporting one that is out of range. */
bool gather_check_indices(const Node *node, int64_t *indices, int64_t count);
/* What reads these rows, in their order. */
ReadRequest gather_request(Arena *arena, const FileGather *gather, const int64_t *indices, int64_t count);
int64_t gather_rows_in_chunk(const FileGather *gather); /* the run of rows that shares its compressed chunks */
void report_unreadable(const Node *node, const Readable *source, const char *why);
bool gather_report_failure(const Node *node, const ReadRequest *failed); /* returns false */

#endif
