/* A task takes a slab of outputs and a bundle of tiles: one, unless the images are small. Its patches and its pixels
 * are on its thread's stack, and stay in the cache. */
#include "conv/products.h"

#include <string.h>

enum { SLAB = 64 };
enum { PATCH_ROOM = (192 << 10) / sizeof(real), PIXEL_ROOM = (256 << 10) / sizeof(real) };
enum { MOST_RUNS = 128, FEWEST_RUNS = 16 }; /* of a bundle */
enum { UNDIVIDED_TAPS = 9 };                /* a patch has room for a row of so many, however far apart */
enum { ENOUGH_TASKS = 64 };

typedef struct {
    const ConvArgs *conv;
    const Products *products;
    Tiling tiling;
    int panel, slab;
    int64_t slabs, padded_outputs; /* of a group */
    int bundle;                    /* the most tiles in one */
    int runs, row_pitch;           /* of a tile's pixels */
    int starts[MOST_RUNS];         /* of a bundle's runs in its patches */
} Plan;

typedef struct {
    int64_t group, first_output;
    gp_span tiles;
} Task;

static const Products *best_products(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return &PRODUCTS(AVX512);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &PRODUCTS(AVX2);
#endif
    return &PRODUCTS(PLAIN);
}

/* ---- Planning ---- */

/* Planes are an odd number of cache lines apart, so that they spread over the cache's sets. A tile's width is whole
 * runs, and then its rows start on cache lines; or else its runs go on from row to row, and past the last. */
static void align_patch(Tiling *tiling) {
    if (tiling->x.outputs % RUN == 0)
        tiling->pitch = (int)round_up(tiling->pitch, RUN);
    tiling->plane_size = (int)round_up(patch_rows(tiling) * tiling->pitch + RUN, RUN) | RUN;
}

GP_SHARED int64_t patch_size(const Tiling *tiling) {
    return (int64_t)tiling->planes * tiling->plane_size;
}

static void plan_slabs(Plan *plan, const ConvArgs *conv) {
    plan->conv = conv;
    plan->products = best_products();
    plan->panel = conv->outputs > PANEL / 2 ? PANEL : 1;
    plan->padded_outputs = round_up(conv->outputs, plan->panel);
    plan->slab = (int)round_up(even_piece(conv->outputs, SLAB), plan->panel);
    plan->slabs = divide_up(conv->outputs, plan->slab);
}

/* The most runs for which a bundle's pixels and patches are within about `room` numbers. */
static int runs_within(const Plan *plan, int most_terms, int64_t room) {
    const ConvAxis *axes = plan->conv->axes;
    const int64_t planes =
        lesser(conv_planes(plan->conv), divide_up(most_terms, axes[CONV_Y].taps * axes[CONV_X].taps));
    int runs = MOST_RUNS;
    while (runs > FEWEST_RUNS && ((plan->slab + planes) * runs * RUN > room || plan->slab * runs * RUN > PIXEL_ROOM))
        runs /= 2;
    return runs;
}

static void plan_tiles(Plan *plan, int most_terms, int runs) {
    const ConvAxis *down = &plan->conv->axes[CONV_Y];
    const ConvAxis *across = &plan->conv->axes[CONV_X];
    Tiling *tiling = &plan->tiling;
    int width = RUN * even_piece(divide_up(across->out, RUN), greater(runs / lesser(down->out, 8), 8));
    plan->row_pitch = width;
    /* Runs that go on from row to row waste the taps' overhang, which may be less than the rest of a row's last run. */
    if (across->out < width && across->taps <= UNDIVIDED_TAPS) {
        const int teeth = cover_axis(across, (int)across->out, UNDIVIDED_TAPS).teeth;
        plan->row_pitch = (int)lesser(teeth, width);
        width = teeth < width ? (int)across->out : width;
    }
    const int height = even_piece(down->out, runs * RUN / plan->row_pitch);
    plan_tiling(tiling, plan->conv, &(TilingLimits){height, width, most_terms, PATCH_ROOM, 0, align_patch});

    const bool is_flat = width % RUN != 0;
    plan->row_pitch = is_flat ? tiling->pitch : width;
    plan->runs = (int)divide_up((height - 1) * plan->row_pitch + width, RUN);
    plan->bundle = even_piece(tiling->tiles, lesser(runs / plan->runs, PATCH_ROOM / patch_size(tiling)));
    for (int run = 0; run < plan->bundle * plan->runs; run++) {
        const int pixel = run % plan->runs * RUN;
        const int start = pixel / plan->row_pitch * tiling->pitch + pixel % plan->row_pitch;
        plan->starts[run] = run / plan->runs * (int)patch_size(tiling) + start;
    }
}

