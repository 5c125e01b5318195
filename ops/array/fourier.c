/* NumPy's fftn family. The transformed axes are moved to the end and taken three at a time. */
#include "array/array.h"
#include "array/hermitian.h"

enum { X, SHAPE, AXES, NORM };
enum { BACKWARD, ORTHO, FORWARD };

/* The unnormalised transforms of the last axes, by gp_fft_kind. SHAPE holds their lengths in real space. */
static const gp_op TRANSFORMS[4];

static gp_fft_kind kind_of(const gp_call *call) {
    return (gp_fft_kind)gp_op_of(call)->variant;
}

static gp_fft describe(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    gp_fft fft = {kind_of(call), gp_real_dtype(type->dtype), gp_count(call, SHAPE)};
    fft.batch = array_outer(type, type->rank - (int)fft.rank);
    for (int i = 0; i < fft.rank; i++)
        fft.shape[i] = gp_integers_setting(call, SHAPE)[i];
    return fft;
}

static void build_transform(gp_call *call) {
    gp_type type = *gp_type_of(gp_port(call, X));
    gp_fft fft = describe(call);
    int64_t length = fft.shape[fft.rank - 1];
    type.dtype = fft.kind == GP_FFT_TO_REAL ? fft.precision : gp_complex_dtype(fft.precision);
    type.shape[type.rank - 1] = fft.kind == GP_FFT_FROM_REAL ? length / 2 + 1 : length;
    gp_set_type(call, 0, &type);
}

static int64_t workspace(gp_call *call) {
    gp_fft fft = describe(call);
    return gp_fft_workspace(gp_stream_of(call), &fft);
}

static void forward(gp_call *call) {
    gp_fft fft = describe(call);
    if (fft.kind == GP_FFT_TO_REAL) {
        HermitianArgs half = {fft.batch, fft.rank > 2 ? fft.shape[0] : 1, fft.rank > 1 ? fft.shape[fft.rank - 2] : 1,
                              fft.shape[fft.rank - 1], gp_port_data(call, X, 0)};
        make_hermitian(gp_stream_of(call), fft.precision, &half);
    }
    gp_fft_run(gp_stream_of(call), &fft, gp_port_data(call, X, 0), gp_output_data(call, 0), gp_workspace(call));
}

static gp_value *transform(gp_fft_kind kind, gp_value *x, const int64_t *shape, int rank) {
    return GP_APPLY(gp_owner(x), &TRANSFORMS[kind], x, gp_integers(gp_owner(x), shape, rank));
}

/* Scales the frequencies of a half spectrum that stand for their opposites too. */
static gp_value *scale_paired(gp_value *half, int64_t length, double factor) {
    gp_graph *graph = gp_owner(half);
    gp_value *k = gp_positions(graph, &(gp_type){GP_INT64, 1, {length / 2 + 1}}, 0);
    gp_value *paired =
        gp_binary(GP_AND, gp_with_integer(GP_NOT_EQUAL, k, 0), gp_with_integer(GP_LESS, k, (length + 1) / 2));
    gp_value *weights = gp_where(paired, gp_number(graph, factor), gp_number(graph, 1));
    return gp_multiply(half, gp_cast(weights, gp_real_dtype(gp_type_of(half)->dtype)));
}

static void gradient(gp_call *call) {
    static const gp_fft_kind adjoints[] = {GP_FFT_INVERSE, GP_FFT_FORWARD, GP_FFT_TO_REAL, GP_FFT_FROM_REAL};
    gp_fft fft = describe(call);
    int64_t length = fft.shape[fft.rank - 1];
    gp_value *g =
        fft.kind == GP_FFT_FROM_REAL ? scale_paired(gp_cotangent(call, 0), length, 0.5) : gp_cotangent(call, 0);
    g = transform(adjoints[fft.kind], g, fft.shape, (int)fft.rank);
    gp_set_gradient(call, X, 0, fft.kind == GP_FFT_TO_REAL ? scale_paired(g, length, 2) : g);
}

#define TRANSFORM(name, kind)                                                                                          \
    [kind] = {name,                                                                                                    \
              PARAMETERS({"x", "", .differentiable = true, .clobbered = (kind) == GP_FFT_TO_REAL},                     \
                         {"shape", "", GP_INTEGERS}),                                                                  \
              .variant = (kind),                                                                                       \
              .build = build_transform,                                                                                \
              .gradient = gradient,                                                                                    \
              .workspace = workspace,                                                                                  \
              .forward = forward}

static const gp_op TRANSFORMS[4] = {TRANSFORM("fft", GP_FFT_FORWARD), TRANSFORM("ifft", GP_FFT_INVERSE),
                                    TRANSFORM("rfft", GP_FFT_FROM_REAL), TRANSFORM("irfft", GP_FFT_TO_REAL)};

typedef struct {
    int count, axes[GP_MAX_RANK];
    int64_t lengths[GP_MAX_RANK]; /* by axis of x, in real space */
} Request;

