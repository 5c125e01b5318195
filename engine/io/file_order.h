/* The natural order of files' names, in which numbers count by their values. */
#ifndef IO_FILE_ORDER_H
#define IO_FILE_ORDER_H

#include "io/file_list.h"

void file_list_sort(Arena *arena, FileList *files); /* of one file or more */
/* The index of the first file after a gap in otherwise evenly spaced numbers, or 0. */
int file_list_after_gap(Arena *arena, const FileList *files);

#endif
