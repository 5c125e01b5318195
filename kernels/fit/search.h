/* The best local correlation of each voxel over a list of rotations.
 *
 * Rotations that differ by a symmetry of the grid share one rotated template, their base. A symmetry is a permutation
 * of the axes and some flips. For the permutation, the target is turned instead, into a frame with its own best
 * scores; a flip only changes where the template's spectrum is read. Two bases share each complex transform.
 *
 * Pairs of bases are independent, and the merge (highest score, then lowest index) is exact, so any division of the
 * pairs gives the same bits. */
#ifndef KERNELS_FIT_SEARCH_H
#define KERNELS_FIT_SEARCH_H

#include "fit/search_pairs.rtc.h"

/* Axis a of the grid is axis FRAME_AXES[frame][a] of the frame. */
static const int FRAME_AXES[MOST_FRAMES][3] = {{0, 1, 2}, {1, 0, 2}, {2, 1, 0}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}};

typedef struct {
    gp_dtype dtype;
    Grid grid;
    const int64_t *starts; /* on the host, [MOST_FRAMES pairs + 1]: the first task of each pair in each frame */
    int pair_count;
    int64_t rotations;

    const void *target, *probe, *mask; /* [Z, Y, X], filtered and normalised; `probe` is the template */
    const bool *active;                /* [Z, Y, X] */
    const int *live[3];                /* whether each plane across an axis has an active voxel */
    const int *reach;                  /* no rotated template or mask goes beyond this squared radius */
    const void *norms;                 /* as in CorrelateArgs */
    const void *bases;                 /* [pairs, 2, 3, 3] */
    const SearchTask *tasks;           /* sorted by frame, then pair */
    void *score, *workspace;
    int32_t *index;
} Search;

int64_t search_workspace(const gp_stream *stream, const Search *search);
void search_run(const gp_stream *stream, const Search *search);

/* ---- The ways to correlate ---- */

typedef struct SearchMethod SearchMethod;

struct SearchMethod {
    const gp_stream *stream;
    const Search *search;
    int pairs, tasks; /* at a time */
    bool two_queues;  /* which take groups of pairs in turn, each with its own scratch */
    int64_t scratch_bytes;
    void *scratch;
    /* A frame's best scores are [Z, Y, X] if this is 0, and otherwise [Z, y % split_rows, X, y / split_rows]. */
    int split_rows;
    bool pruned;         /* `transform` reads nothing beyond the reach */
    bool halves_targets; /* they are real, so `correlate` reads only their spectra's planes up to Z / 2 */
    gp_module *module;
    /* In place, with the positive exponent. `reach` is NULL for a target. */
    void (*transform)(const SearchMethod *method, void *volumes, int count, const int *reach);
    void (*prepare)(const SearchMethod *method, const PairArgs *pairs); /* if not NULL, it rotates and transforms */
    void (*correlate)(const SearchMethod *method, const SearchBatch *batch);
    void (*list_lines)(const SearchMethod *method, const CorrelateArgs *frame); /* if not NULL, once for each frame */
    int64_t task_bytes;     /* of a task's products, if a batch may hold several frames; otherwise 0 */
    int64_t line_bytes;     /* of a frame's list */
    int64_t template_bytes; /* of a field of a pair, if `prepare` pads it */
    gp_launch transforms[3], multiply, split, score;
};

/* Each fills in a method whose stream and search are set. All but the last return false for what they do not serve. */
bool search_with_planes(SearchMethod *method);
bool search_with_stages(SearchMethod *method);
bool search_with_tiles(SearchMethod *method);
bool search_with_lanes(SearchMethod *method);
void search_with_library(SearchMethod *method);

/* search_generated.c: what the first three share. */
enum { COMPLEX_BYTES = 8, SCHEDULED_THREADS = 4 * WARP }; /* registers are shared out among four schedulers */
bool sides_suit_generated_kernels(Grid grid, int longest);
void search_compile(SearchMethod *method, const char *source); /* it follows the constants of search.rtc.cuh */
void search_transform(const SearchMethod *method, void *volumes, int count, const int *reach);
void search_choose_batch(SearchMethod *method, int64_t task_bytes);
void search_keep_lines(SearchMethod *method, int x1); /* the rest of a method on search_lines.rtc.cuh */
int most_tasks_of_frame(const SearchBatch *batch);

/* search_sheets.c: a block's transform of y1 y2 rows of x1 x2 points. It has no blocks if it does not fit. */
typedef struct {
    int y1, y2, x1, x2, pitch, threads, blocks, bytes;
    bool ahead;  /* whether there are registers to load the next sheet during this one */
    double time; /* an estimate, for each point */
} Sheet;

/* Products keep a template in the registers of the first stage, and scores their factors in those of the last. */
typedef enum { FOR_PRODUCTS, FOR_SCORES } SheetUse;
enum { LIVE_PLANE_BYTES = MOST_FRAMES * 512 }; /* of shared memory, in search_tiles.rtc.cuh */
enum { LONGEST_RADIX = 49 };                   /* beyond MOST_POINTS, for lengths with several factors of 7 */

Sheet choose_sheet(int rows, int width, SheetUse use, int64_t room);
/* On a multiprocessor with `room` bytes of shared memory, if a thread holds `points` complex numbers. */
int blocks_that_fit(int threads, int points, int64_t bytes, int64_t room);

/* How many tasks a pair has in the first frames, on average and rounded up: 4 in each for whole orbits. The last pair
 * may have half as many, so it counts only if it is alone. */
int search_tasks_per_pair(const Search *search, int frames);

/* ---- The steps around them ---- */

typedef struct {
    Grid grid;
    int split_rows;
    int planes; /* of each of `targets` */
    int axes[3];
    bool first; /* of the frames to be merged */
    const void *target;
    const void
        *spectra; /* unless NULL, the transformed targets of the first frame, to be turned in place of `target` */
    const bool *active;
    void *targets, *best, *score;
    int32_t *index;
} FrameArgs;

typedef struct {
    Grid grid;
    CorrelateArgs batch;
} LibraryArgs;

DECLARE_KERNEL(open_frame, FrameArgs)
DECLARE_KERNEL(merge_frame, FrameArgs)
DECLARE_KERNEL(rotate_pairs, PairArgs)
DECLARE_KERNEL(multiply_spectra, LibraryArgs)
DECLARE_KERNEL(keep_best, LibraryArgs)

#endif
