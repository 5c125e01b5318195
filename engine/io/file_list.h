/* The files that a folder or a pattern stands for. */
#ifndef IO_FILE_LIST_H
#define IO_FILE_LIST_H

#include "core/text.h"

enum { MOST_LISTED_FILES = 50000 }; /* each is mapped into memory, and Linux allows 65,530 mappings */

typedef VECTOR(const char *) FileList;

bool file_list_is_pattern(const char *path); /* it has a wildcard, and is not the name of a file */

/* Their paths in natural order, in which 2 comes before 10. Hidden files are left out; and of a folder, so are logs,
 * and those without its commonest extension. Returns NULL, or why there is no one sequence. */
const char *file_list_read(Arena *arena, const char *path, FileList *files);

#endif
