#include "fit/family.h"

enum { MAP, SPACING, ORIGIN, RESOLUTION, RESAMPLE, RESAMPLING_RATE, TRIM, TRIM_CUTOFF, RADIUS };
enum { MARGIN = 2, LARGEST_RADIUS = 400 }; /* voxels */

static const double WORTH_RESAMPLING = 0.9;

static double known_number(gp_value *x) {
    return *(const double *)gp_known(gp_cast(x, GP_FLOAT64));
}

static double checked_maximum(gp_value *map) {
    const double broken = known_number(count_true(gp_unary(GP_NOT, gp_unary(GP_ISFINITE, map))));
    const double top = known_number(gp_reduce(GP_MAX, map, GP_ALL_AXES, false));
    if (broken > 0)
        gp_fail(gp_owner(map), "the map has %.0f voxel(s) that are NaN or infinite", broken);
    if (top <= 0)
        gp_fail(gp_owner(map), "the map is empty: its maximum is %g", top);
    return top;
}

/* Linear, with the first and last samples kept in place. */
static gp_value *resample_axis(gp_value *map, int axis, double factor) {
    gp_graph *graph = gp_owner(map);
    const int64_t length = gp_type_of(map)->shape[axis], count = greater(1, llrint((double)length * factor));
    int32_t *below = gp_allocate(graph, 2 * (size_t)count * sizeof *below), *above = below + count;
    double *share = gp_allocate(graph, (size_t)count * sizeof *share);
    for (int64_t j = 0; j < count; j++) {
        const double place = (double)(j * (length - 1)) / (double)greater(1, count - 1);
        below[j] = (int32_t)place;
        above[j] = (int32_t)lesser(below[j] + 1, length - 1);
        share[j] = place - below[j];
    }
    const gp_op *take = gp_find_op(graph, "take");
    gp_value *low = GP_APPLY(graph, take, map, integers_literal(graph, below, count, 0), gp_integer(graph, axis));
    gp_value *high = GP_APPLY(graph, take, map, integers_literal(graph, above, count, 0), gp_integer(graph, axis));
    gp_value *shares =
        gp_reshape(reals_literal(graph, gp_type_of(map)->dtype, share, count, 0), 3 - axis, (int64_t[]){count, 1, 1});
    return gp_add(low, gp_multiply(shares, gp_subtract(high, low)));
}

/* Sets `start`, as (x, y, z), to the first voxel that is kept. */
static gp_value *trimmed(const gp_call *call, gp_value *map, double start[3]) {
    gp_graph *graph = gp_graph_of(call);
    const double top = checked_maximum(map),
                 cutoff = gp_given(call, TRIM_CUTOFF) ? gp_real_setting(call, TRIM_CUTOFF) : top / 10;
    if (cutoff >= top)
        gp_fail(graph, "'trim_cutoff' is %g, which would leave nothing of a map whose maximum is %g", cutoff, top);
    gp_value *kept = map;
    for (int axis = 0; axis < 3; axis++) {
        const double *peaks = gp_known(gp_cast(gp_reduce(GP_MAX, map, 7 & ~(1U << axis), false), GP_FLOAT64));
        int64_t first = 0, length = gp_type_of(map)->shape[axis], last = length - 1;
        while (peaks[first] <= cutoff)
            first++;
        while (peaks[last] <= cutoff)
            last--;
        first = greater(0, first - MARGIN);
        last = lesser(length - 1, last + MARGIN);
        kept = gp_slice(kept, axis, first, 1, last - first + 1);
        start[2 - axis] = (double)first;
    }
    return kept;
}

static gp_value *padded(gp_value *map, int64_t least_side) {
    int64_t shape[3];
    for (int axis = 0; axis < 3; axis++)
        for (shape[axis] = greater(least_side, gp_type_of(map)->shape[axis]); !is_smooth(shape[axis], 7);)
            shape[axis]++;
    return gp_embed(map, shape, (int64_t[]){0, 0, 0}, (int64_t[]){1, 1, 1});
}

