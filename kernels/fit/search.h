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

/* A frame's best scores are [Z, Y, X] if `split` is 0. Otherwise they are [Z, split, X, y1, y2], where y has
 * the digits (y2, y1, split), the most significant first. */
typedef struct {
    int split, y1, y2;
} BestOrder;

typedef struct SearchMethod SearchMethod;

struct SearchMethod {
    const gp_stream *stream;
    const Search *search;
    int pairs, tasks; /* at a time */
    int64_t scratch_bytes;
    void *scratch;
    BestOrder order;
    bool pruned; /* `transform` reads nothing beyond the reach */
    gp_module *module;
    /* In place, with the positive exponent. `reach` is NULL for a target. */
    void (*transform)(const SearchMethod *method, void *volumes, int count, const int *reach);
    void (*prepare)(const SearchMethod *method, const PairArgs *pairs); /* if not NULL, it rotates and transforms */
    void (*correlate)(const SearchMethod *method, const SearchBatch *batch);
    /* Unless this is NULL, it is called once for each frame, and a batch may hold several frames. */
    void (*list_lines)(const SearchMethod *method, const CorrelateArgs *frame);
    int64_t task_bytes, line_bytes; /* of a task's products in such a batch, and of a frame's list */
    int64_t template_bytes;         /* of a field of a pair, if `prepare` pads it */
    gp_launch transforms[3], multiply, score;
};

/* Each fills in a method whose stream and search are set. All but the last return false for what they do not serve. */
bool search_with_planes(SearchMethod *method);
bool search_with_tiles(SearchMethod *method);
bool search_with_lanes(SearchMethod *method);
void search_with_library(SearchMethod *method);

/* search_generated.c: what the first two share. */
enum { COMPLEX_BYTES = 8 };
bool sides_suit_generated_kernels(Grid grid, int longest);
void search_compile(SearchMethod *method, const char *source); /* it follows the constants of search.rtc.cuh */
void search_transform(const SearchMethod *method, void *volumes, int count, const int *reach);
void search_choose_batch(SearchMethod *method, int64_t task_bytes);

/* How many tasks a pair has in the first frames, on average and rounded up: 4 in each for whole orbits. */
int search_tasks_per_pair(const Search *search, int frames);

/* ---- The steps around them ---- */

typedef struct {
    Grid grid;
    BestOrder order;
    int axes[3];
    bool first; /* of the frames to be merged */
    const void *target;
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
