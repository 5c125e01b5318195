#include "xtal/transform.h"

#include "common/line_fft.h"
#include "xtal/reflections.h"

#include <stdlib.h>

enum { HKL, SYMOPS, GRID, X, IMAGES, ROW_STARTS, REACH };
enum { TO_GATHER, TO_SCATTER, STARTS, HIGHEST };

/* Members are transformed a few at a time, so that the spectra take little memory beside the grids. */
enum { MOST_PLACES_AT_ONCE = 1 << 25 };

/* ---- Where each reflection's images lie in the half spectrum ---- */

static int64_t place_of(const int64_t grid[3], const int64_t h[3], int sign) {
    return (wrapped(sign * h[0], grid[0]) * grid[1] + wrapped(sign * h[1], grid[1])) * (grid[2] / 2 + 1) + sign * h[2];
}

static void check_image(gp_graph *graph, const int64_t grid[3], const int64_t h[3], const int64_t image[3]) {
    for (int i = 0; i < 3; i++)
        if (2 * llabs(image[i]) >= grid[i])
            gp_fail(graph,
                    "the grid is too coarse for reflection %" PRId64 " %" PRId64 " %" PRId64 ": it has %" PRId64
                    " voxels along %c, and needs more than %lld",
                    h[0], h[1], h[2], grid[i], "abc"[i], 2 * llabs(image[i]));
}

