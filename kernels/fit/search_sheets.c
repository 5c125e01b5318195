/* Chooses the stages in which a block transforms rows and columns in shared memory. */
#include "fit/search.h"

#include <math.h>

enum { MOST_REGISTERS = 255, SPARE_REGISTERS = 24 }; /* a thread needs those beside its points */
enum { MOST_BLOCKS = 16, RESERVED_BYTES = 1024 };    /* the driver takes those of each block's shared memory */
enum { AGENDA_BYTES = 2048, MOST_ROUNDS = 2 };

int blocks_that_fit(int threads, int points, int64_t bytes, int64_t room) {
    const int64_t registers = round_up(2 * points + SPARE_REGISTERS, 8);
    const int64_t most_threads = lesser(REGISTERS / registers / SCHEDULED_THREADS * SCHEDULED_THREADS, MOST_THREADS);
    if (registers > MOST_REGISTERS)
        return 0;
    return (int)lesser(lesser(most_threads / threads, (room + RESERVED_BYTES) / (bytes + RESERVED_BYTES)), MOST_BLOCKS);
}

static int64_t points_of_thread(int items, int points, int threads) {
    return divide_up(items, threads) * points;
}

/* A thread's time, in about the instructions of one level of butterflies. Moving a point costs as much as four. */
static double stage_time(int items, int points, int threads) {
    return (double)divide_up(items, threads) * (8 + points * (4 + (double)log2f((float)points)));
}

static double sheet_time(const Sheet *s) {
    const int rows = s->y1 * s->y2, width = s->x1 * s->x2;
    const double middle = s->y2 * s->x1 <= MOST_POINTS ? stage_time(s->y1 * s->x2, s->y2 * s->x1, s->threads)
                                                       : stage_time(s->y1 * width, s->y2, s->threads) +
                                                             stage_time(rows * s->x2, s->x1, s->threads);
    const double all =
        stage_time(s->y2 * width, s->y1, s->threads) + 1.3 * middle + stage_time(rows * s->x1, s->x2, s->threads);
    const double resident = (double)s->blocks * s->threads;
    /* Few warps hide little, and loads that are not made ahead are waited for. */
    return all * (double)round_up((int64_t)resident, SCHEDULED_THREADS) / s->blocks * (1 + 128 / resident) *
           (s->ahead ? 1 : 1.1);
}

/* An odd pitch keeps both rows and columns in different banks. One of them also lets the middle stage run on from one
 * column to the next. */
static int choose_pitch(int y1, int width) {
    int pitch = width | 1;
    while (y1 % 2 && y1 * pitch % 16 != 1)
        pitch += 2;
    return pitch <= width + width / 8 ? pitch : width | 1;
}

/* Returns whether a block fits. */
static bool fit_sheet(Sheet *s, SheetUse use, int64_t room) {
    const int rows = s->y1 * s->y2, width = s->x1 * s->x2;
    const int64_t first = points_of_thread(s->y2 * width, s->y1, s->threads);
    const int64_t middle = s->y2 * s->x1 <= MOST_POINTS ? (int64_t)s->y2 * s->x1 : greater(s->y2, s->x1);
    /* Scores, and threads with few registers, need a margin for the twiddles of the middle. */
    const int64_t twiddles = use == FOR_SCORES || s->threads > MOST_THREADS / 2 ? s->y2 + s->x1 - 2 : 0;
    const int64_t kept = use == FOR_PRODUCTS ? first : points_of_thread(rows * s->x1, s->x2, s->threads);
    const int64_t later = greater(middle + twiddles, s->x2), working = s->ahead ? first + later : greater(first, later);
    if (use == FOR_PRODUCTS && (first > s->y1 || !s->ahead))
        return false;
    s->pitch = choose_pitch(s->y1, width);
    s->bytes = (use == FOR_PRODUCTS ? 2 : 1) * rows * s->pitch * COMPLEX_BYTES;
    const int64_t agenda = AGENDA_BYTES + round_up(s->x2, 4) * s->x1 * MOST_FRAMES * (int64_t)sizeof(int);
    const int64_t tables = (rows + width) * COMPLEX_BYTES + (use == FOR_PRODUCTS ? agenda : LIVE_PLANE_BYTES);
    s->blocks = blocks_that_fit(s->threads, (int)(kept + working), s->bytes + tables, room);
    return s->blocks > 0;
}

/* Tries the threads that take the first stage or the last in a whole number of rounds. */
static void try_threads(Sheet s, SheetUse use, int64_t room, Sheet *best) {
    const int rows = s.y1 * s.y2, width = s.x1 * s.x2;
    for (int way = 0; way < 4 * MOST_ROUNDS; way++) {
        const int items = way & 1 ? rows * s.x1 : s.y2 * width, rounds = 1 + way / 4;
        s.threads = (int)greater(round_up(divide_up(items, rounds), WARP), 2LL * WARP);
        s.ahead = way & 2;
        if (s.threads > MOST_THREADS || !fit_sheet(&s, use, room))
            continue;
        s.time = sheet_time(&s) / rows / width;
        if (s.time < best->time)
            *best = s;
    }
}

Sheet choose_sheet(int rows, int width, SheetUse use, int64_t room) {
    Sheet best = {.time = INFINITY};
    if ((int64_t)rows * width * COMPLEX_BYTES > room)
        return best;
    for (int y1 = (int)divide_up(rows, LONGEST_RADIX); y1 <= MOST_POINTS; y1++)
        for (int x2 = (int)divide_up(width, LONGEST_RADIX); x2 <= MOST_POINTS && rows % y1 == 0; x2++)
            if (width % x2 == 0)
                try_threads((Sheet){y1, rows / y1, width / x2, x2}, use, room, &best);
    return best;
}
