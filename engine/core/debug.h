/* The switches of GRADPIPE_DEBUG, which serve the tests. docs/architecture.md says what each does. */
#ifndef CORE_DEBUG_H
#define CORE_DEBUG_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool unfused, eager, poison, compile, uncached, stream;
    int64_t stop; /* if not 0, a run acts as if signalled from this chance for a checkpoint on */
} Debug;

Debug debug_from_environment(void);

#endif
