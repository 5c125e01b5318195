/* The search's loop: a few pairs are rotated and transformed, then correlated in each frame. */
#include "fit/search.h"

#include <string.h>

/* Where things are in the workspace. */
typedef struct {
    int64_t targets[MOST_FRAMES], best[MOST_FRAMES], lines[MOST_FRAMES], bytes;
    int64_t templates, poles, scratch, queue_bytes; /* those of a second queue follow the first's */
    bool used[MOST_FRAMES];
} Layout;

static int64_t first_task(const Search *search, int frame, int pair) {
    return search->starts[(int64_t)frame * search->pair_count + pair];
}

int search_tasks_per_pair(const Search *search, int frames) {
    const int pairs = (int)greater(search->pair_count - 1, 1);
    int64_t tasks = 0;
    for (int frame = 0; frame < frames; frame++)
        tasks += first_task(search, frame, pairs) - first_task(search, frame, 0);
    return (int)divide_up(tasks, pairs);
}

static SearchMethod choose_method(const gp_stream *stream, const Search *search) {
    SearchMethod method = {stream, search};
    bool tuned = search->dtype == GP_FLOAT32 &&
                 (stream->backend == GP_CUDA
                      ? search_with_planes(&method) || search_with_stages(&method) || search_with_tiles(&method)
                      : search_with_lanes(&method));
    if (!tuned)
        search_with_library(&method);
    return method;
}

static int planes_of_targets(const SearchMethod *method) {
    const int depth = method->search->grid.side[2];
    return method->halves_targets ? depth / 2 + 1 : depth;
}

static Layout lay_out(const SearchMethod *method) {
    const Search *search = method->search;
    int64_t element = 2 * gp_dtype_size(search->dtype), volume = element * grid_voxels(search->grid);
    const int64_t spectrum = volume / search->grid.side[2] * planes_of_targets(method);
    Layout layout = {0};
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        layout.used[frame] = first_task(search, frame, 0) < first_task(search, frame + 1, 0);
        layout.targets[frame] = carve(&layout.bytes, layout.used[frame] * spectrum * 2);
        layout.best[frame] = carve(&layout.bytes, layout.used[frame] * volume);
        layout.lines[frame] = carve(&layout.bytes, method->line_bytes);
    }
    layout.templates =
        carve(&layout.bytes, (method->template_bytes ? method->template_bytes : volume) * method->pairs * FIELDS);
    layout.poles = carve(&layout.bytes, element * method->pairs * FIELDS * 3);
    layout.scratch = carve(&layout.bytes, method->scratch_bytes);
    layout.queue_bytes = layout.bytes - layout.templates;
    layout.bytes += method->two_queues * layout.queue_bytes;
    return layout;
}

int64_t search_workspace(const gp_stream *stream, const Search *search) {
    SearchMethod method = choose_method(stream, search);
    return lay_out(&method).bytes;
}

static FrameArgs frame_arguments(const SearchMethod *method, const Layout *layout, int frame) {
    const Search *search = method->search;
    char *workspace = search->workspace;
    FrameArgs args = {search->grid,
                      method->split_rows,
                      planes_of_targets(method),
                      .first = frame == 0,
                      .target = search->target,
                      .active = search->active,
                      .targets = workspace + layout->targets[frame],
                      .best = workspace + layout->best[frame],
                      .score = search->score,
                      .index = search->index};
    memcpy(args.axes, FRAME_AXES[frame], sizeof args.axes);
    return args;
}

static void transform_pairs(const SearchMethod *method, const Layout *layout, int first, int end) {
    const Search *search = method->search;
    char *workspace = search->workspace;
    PairArgs args = {search->grid,
                     end - first,
                     method->pruned,
                     search->probe,
                     search->mask,
                     (const char *)search->bases + gp_dtype_size(search->dtype) * first * 2 * 9,
                     search->reach,
                     workspace + layout->templates,
                     workspace + layout->poles};
    if (method->prepare) {
        method->prepare(method, &args);
    } else {
        rotate_pairs(method->stream, search->dtype, &args);
        method->transform(method, args.templates, args.pairs * FIELDS, search->reach);
    }
}

static CorrelateArgs frame_of(const SearchMethod *method, const Layout *layout, int frame, int first_pair) {
    const Search *search = method->search;
    char *workspace = search->workspace;
    const int *axes = FRAME_AXES[frame], across_planes = axes[0] == 2 ? 0 : axes[1] == 2 ? 1 : 2;
    return (CorrelateArgs){.first_pair = first_pair,
                           .reach = search->reach,
                           .targets = workspace + layout->targets[frame],
                           .templates = workspace + layout->templates,
                           .poles = workspace + layout->poles,
                           .live_planes = search->live[across_planes],
                           .norms = search->norms,
                           .best = workspace + layout->best[frame],
                           .lines = workspace + layout->lines[frame]};
}

