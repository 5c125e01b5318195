/* What the host and the generated kernels of the search share. */
#ifndef KERNELS_SEARCH_RTC_H
#define KERNELS_SEARCH_RTC_H

/* The three correlations behind a score. The mask's square goes with the target's square. */
enum { FIELD_MASK, FIELD_MASK_SQUARED, FIELD_TEMPLATE, FIELDS };

enum { MOST_FRAMES = 6, MOST_TASKS = 512 }; /* tasks at a time */

enum { MOST_POINTS = 32 }; /* of a thread, in one stage of a transform that has several */

/* A variance is the difference of two terms, and below this many epsilons of them it is round-off. */
enum { ROUND_OFF_EPSILONS = 32 };

/* Two rotations, which are the same symmetry of the grid applied to the two base rotations of a pair. */
typedef struct {
    int frame;    /* which permutation of the axes */
    int pair;     /* whose real parts belong to its first base, and imaginary parts to its second */
    int flips;    /* bit a reverses axis a of the frame; x is 0 */
    int index[2]; /* in the user's list, or -1 */
} SearchTask;

/* Lines that a block of the forward transform takes, and tasks that a block of `multiply` does. */
enum { LINES_PER_BLOCK = 16, TASKS_PER_BLOCK = 12 };

typedef struct {
    void *volumes;    /* complex [blocks in y, Z, Y, X] */
    const int *reach; /* the squared radius outside which they count as 0; NULL for none */
} TransformArgs;

/* Some tasks, all of one frame. */
typedef struct {
    const SearchTask *tasks;
    int task_count, first_pair;
    const int *reach;
    const void *targets;    /* complex [2, Z or Z / 2 + 1, Y, X]: spectra of the target and its square, over Z Y X */
    const void *templates;  /* complex [pair - first_pair, FIELDS, Z, Y, X]: spectra */
    const void *poles;      /* complex [pair - first_pair, FIELDS, 3]: see pole_change */
    const int *live_planes; /* [Z]: whether any voxel there is active */
    const void *norms;      /* [2]: the mask's voxel count, and the least variance that scores */
    void *products;         /* scratch */
    void *best;             /* of this frame */
    void *lines;            /* likewise: see search_lines.rtc.cuh */
} CorrelateArgs;

typedef struct {
    CorrelateArgs frames[MOST_FRAMES];
    int count, tasks; /* of frames, and of the tasks in all of them */
    int pairs;        /* the tasks are of so many pairs, from `first_pair` on */
} SearchBatch;

/* The first `whole` planes of the batch's templates take a block each, and the others `shares` blocks. */
typedef struct {
    SearchBatch batch;
    int whole, shares;
} SharedBatch;

#endif