static Request read_request(const gp_call *call) {
    const gp_type *type = gp_type_of(gp_port(call, X));
    Request request = {0};
    request.count = array_axes(call, AXES, type->rank, request.axes);
    int sizes = gp_given(call, SHAPE) ? gp_count(call, SHAPE) : request.count;
    if (gp_given(call, AXES) ? sizes != request.count : sizes > type->rank)
        gp_fail(gp_graph_of(call), "'s' has %d lengths, for %d axes", sizes, request.count);
    if (sizes == 0 && kind_of(call) >= GP_FFT_FROM_REAL)
        gp_fail(gp_graph_of(call), "there is no axis to transform");
    for (int i = 0; i < sizes; i++) {
        int axis = request.axes[i] = request.axes[i + request.count - sizes];
        int64_t length = gp_given(call, SHAPE) ? gp_integers_setting(call, SHAPE)[i] : -1;
        bool halved = !gp_given(call, SHAPE) && kind_of(call) == GP_FFT_TO_REAL && i == sizes - 1;
        request.lengths[axis] = halved ? 2 * (type->shape[axis] - 1) : length == -1 ? type->shape[axis] : length;
        if (request.lengths[axis] < 1)
            gp_fail(gp_graph_of(call), "axis %d cannot be transformed at length %" PRId64, axis, request.lengths[axis]);
    }
    request.count = sizes;
    return request;
}

/* Crops, or pads with zeros, at the high end of each axis. */
static gp_value *fit(gp_value *x, const Request *request, bool halved) {
    gp_type type = *gp_type_of(x);
    for (int i = 0; i < request->count; i++) {
        int axis = request->axes[i];
        int64_t length = halved && i == request->count - 1 ? request->lengths[axis] / 2 + 1 : request->lengths[axis];
        if (length < type.shape[axis])
            x = gp_slice(x, axis, 0, 1, length);
        type.shape[axis] = length;
    }
    return array_embed(x, type.shape, (int64_t[GP_MAX_RANK]){0});
}

/* The last of `axes` is the one that a real transform halves. The others keep their order in memory. */
static gp_value *transform_axes(gp_fft_kind kind, gp_value *x, const int *axes, int count, const int64_t *lengths) {
    int rank = gp_type_of(x)->rank, order[GP_MAX_RANK], back[GP_MAX_RANK], priority[GP_MAX_RANK] = {0}, placed = 0;
    for (int i = 0; i < count; i++)
        priority[axes[i]] = 1 + (kind >= GP_FFT_FROM_REAL && i == count - 1);
    int64_t shape[GP_MAX_RANK];
    for (int level = 0; level <= 2; level++)
        for (int axis = 0; axis < rank; axis++)
            if (priority[axis] == level) {
                shape[placed] = lengths[axis];
                order[placed] = axis;
                back[axis] = placed++;
            }
    return gp_transpose(transform(kind, gp_transpose(x, order), shape + rank - count, count), back);
}

static void build(gp_call *call) {
    gp_fft_kind kind = kind_of(call);
    bool inverse = kind == GP_FFT_INVERSE || kind == GP_FFT_TO_REAL;
    Request request = read_request(call);
    gp_value *x = fit(gp_port(call, X), &request, kind == GP_FFT_TO_REAL);
    /* The group with the real axis comes first on the way in, and last on the way out. */
    int groups = (request.count + 2) / 3;
    for (int i = 0; i < groups; i++) {
        int group = inverse ? groups - 1 - i : i, end = request.count - 3 * group, start = end > 3 ? end - 3 : 0;
        x = transform_axes(group == 0 ? kind
                           : inverse  ? GP_FFT_INVERSE
                                      : GP_FFT_FORWARD,
                           x, request.axes + start, end - start, request.lengths);
    }
    double points = 1;
    for (int i = 0; i < request.count; i++)
        points *= (double)request.lengths[request.axes[i]];
    int64_t norm = gp_integer_setting(call, NORM);
    double scale = norm == ORTHO ? 1 / sqrt(points) : inverse == (norm == BACKWARD) ? 1 / points : 1;
    gp_set_result(call, 0, scale == 1 ? x : gp_with_number(GP_MULTIPLY, x, scale));
}

#define FOURIER(name, kind, takes, help, ...)                                                                          \
    &(const gp_op) {                                                                                                   \
        name, help, {__VA_ARGS__},                                                                                     \
            PARAMETERS(                                                                                                \
                {"x", "a tensor", .accepts = (takes), .differentiable = true},                                         \
                SETTING(GP_INTEGERS, "s", "the lengths in real space; x is cropped or padded to fit",                  \
                        .optional = true),                                                                             \
                SETTING(GP_INTEGERS, "axes", "by default all, or the last that s has lengths for", .optional = true),  \
                SETTING(GP_CHOICE, "norm", "which direction divides by the number of points", .preset = "backward",    \
                        .choices = (const char *const[]){"backward", "ortho", "forward", NULL})),                      \
            .variant = (kind), .build = build                                                                          \
    }

const gp_op *const FOURIER_OPS[] = {
    FOURIER("fft", GP_FFT_FORWARD, GP_COMPLEXES, "The discrete Fourier transform, as numpy.fft.fftn.",
            "fft(x=expi(normal(size=[3, 4, 5])), axes=[0, 2])"),
    FOURIER("ifft", GP_FFT_INVERSE, GP_COMPLEXES, "The inverse transform, as numpy.fft.ifftn.",
            "ifft(x=expi(normal(size=[3, 5])), s=[4, 4], norm='ortho')"),
    FOURIER("rfft", GP_FFT_FROM_REAL, GP_FLOATS,
            "The transform of real data, with half of the last transformed axis, as numpy.fft.rfftn.",
            "rfft(x=normal(size=[3, 4, 6]))", "rfft(x=normal(size=[5, 4]), axes=[1, 0])"),
    FOURIER("irfft", GP_FFT_TO_REAL, GP_COMPLEXES,
            "The inverse of rfft, as numpy.fft.irfftn. An odd length must be given in s.",
            "irfft(x=expi(normal(size=[3, 4, 4])))", "irfft(x=expi(normal(size=[4, 3])), s=[4, 5])"),
    NULL};