static void build(gp_call *call) {
    gp_graph *graph = gp_graph_of(call);
    const gp_dtype dtype = port_type(call, MAP)->dtype;
    if (port_type(call, MAP)->rank != 3 || gp_size(port_type(call, MAP)) == 0)
        gp_fail(graph, "'map' must have shape [Z, Y, X] with no empty axis, not %s", gp_shape_text(gp_port(call, MAP)));
    if (gp_size(port_type(call, SPACING)) != 1 || !(*expect_finite(call, SPACING) > 0))
        gp_fail(graph, "'spacing' must be one number above 0");
    expect_rows(call, ORIGIN, 3, 0);
    double spacing = *expect_finite(call, SPACING), origin[3], start[3] = {0, 0, 0};
    const double resolution = gp_real_setting(call, RESOLUTION),
                 factor = 2 * gp_real_setting(call, RESAMPLING_RATE) * spacing / resolution;
    if (resolution < 2 * spacing * (1 - 1e-3))
        gp_warn(graph, "a resolution of %g angstroms is finer than voxels of %g can hold", resolution, spacing);

    gp_value *map = gp_detach(gp_port(call, MAP));
    checked_maximum(map);
    if (gp_integer_setting(call, RESAMPLE) && factor < WORTH_RESAMPLING) {
        for (int axis = 0; axis < 3; axis++)
            map = resample_axis(map, axis, factor);
        spacing /= factor;
    }
    if (gp_integer_setting(call, TRIM))
        map = trimmed(call, map, start);
    for (int i = 0; i < 3; i++)
        origin[i] = expect_finite(call, ORIGIN)[i] + start[i] * spacing;
    const double radius = ceil(gp_real_setting(call, RADIUS) / spacing);
    if (radius > LARGEST_RADIUS)
        gp_fail(graph, "the model reaches %.0f angstroms from its centre, which is over %d voxels; has it stray atoms?",
                gp_real_setting(call, RADIUS), LARGEST_RADIUS);
    gp_set_result(call, MAP, padded(map, 2 * (int64_t)radius));
    gp_set_result(call, SPACING, reals_literal(graph, dtype, &spacing, 1, 0));
    gp_set_result(call, ORIGIN, reals_literal(graph, dtype, origin, 3, 0));
}

const gp_op MAP_PREPARE = {
    .name = "map_prepare",
    .help = "A constant map made ready for a search, as PowerFit does it: resampled if it is finer than it need be, "
            "cut down to its density, and padded to lengths with no prime factor beyond 7.",
    .examples = {"map_prepare(map=uniform(size=[9, 8, 11]), spacing=[1.0], origin=[0, 0, 0], resolution=6)"},
    .parameters =
        (const gp_parameter[]){
            [MAP] = {"map", "[Z, Y, X]", .accepts = GP_FLOATS},
            [SPACING] = {"spacing", "[1], in angstroms", .accepts = GP_FLOATS, .constant = true},
            [ORIGIN] = {"origin", "(x, y, z) of the first voxel", .accepts = GP_FLOATS, .constant = true},
            [RESOLUTION] = {"resolution", "in angstroms", GP_REAL, .min = 1e-3, .max = 1e6},
            [RESAMPLE] = {"resample", "whether to", GP_FLAG, .preset = "true"},
            [RESAMPLING_RATE] = {"resampling_rate", "the new spacing is resolution / (2 resampling_rate)", GP_REAL,
                                 .preset = "2", .min = 0.1, .max = 100},
            [TRIM] = {"trim", "whether to cut it down", GP_FLAG, .preset = "true"},
            [TRIM_CUTOFF] = {"trim_cutoff", "what is above this is kept; a tenth of the maximum by default", GP_REAL,
                             .optional = true},
            [RADIUS] = {"radius", "in angstroms: it is padded until a ball of this radius fits", GP_REAL, .preset = "0",
                        .min = 0, .max = INFINITY},
            {0}},
    .outputs =
        (const gp_output[]){
            [MAP] = {"map", "[Z, Y, X]"}, [SPACING] = {"spacing", "[1]"}, [ORIGIN] = {"origin", "[3]"}, {0}},
    .build = build,
};