/* Where the images of each row of the half spectrum will begin, once they are sorted. */
static gp_value *row_starts(gp_graph *graph, const int64_t grid[3], const int64_t *images, int64_t count) {
    const int64_t rows = grid[0] * grid[1];
    int64_t *starts = gp_allocate(graph, (size_t)(rows + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        starts[(images[i] >> IMAGE_PLACE_SHIFT) / (grid[2] / 2 + 1) + 1]++;
    for (int64_t row = 0; row < rows; row++)
        starts[row + 1] += starts[row];
    return gp_literal(graph, &(gp_type){GP_INT64, 1, {rows + 1}}, starts);
}

/* The plane l = 0 holds both an image and its mirror, so scattering has those to fill as well. */
static void build_images(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const int64_t *hkl = gp_known(gp_port(call, HKL)), *symops = gp_known(gp_port(call, SYMOPS));
    const int64_t count = port_type(call, HKL)->shape[0], operators = port_type(call, SYMOPS)->shape[0];
    const int64_t *grid = expect_grid(call, GRID);
    if (count > MOST_REFLECTIONS)
        gp_fail(graph, "%" PRId64 " reflections are beyond the limit of 2^26", count);
    int64_t *images = gp_allocate(graph, (size_t)(2 * count * operators) * sizeof *images), total = count * operators;
    int64_t highest[3] = {0};
    for (int64_t r = 0; r < count; r++) {
        for (int64_t s = 0, h[3]; s < operators; s++) {
            int phase = symop_on_reflection(symops + s * SYMOP_SIZE, hkl + 3 * r, h);
            check_image(graph, grid, hkl + 3 * r, h);
            for (int i = 0; i < 3; i++)
                highest[i] = greater(highest[i], llabs(h[i]));
            images[r * operators + s] = image_pack(place_of(grid, h, h[2] < 0 ? -1 : 1), r, h[2] < 0, phase);
            if (h[2] == 0)
                images[total++] = image_pack(place_of(grid, h, -1), r, true, phase);
        }
    }
    gp_value *all = gp_literal(graph, &(gp_type){GP_INT64, 1, {total}}, images);
    gp_set_result(call, TO_GATHER, gp_slice(all, 0, 0, 1, count * operators));
    gp_set_result(call, TO_SCATTER, GP_APPLY(graph, gp_find_op(graph, "sort"), all));
    gp_set_result(call, STARTS, row_starts(graph, grid, images, total));
    gp_set_result(call, HIGHEST, gp_integers(graph, highest, 3));
}

static const gp_op REFLECTION_IMAGES = {
    .name = "reflection_images",
    .parameters = (const gp_parameter[]){{"hkl", ""}, {"symops", ""}, {"grid", "", GP_INTEGERS}, {0}},
    .outputs = (const gp_output[]){{"to_gather", ""}, {"to_scatter", ""}, {"starts", ""}, {"highest", ""}, {0}},
    .build = build_images,
};

/* ---- The transforms ---- */

static void build(gp_call *call) {
    gp_type type = *port_type(call, X);
    if (gp_op_of(call)->variant == TO_GATHER) {
        type.dtype = gp_complex_dtype(type.dtype);
        type.rank -= 2;
        type.shape[type.rank - 1] = port_type(call, HKL)->shape[0];
    } else {
        type.dtype = gp_real_dtype(type.dtype);
        type.rank += 2;
        for (int i = 0; i < 3; i++)
            type.shape[type.rank - 3 + i] = gp_integers_setting(call, GRID)[i];
    }
    if (gp_size(&type) == 0 || gp_size(port_type(call, X)) == 0)
        gp_set_result(call, 0, gp_full(gp_graph_of(call), &type, 0));
    else
        gp_set_type(call, 0, &type);
}

typedef struct {
    gp_fft fft; /* of a full turn of members */
    int64_t members, voxels, places, spectrum_bytes;
} FftBatching;

static FftBatching batching_of(const gp_call *call) {
    const int64_t *n = gp_integers_setting(call, GRID);
    const bool gathers = gp_op_of(call)->variant == TO_GATHER;
    FftBatching batching = {{gathers ? GP_FFT_FROM_REAL : GP_FFT_TO_REAL,
                             gp_real_dtype(port_type(call, X)->dtype),
                             3,
                             1,
                             {n[0], n[1], n[2]}},
                            .voxels = n[0] * n[1] * n[2],
                            .places = n[0] * n[1] * (n[2] / 2 + 1)};
    batching.members = gp_size(port_type(call, X)) / (gathers ? batching.voxels : port_type(call, HKL)->shape[0]);
    batching.fft.batch =
        lesser(batching.members, greater(1, MOST_PLACES_AT_ONCE / batching.places) + batching.voxels % 2);
    batching.fft.batch -= batching.fft.batch < batching.members &&
                          batching.fft.batch * batching.voxels % 2; /* cuFFT needs pairs aligned */
    batching.spectrum_bytes =
        round_up(batching.fft.batch * batching.places * 2 * gp_dtype_size(batching.fft.precision), 256);
    return batching;
}

/* The passes of a transform that makes only the box of frequencies which the reflections reach: along z, y and x.
 * False if the library has to transform the whole. */
static bool prune(const gp_call *call, const FftBatching *batching, LineFft passes[3]) {
    const gp_fft *fft = &batching->fft;
    const int64_t *n = fft->shape, *reach = gp_integers_setting(call, REACH);
    const int64_t kept = lesser(round_up(reach[2] + 1, 4), n[2] / 2 + 1); /* so that rows fill whole sectors */
    passes[0] = (LineFft){fft->batch * n[0] * n[1], n[2], kept - 1};
    passes[1] = (LineFft){fft->batch * n[0], n[1], reach[1], kept};
    passes[2] = (LineFft){fft->batch, n[0], reach[0], (2 * reach[1] + 1) * kept};
    bool suits = batching->members * batching->voxels >= LEAST_GENERATED_POINTS;
    for (int i = 0; i < 3; i++) {
        passes[i].starts_early = true;
        suits = suits && line_fft_suits(gp_stream_of(call), fft->precision, &passes[i]);
    }
    return suits;
}

/* After the spectrum, the workspace has the library's area, or room for the result of a pruned pass along y. */
static int64_t workspace(gp_call *call) {
    const gp_stream *stream = gp_stream_of(call);
    const FftBatching batching = batching_of(call);
    LineFft passes[3];
    if (prune(call, &batching, passes)) {
        for (int i = 0; i < 3; i++)
            line_fft_prepare(stream, &passes[i]);
        return batching.spectrum_bytes +
               batching.fft.batch * passes[2].length * passes[2].inner * 2 * gp_dtype_size(GP_FLOAT32);
    }
    gp_fft last = batching.fft;
    last.batch = (batching.members - 1) % batching.fft.batch + 1;
    return batching.spectrum_bytes + greater(gp_fft_workspace(stream, &batching.fft), gp_fft_workspace(stream, &last));
}

static void transform_batch(const gp_call *call, const FftBatching *batching, char *density, ReflectionArgs args) {
    const gp_stream *stream = gp_stream_of(call);
    const bool inverse = batching->fft.kind == GP_FFT_TO_REAL;
    char *spectrum = args.spectrum, *spare = spectrum + batching->spectrum_bytes;
    char *const stages[] = {density, spectrum, spare, spectrum};
    LineFft passes[3];
    const bool is_pruned = prune(call, batching, passes);
    for (int i = 0; i < 3; i++) {
        const int64_t whole = i < 2 ? batching->fft.shape[i] : batching->fft.shape[i] / 2 + 1,
                      reach = passes[2 - i].reach;
        args.whole[i] = (int32_t)whole;
        args.box[i] = (int32_t)(!is_pruned ? whole : i < 2 ? 2 * reach + 1 : reach + 1);
    }
    if (inverse)
        scatter_reflections(stream, batching->fft.precision, &args);
    for (int i = 0; is_pruned && i < 3; i++) {
        const int pass = inverse ? 2 - i : i;
        line_fft_run(stream, &passes[pass], inverse, stages[pass + inverse], stages[pass + !inverse]);
    }
    if (!is_pruned)
        gp_fft_run(stream, &batching->fft, stages[inverse], stages[!inverse], spare);
    if (!inverse)
        gather_reflections(stream, batching->fft.precision, &args);
}

static void forward(gp_call *call) {
    const bool gathers = gp_op_of(call)->variant == TO_GATHER;
    FftBatching batching = batching_of(call);
    char *in = gp_port_data(call, X, 0), *out = gp_output_data(call, 0);
    ReflectionArgs args = {.reflections = port_type(call, HKL)->shape[0],
                           .image_count = gp_size(port_type(call, IMAGES)),
                           .images = gp_port_data(call, IMAGES, 0),
                           .row_starts = gp_port_data(call, ROW_STARTS, 0),
                           .spectrum = gp_workspace(call)};
    for (int64_t first = 0, size = gp_dtype_size(batching.fft.precision); first < batching.members;
         first += batching.fft.batch) {
        args.members = batching.fft.batch = lesser(batching.fft.batch, batching.members - first);
        args.f = (gathers ? out : in) + first * args.reflections * 2 * size;
        transform_batch(call, &batching, (gathers ? in : out) + first * batching.voxels * size, args);
    }
}

static void gradient(gp_call *call) {
    gp_value *cotangent = gp_cotangent(call, 0), *hkl = gp_port(call, HKL), *symops = gp_port(call, SYMOPS);
    gp_set_gradient(call, X, 0,
                    gp_op_of(call)->variant == TO_GATHER
                        ? transform_to_grid(cotangent, hkl, symops, gp_integers_setting(call, GRID))
                        : transform_to_reflections(cotangent, hkl, symops));
}

static const gp_parameter PARAMETERS[] = {
    {"hkl", ""},    {"symops", ""},     {"grid", "", GP_INTEGERS},  {"x", "", .differentiable = true},
    {"images", ""}, {"row_starts", ""}, {"reach", "", GP_INTEGERS}, {0}};

static const gp_op TRANSFORMS[] = {
    [TO_GATHER] = {"to_reflections", .parameters = PARAMETERS, .variant = TO_GATHER, .build = build,
                   .gradient = gradient, .workspace = workspace, .forward = forward},
    [TO_SCATTER] = {"to_grid", .parameters = PARAMETERS, .variant = TO_SCATTER, .build = build, .gradient = gradient,
                    .workspace = workspace, .forward = forward}};

static gp_value *transform(int direction, gp_value *x, gp_value *hkl, gp_value *symops, const int64_t grid[3]) {
    gp_graph *graph = gp_owner(x);
    gp_value *lengths = gp_integers(graph, grid, 3);
    gp_value *images = GP_APPLY(graph, &REFLECTION_IMAGES, hkl, symops, lengths);
    return GP_APPLY(graph, &TRANSFORMS[direction], hkl, symops, lengths, x, gp_other_output(images, direction),
                    gp_other_output(images, STARTS), gp_other_output(images, HIGHEST));
}

gp_value *transform_to_reflections(gp_value *density, gp_value *hkl, gp_value *symops) {
    return transform(TO_GATHER, density, hkl, symops, gp_type_of(density)->shape + gp_type_of(density)->rank - 3);
}

gp_value *transform_to_grid(gp_value *f, gp_value *hkl, gp_value *symops, const int64_t grid[3]) {
    return transform(TO_SCATTER, f, hkl, symops, grid);
}