/* Returns how many tasks the pairs have. */
static int64_t correlate_pairs(const SearchMethod *method, const Layout *layout, int first_pair, int end_pair) {
    const Search *search = method->search;
    SearchBatch batch = {.pairs = end_pair - first_pair};
    int64_t total = 0;
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        for (int64_t task = first_task(search, frame, first_pair), end = first_task(search, frame, end_pair);
             task < end;) {
            CorrelateArgs *args = &batch.frames[batch.count++];
            *args = frame_of(method, layout, frame, first_pair);
            args->tasks = search->tasks + task;
            args->task_count = (int)lesser(method->tasks - batch.tasks, end - task);
            args->products = (char *)method->scratch + batch.tasks * method->task_bytes;
            task += args->task_count;
            batch.tasks += args->task_count;
            total += args->task_count;
            if (batch.tasks < method->tasks && method->task_bytes)
                continue;
            method->correlate(method, &batch);
            batch.count = 0;
            batch.tasks = 0;
        }
    }
    if (batch.count > 0)
        method->correlate(method, &batch);
    return total;
}

/* Every other group of pairs goes there. */
static void move_to_second_queue(SearchMethod *method, Layout *layout, const gp_stream *aside) {
    method->stream = aside;
    method->scratch = (char *)method->scratch + layout->queue_bytes;
    layout->templates += layout->queue_bytes;
    layout->poles += layout->queue_bytes;
}

static void search_pairs(const SearchMethod *method, const Layout *layout) {
    const Search *search = method->search;
    /* About a tenth of a second's work, in voxels times rotations. */
    const int64_t between_reports = method->stream->backend == GP_CUDA ? 1LL << 33 : 1LL << 26;
    const int64_t tasks = first_task(search, MOST_FRAMES, 0), total = search->rotations;
    const gp_span wanted = gp_parts_wanted(method->stream, search->pair_count);
    int64_t finished = 0, reported = 0;
    const gp_stream aside = method->two_queues ? gp_fork(method->stream) : *method->stream;
    bool pauses = false;
    for (int first = (int)wanted.first; first < wanted.end && !pauses; first += method->pairs) {
        const int end = (int)lesser(first + method->pairs, wanted.end);
        SearchMethod queued = *method;
        Layout places = *layout;
        if (method->two_queues && first / method->pairs % 2)
            move_to_second_queue(&queued, &places, &aside);
        transform_pairs(&queued, &places, first, end);
        finished += correlate_pairs(&queued, &places, first, end);
        const int64_t done = total * finished / tasks;
        if ((done - reported) * grid_voxels(search->grid) >= between_reports)
            gp_advance(method->stream, reported = done, total, "rotations");
        pauses = gp_parts_pause(method->stream, end);
    }
    if (method->two_queues)
        gp_join(method->stream);
    if (!pauses && 0 < reported && reported < total * finished / tasks)
        gp_advance(method->stream, total * finished / tasks, total, "rotations");
}

/* Generated kernels keep spectra in the order of the grid, so one transform, in the scratch, serves every frame. */
static void open_frames(const SearchMethod *method, const Layout *layout) {
    const Search *search = method->search;
    if (method->module) {
        FrameArgs whole = frame_arguments(method, layout, 0);
        whole.planes = search->grid.side[2];
        whole.targets = method->scratch;
        open_frame(method->stream, search->dtype, &whole);
        method->transform(method, whole.targets, 2, NULL);
    }
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        FrameArgs args = frame_arguments(method, layout, frame);
        if (!layout->used[frame])
            continue;
        args.spectra = method->module ? method->scratch : NULL;
        open_frame(method->stream, search->dtype, &args);
        if (!args.spectra)
            method->transform(method, args.targets, 2, NULL);
        const CorrelateArgs opened = frame_of(method, layout, frame, 0);
        if (method->list_lines)
            method->list_lines(method, &opened);
    }
}

void search_run(const gp_stream *stream, const Search *search) {
    SearchMethod method = choose_method(stream, search);
    Layout layout = lay_out(&method);
    method.scratch = (char *)search->workspace + layout.scratch;
    open_frames(&method, &layout);
    search_pairs(&method, &layout);
    for (int frame = 0; frame < MOST_FRAMES; frame++) {
        FrameArgs args = frame_arguments(&method, &layout, frame);
        if (layout.used[frame])
            merge_frame(stream, search->dtype, &args);
    }
}