/* Of a tile's rows and columns, those within the output. */
GP_SHARED int tile_height(const Plan *plan, const Tile *tile) {
    return (int)lesser(plan->tiling.y.outputs, plan->conv->axes[CONV_Y].out - tile->y);
}

GP_SHARED int tile_width(const Plan *plan, const Tile *tile) {
    return (int)lesser(plan->tiling.x.outputs, plan->conv->axes[CONV_X].out - tile->x);
}

GP_SHARED int64_t outputs_of(const Plan *plan, const Task *task) {
    return lesser(plan->slab, plan->conv->outputs - task->first_output);
}

static Product describe_product(const Plan *plan, const Task *task, const real *patches, real *pixels) {
    return (Product){.patch = patches,
                     .offsets = plan->tiling.offsets,
                     .starts = plan->starts,
                     .runs = (int)(task->tiles.end - task->tiles.first) * plan->runs,
                     .panel = plan->panel,
                     .outputs = (int)round_up(outputs_of(plan, task), plan->panel),
                     .pixels = pixels,
                     .pitch = plan->bundle * plan->runs * RUN | RUN};
}

/* ---- Copying ---- */

GP_SHARED void clear(real *to, int64_t count) {
    if (count == 1) /* the usual padding is not worth a call */
        *to = 0;
    else if (count > 0)
        memset(to, 0, (size_t)count * sizeof *to);
}

/* In pieces of a constant length, of which the last overlaps the one before. Each becomes a few vector instructions. */
GP_SHARED void gather_pieces(real *restrict to, const real *restrict from, int64_t stride, int64_t count, int piece) {
    for (int64_t next = 0; next < count; next += piece) {
        const int64_t first = lesser(next, count - piece);
        for (int i = 0; i < piece; i++)
            to[first + i] = from[(first + i) * stride];
    }
}

/* Every second number. The vectors read one beyond each that they keep, so the last is left out of them. */
GP_SHARED void gather_alternate(real *restrict to, const real *restrict from, int64_t count) {
    enum { PIECE = RUN / 2 };
    for (int64_t next = 0; next < count - 1; next += PIECE) {
        const int64_t first = lesser(next, count - 1 - PIECE);
        real pairs[2 * PIECE];
        memcpy(pairs, from + 2 * first, sizeof pairs);
        FOR_LANES (i, PIECE)
            to[first + i] = pairs[2 * i];
    }
    to[count - 1] = from[2 * (count - 1)];
}

GP_SHARED void gather(real *restrict to, const real *restrict from, int64_t stride, int64_t count) {
    if (stride == 1 && count >= RUN)
        gather_pieces(to, from, 1, count, RUN);
    else if (stride == 1 && count >= RUN / 4)
        gather_pieces(to, from, 1, count, RUN / 4);
    else if (stride == 2 && count > RUN / 2)
        gather_alternate(to, from, count);
    else
        gather_pieces(to, from, stride, count, 1);
}

/* The teeth that are not in the padding, of a comb that starts at this input. */
GP_SHARED gp_span teeth_inside(const ConvAxis *axis, const Cover *cover, int64_t start) {
    const int first = clamped(divide_up(-start, axis->stride), 0, cover->teeth);
    return (gp_span){first, clamped(divide_up(axis->in - start, axis->stride), first, cover->teeth)};
}

/* The rows of one comb in y and one in x, in each of a stage's planes. */
GP_SHARED void fill_combs(const Plan *plan, const Tile *tile, const Stage *stage, int comb_y, int comb_x, real *patch) {
    const Tiling *tiling = &plan->tiling;
    const ConvAxis *down = &plan->conv->axes[CONV_Y];
    const ConvAxis *across = &plan->conv->axes[CONV_X];
    const int64_t left = input_index(across, tile->x, stage->x + comb_x);
    const gp_span inside = teeth_inside(across, &tiling->x, left);
    for (int64_t plane = 0; plane < stage->planes; plane++) {
        const int64_t start = plane_start(plan->conv, tile, stage->plane + plane);
        real *row = patch + plane * tiling->plane_size;
        for (int tooth = 0; tooth < tiling->y.teeth; tooth++, row += tiling->pitch) {
            const int64_t y = input_index(down, tile->y + tooth, stage->y + comb_y);
            if (start < 0 || !is_inside(down, y) || inside.first == inside.end) {
                clear(row, tiling->x.teeth);
                continue;
            }
            const int64_t source = start + y * across->in + left + inside.first * across->stride;
            clear(row, inside.first);
            gather(row + inside.first, (const real *)plan->conv->in + source, across->stride,
                   inside.end - inside.first);
            clear(row + inside.end, tiling->x.teeth - inside.end);
        }
    }
}

