#include "device/gpu_choice.h"

#include "core/text.h"

enum { OLDEST_ARCHITECTURE = 75 };

const char *gpu_choose(Arena *arena, const int *architectures, int count, int local_rank, int *ordinal) {
    VECTOR(int) usable = {0};
    for (int i = 0; i < count; i++)
        if (architectures[i] >= OLDEST_ARCHITECTURE)
            PUSH(arena, usable, i);
    if (*ordinal < 0)
        *ordinal = usable.count > 0 ? usable.items[local_rank % usable.count] : 0;
    if (*ordinal >= count)
        return text_format(arena, "there is no GPU %d: %d %s visible", *ordinal, count, count == 1 ? "is" : "are");
    if (architectures[*ordinal] < OLDEST_ARCHITECTURE)
        return text_format(arena, "GPU %d is sm_%d, and gradpipe needs sm_%d or later", *ordinal,
                           architectures[*ordinal], OLDEST_ARCHITECTURE);
    return NULL;
}
