#include "sphere/harmonics.h"

#include "common/line_fft.h"
#include "sphere/parity.h"

enum { ROWS, COLUMNS, LMAX, MMAX, SIZE_COUNT };

static Triangle triangle_of(const int64_t *sizes) {
    return (Triangle){sizes[ROWS], sizes[LMAX], lesser(sizes[LMAX], sizes[MMAX])};
}

/* ---- The table ---- */

enum { COLATITUDES, TABLE_SIZES, DTYPE };

static void build_table(gp_call *call) {
    const Triangle t = triangle_of(gp_integers_setting(call, TABLE_SIZES));
    const gp_dtype dtype = (gp_dtype)gp_integer_setting(call, DTYPE);
    gp_set_type(call, 0, &(gp_type){dtype, 2, {2 * pairs_before(t, t.orders), padded_rows(t)}});
}

static void tabulate(gp_call *call) {
    const LegendreArgs args = {triangle_of(gp_integers_setting(call, TABLE_SIZES)), gp_port_data(call, COLATITUDES, 0),
                               gp_output_data(call, 0)};
    tabulate_legendre(gp_stream_of(call), (gp_dtype)gp_integer_setting(call, DTYPE), &args);
}

static const gp_op LEGENDRE_TABLE = {
    .name = "legendre_table",
    .parameters = (const gp_parameter[]){{"colatitudes"}, {"sizes", "", GP_INTEGERS}, {"dtype", "", GP_INTEGER}, {0}},
    .build = build_table,
    .forward = tabulate,
};

/* ---- The transforms ---- */

enum { X, TABLE, ROW_FACTORS, SIZES, DOUBLED };

static const gp_op ANALYSIS, SYNTHESIS;

static bool is_synthesis(const gp_call *call) {
    return gp_op_of(call) == &SYNTHESIS;
}

static void build(gp_call *call) {
    const int64_t *sizes = gp_integers_setting(call, SIZES);
    gp_type type = *port_type(call, X);
    type.dtype = is_synthesis(call) ? gp_real_dtype(type.dtype) : gp_complex_dtype(type.dtype);
    type.shape[type.rank - 2] = sizes[is_synthesis(call) ? ROWS : LMAX];
    type.shape[type.rank - 1] = sizes[is_synthesis(call) ? COLUMNS : MMAX];
    gp_set_type(call, 0, &type);
}

static void gradient(gp_call *call) {
    gp_set_gradient(call, X, 0,
                    GP_APPLY(gp_graph_of(call), is_synthesis(call) ? &ANALYSIS : &SYNTHESIS, gp_cotangent(call, 0),
                             gp_port(call, TABLE), gp_port(call, ROW_FACTORS), setting_value(call, SIZES),
                             setting_value(call, DOUBLED)));
}

typedef struct {
    const gp_stream *stream;
    gp_dtype dtype;
    bool synthesises;
    gp_fft fft;
    LineFft lines;
    bool is_generated; /* the FFT, which then moves only the orders that are wanted */
    ParityArgs rings, degrees;
    char *library_memory; /* the rest of the workspace */
    int64_t bytes;        /* before that */
} Transform;

/* `memory` is NULL while only sizes are wanted. */
static Transform transform_of(const gp_call *call, char *memory) {
    const int64_t *sizes = gp_integers_setting(call, SIZES);
    const Triangle triangle = triangle_of(sizes);
    const gp_type *x = port_type(call, X);
    const int64_t planes = gp_size(x) / (x->shape[x->rank - 2] * x->shape[x->rank - 1]);
    Transform t = {gp_stream_of(call), gp_real_dtype(x->dtype), is_synthesis(call)};
    t.fft =
        (gp_fft){t.synthesises ? GP_FFT_TO_REAL : GP_FFT_FROM_REAL, t.dtype, 1, planes * sizes[ROWS], {sizes[COLUMNS]}};
    t.lines = (LineFft){t.fft.batch, sizes[COLUMNS], triangle.orders - 1};
    t.is_generated =
        t.lines.count * t.lines.length >= LEAST_GENERATED_POINTS && line_fft_suits(t.stream, t.dtype, &t.lines);

    t.rings = (ParityArgs){triangle, true, planes, t.is_generated ? triangle.orders : sizes[COLUMNS] / 2 + 1};
    t.rings.columns = sizes[COLUMNS];
    /* The inverse FFT itself counts the inner orders twice. */
    t.rings.inner_factor = (gp_integer_setting(call, DOUBLED) ? 2 : 1) * (t.synthesises ? 0.5 : 1);
    t.degrees = (ParityArgs){triangle, false, planes, sizes[MMAX]};

    const int64_t size = gp_dtype_size(t.dtype);
    t.rings.plain = carve_from(memory, &t.bytes, 2 * t.fft.batch * t.rings.width * size);
    t.rings.packed = carve_from(memory, &t.bytes, 4 * planes * triangle.orders * padded_rows(triangle) * size);
    t.degrees.packed = carve_from(memory, &t.bytes, 4 * planes * pairs_before(triangle, triangle.orders) * size);
    t.library_memory = carve_from(memory, &t.bytes, 0);
    return t;
}