GP_VECTORISED static void fill_patches(const Plan *plan, const Task *task, const Stage *stage, real *patch) {
    const Tiling *tiling = &plan->tiling;
    const int64_t comb_size = (int64_t)tiling->y.teeth * tiling->pitch;
    for (int64_t index = task->tiles.first; index < task->tiles.end; index++, patch += patch_size(tiling)) {
        const Tile tile = tile_at(plan->conv, tiling, task->group, index);
        for (int comb = 0; comb < tiling->y.combs * tiling->x.combs; comb++)
            fill_combs(plan, &tile, stage, comb / tiling->x.combs, comb % tiling->x.combs, patch + comb * comb_size);
    }
}

GP_SHARED void write_channel(const Plan *plan, const Tile *tile, int64_t output, const real *restrict row) {
    const ConvArgs *conv = plan->conv;
    const real bias = conv->bias ? ((const real *)conv->bias)[tile->group * conv->outputs + output] : 0;
    const int64_t step = conv->axes[CONV_X].of_out.step;
    const int64_t width = tile_width(plan, tile);
    for (int y = 0; y < tile_height(plan, tile); y++, row += plan->row_pitch) {
        real *restrict to = (real *)conv->out + output_place(conv, tile, output, y, 0);
        /* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): add_terms has written the pixels */
        if (step == 1) /* which is vectorised */
            for (int64_t x = 0; x < width; x++)
                to[x] = row[x] + bias;
        else
            for (int64_t x = 0; x < width; x++)
                to[x * step] = row[x] + bias;
        /* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    }
}

/* With zeros beyond the output. */
GP_SHARED void read_channel(const Plan *plan, const Tile *tile, int64_t output, real *pixels) {
    const int64_t width = tile_width(plan, tile);
    if (width * tile_height(plan, tile) < (int64_t)plan->runs * RUN)
        clear(pixels, (int64_t)plan->runs * RUN);
    for (int y = 0; y < tile_height(plan, tile); y++, pixels += plan->row_pitch)
        gather(pixels, (const real *)plan->conv->out + output_place(plan->conv, tile, output, y, 0), 1, width);
}

/* From a task's pixels to the output, or back. */
GP_VECTORISED static void move_pixels(const Plan *plan, const Task *task, const Product *product, bool writes) {
    for (int64_t index = task->tiles.first; index < task->tiles.end; index++) {
        const Tile tile = tile_at(plan->conv, &plan->tiling, task->group, index);
        real *pixels = product->pixels + (index - task->tiles.first) * plan->runs * RUN;
        for (int64_t row = 0; row < outputs_of(plan, task); row++, pixels += product->pitch) {
            if (writes)
                write_channel(plan, &tile, task->first_output + row, pixels);
            else
                read_channel(plan, &tile, task->first_output + row, pixels);
        }
    }
}

/* ---- The correlation ---- */

/* The workspace becomes [groups, panels, terms, panel]. The last panel is filled up with its last output. */
static void arrange_panel(const Plan *plan, int64_t group, int64_t first_output) {
    const ConvArgs *conv = plan->conv;
    const real *of_lane[PANEL];
    for (int lane = 0; lane < PANEL; lane++) {
        const int64_t output = lesser(first_output + lane, conv->outputs - 1);
        of_lane[lane] = (const real *)conv->weight + conv_weight_place(conv, group, output, 0, 0);
    }
    const int64_t origin = conv_weight_place(conv, 0, 0, 0, 0);
    const int64_t input_step = conv_weight_place(conv, 0, 0, 1, 0) - origin;
    const int64_t taps = conv_taps(conv);
    real *panel = (real *)conv->workspace + (group * plan->padded_outputs + first_output) * conv_terms(conv);
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t place = conv_weight_place(conv, 0, 0, 0, tap) - origin;
        for (int64_t input = 0; input < conv->inputs; input++)
            for (int lane = 0; lane < PANEL && lane < plan->panel; lane++)
                panel[(input * taps + tap) * plan->panel + lane] = of_lane[lane][place + input * input_step];
    }
}

static void correlate_bundle(const Plan *plan, const Task *task) {
    _Alignas(64) real patches[PATCH_ROOM];
    _Alignas(64) real pixels[PIXEL_ROOM + SLAB * RUN];
    const ConvArgs *conv = plan->conv;
    const int64_t terms = conv_terms(conv);
    const real *weights =
        (const real *)conv->workspace + (task->group * plan->padded_outputs + task->first_output) * terms;
    Product product = describe_product(plan, task, patches, pixels);
    if (terms == 0)
        clear(pixels, product.outputs * product.pitch);
    for (int64_t index = 0; index < plan->tiling.stages; index++) {
        const Stage stage = stage_at(conv, &plan->tiling, index);
        fill_patches(plan, task, &stage, patches);
        product.terms = stage.terms;
        plan->products->add_terms(&product, weights + stage.term * plan->panel, terms, index == 0);
    }
    move_pixels(plan, task, &product, true);
}

/* `slab` counts those of all groups. */
static Task task_at(const Plan *plan, int64_t slab, int64_t first_tile, int64_t end) {
    return (Task){
        slab / plan->slabs, slab % plan->slabs * plan->slab, {first_tile, lesser(first_tile + plan->bundle, end)}};
}

static bool is_worth_threads(const ConvArgs *conv) {
    return (double)conv_pixels(conv) * (double)conv_weights(conv) > 1e5;
}

CPU_KERNEL(conv_correlate, ConvArgs) {
    enum { TERMS = MOST_TERMS / 2 }; /* so that the inputs of a few runs stay in the first cache */
    Plan plan;
    plan_slabs(&plan, args);
    const int64_t slabs = args->groups * plan.slabs;
    const int64_t shared_out = conv_pixels(args) / RUN * slabs / ENOUGH_TASKS;
    plan_tiles(&plan, TERMS, clamped(shared_out, FEWEST_RUNS, runs_within(&plan, TERMS, 3 * PIXEL_ROOM / 4)));
    const int64_t bundles = divide_up(plan.tiling.tiles, plan.bundle);
#pragma omp parallel if (is_worth_threads(args))
    {
#pragma omp for
        for (int64_t row = 0; row < args->groups * plan.padded_outputs; row += plan.panel)
            arrange_panel(&plan, row / plan.padded_outputs, row % plan.padded_outputs);
#pragma omp for schedule(guided)
        for (int64_t index = 0; index < slabs * bundles; index++) {
            const Task task = task_at(&plan, index / bundles, index % bundles * plan.bundle, plan.tiling.tiles);
            correlate_bundle(&plan, &task);
        }
    }
}

/* ---- The weight's gradient ---- */

/* Sums one stage's terms for one slab over some tiles. `part` has the weight's shape. */
static void sum_part(const Plan *plan, int64_t slab, const Stage *stage, gp_span tiles, real *part) {
    _Alignas(64) real patches[PATCH_ROOM];
    _Alignas(64) real pixels[PIXEL_ROOM + SLAB * RUN];
    double slopes[SLAB][MOST_TERMS];
    const ConvArgs *conv = plan->conv;
    const Task first = task_at(plan, slab, tiles.first, tiles.end);
    Product product = describe_product(plan, &first, patches, pixels);
    product.terms = stage->terms;
    /* What is never copied to is still read, and must be finite. */
    clear(patches, plan->bundle * patch_size(&plan->tiling));
    clear(pixels + outputs_of(plan, &first) * product.pitch,
          (product.outputs - outputs_of(plan, &first)) * product.pitch);
    memset(slopes, 0, (size_t)plan->slab * sizeof *slopes);
    for (int64_t index = tiles.first; index < tiles.end; index += plan->bundle) {
        const Task task = task_at(plan, slab, index, tiles.end);
        product.runs = (int)(task.tiles.end - task.tiles.first) * plan->runs;
        fill_patches(plan, &task, stage, patches);
        move_pixels(plan, &task, &product, false);
        plan->products->add_slopes(&product, slopes);
    }
    part += (first.group * conv->outputs + first.first_output) * conv_terms(conv) + stage->term;
    for (int64_t row = 0; row < outputs_of(plan, &first); row++, part += conv_terms(conv))
        for (int term = 0; term < stage->terms; term++)
            part[term] = (real)slopes[row][term];
}

CPU_KERNEL(conv_weight_gradient, ConvArgs) {
    Plan plan;
    plan_slabs(&plan, args);
    plan_tiles(&plan, MOST_TERMS, runs_within(&plan, MOST_TERMS, 3 * PIXEL_ROOM / 2));
    const int64_t stages = plan.tiling.stages;
    const int64_t tasks = args->groups * plan.slabs * stages; /* of each part */
    const int64_t most_parts = lesser(divide_up(plan.tiling.tiles, plan.bundle), conv_most_parts(args));
    const int64_t parts = clamped(ENOUGH_TASKS / tasks, 1, most_parts);
    const int64_t weights = conv_weights(args);
    real *sums = parts > 1 ? args->workspace : args->weight;
#pragma omp parallel if (is_worth_threads(args))
    {
#pragma omp for schedule(dynamic)
        for (int64_t task = 0; task < parts * tasks; task++) {
            const Stage stage = stage_at(args, &plan.tiling, task % stages);
            const gp_span tiles = tiles_of_part(&plan.tiling, task / tasks, parts);
            sum_part(&plan, task % tasks / stages, &stage, tiles, sums + task / tasks * weights);
        }
#pragma omp for
        for (int64_t i = 0; i < (parts > 1 ? weights : 0); i++) {
            double sum = 0;
            for (int64_t part = 0; part < parts; part++)
                sum += sums[part * weights + i];
            ((real *)args->weight)[i] = (real)sum;
        }
    }
}