/* Of the band that starts at this order. */
static gp_gemm band_product(const Transform *t, int64_t order) {
    const Triangle triangle = t->rings.triangle;
    const int64_t rows = padded_rows(triangle);
    const int64_t pairs = kept_pairs(triangle, order);
    gp_gemm gemm = {.dtype = t->dtype,
                    .batch = 2 * lesser(BAND_ORDERS, triangle.orders - order),
                    .m = 2 * t->rings.planes,
                    .n = t->synthesises ? rows : pairs,
                    .k = t->synthesises ? pairs : rows,
                    .transpose_b = !t->synthesises,
                    .stride_b = pairs * rows};
    gemm.stride_a = gemm.m * gemm.k;
    return gemm;
}

static int64_t workspace(gp_call *call) {
    const Transform t = transform_of(call, NULL);
    int64_t for_libraries = 0;
    if (t.is_generated)
        line_fft_prepare(t.stream, &t.lines);
    else
        for_libraries = gp_fft_workspace(t.stream, &t.fft);
    for (int64_t order = 0; order < t.rings.triangle.orders; order += BAND_ORDERS) {
        const gp_gemm gemm = band_product(&t, order);
        for_libraries = greater(for_libraries, gp_gemm_workspace(t.stream, &gemm));
    }
    return t.bytes + for_libraries;
}

static void transform_rings(const Transform *t, void *in, void *out) {
    if (t->is_generated)
        line_fft_run(t->stream, &t->lines, t->synthesises, in, out);
    else
        gp_fft_run(t->stream, &t->fft, in, out, t->library_memory);
}

static void multiply_bands(const Transform *t, const char *table) {
    const Triangle triangle = t->rings.triangle;
    const int64_t size = gp_dtype_size(t->dtype);
    for (int64_t order = 0; order < triangle.orders; order += BAND_ORDERS) {
        const gp_gemm gemm = band_product(t, order);
        const int64_t pairs = pairs_before(triangle, order);
        char *rings = (char *)t->rings.packed + 2 * order * gemm.m * padded_rows(triangle) * size;
        char *degrees = (char *)t->degrees.packed + 2 * pairs * gemm.m * size;
        gp_gemm_run(t->stream, &gemm, t->synthesises ? degrees : rings,
                    table + 2 * pairs * padded_rows(triangle) * size, t->synthesises ? rings : degrees,
                    t->library_memory);
    }
}

static void forward(gp_call *call) {
    Transform t = transform_of(call, gp_workspace(call));
    void *in = gp_port_data(call, X, 0);
    void *out = gp_output_data(call, 0);
    t.rings.row_factors = gp_port_data(call, ROW_FACTORS, 0);
    t.degrees.plain = t.synthesises ? in : out;
    if (!t.synthesises)
        transform_rings(&t, in, t.rings.plain);
    split_by_parity(t.stream, t.dtype, t.synthesises ? &t.degrees : &t.rings);
    multiply_bands(&t, gp_port_data(call, TABLE, 0));
    join_parities(t.stream, t.dtype, t.synthesises ? &t.rings : &t.degrees);
    if (t.synthesises)
        transform_rings(&t, t.rings.plain, out);
}

static const gp_parameter PARAMETERS[] = {{"x", .differentiable = true},
                                          {"table"},
                                          {"row_factors"},
                                          {"sizes", "", GP_INTEGERS},
                                          {"doubled", "the orders that stand for their opposites too", GP_FLAG},
                                          {0}};

static const gp_op ANALYSIS = {
    "sht", .parameters = PARAMETERS, .build = build, .gradient = gradient, .workspace = workspace, .forward = forward};
static const gp_op SYNTHESIS = {
    "isht", .parameters = PARAMETERS, .build = build, .gradient = gradient, .workspace = workspace, .forward = forward};

static gp_value *transformed(const gp_op *op, const Grid *grid, gp_value *x, int64_t lmax, int64_t mmax) {
    gp_graph *graph = gp_owner(x);
    const gp_dtype dtype = gp_real_dtype(gp_type_of(x)->dtype);
    const int64_t sizes[] = {grid->rows, grid->columns, lmax, mmax};
    const Triangle triangle = triangle_of(sizes);
    const int64_t north = northern_rows(triangle);
    double *factors = gp_allocate(graph, (size_t)north * sizeof *factors);
    for (int64_t row = 0; row < north; row++)
        factors[row] = op == &SYNTHESIS ? 1 : grid->weights[row] * 2 * M_PI / (double)grid->columns;
    const int64_t table_sizes[] = {grid->rows, 0, triangle.degrees, triangle.orders}; /* any width shares it */
    gp_value *table = GP_APPLY(graph, &LEGENDRE_TABLE, reals_literal(graph, GP_FLOAT64, grid->colatitudes, north, 0),
                               gp_integers(graph, table_sizes, SIZE_COUNT), gp_integer(graph, dtype));
    return GP_APPLY(graph, op, x, table, reals_literal(graph, dtype, factors, north, 0),
                    gp_integers(graph, sizes, SIZE_COUNT), gp_integer(graph, op == &SYNTHESIS));
}

gp_value *harmonic_analysis(const Grid *grid, gp_value *x, int64_t lmax, int64_t mmax) {
    return transformed(&ANALYSIS, grid, x, lmax, mmax);
}

gp_value *harmonic_synthesis(const Grid *grid, gp_value *coefficients) {
    const gp_type *type = gp_type_of(coefficients);
    return transformed(&SYNTHESIS, grid, coefficients, type->shape[type->rank - 2], type->shape[type->rank - 1]);
}
