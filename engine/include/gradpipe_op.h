/* Writing an op or a file format. docs/adding-an-op.md walks through an example.
 *
 * Building: a `build`, `gradient` or `read` callback adds values to the graph. Any function here that takes a
 * graph or a value may raise an error, which leaves the callback at once and reaches the user with the position
 * in their recipe; so callbacks take memory only from gp_allocate.
 * Running: `workspace`, `forward` and `backward` only look at their call, and cannot raise. */
#ifndef GRADPIPE_OP_H
#define GRADPIPE_OP_H

#include "gradpipe.h"
#include "gradpipe_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { GP_MAX_RANK = 16 };

/* Tensors are dense and row-major. */
typedef struct {
    gp_dtype dtype;
    int rank;
    int64_t shape[GP_MAX_RANK];
} gp_type;

typedef struct gp_graph gp_graph;
typedef struct gp_value gp_value;
typedef struct gp_call gp_call;
typedef struct gp_file gp_file;

/* ---- Describing an op ---- */

typedef enum {
    GP_PORT,
    GP_PORT_LIST,     /* a list of tensors */
    GP_PORT_NUMBERED, /* name_0, name_1, ... */
    GP_INTEGER,
    GP_REAL,
    GP_FLAG,
    GP_CHOICE, /* read as an integer: the place in `choices` */
    GP_INTEGERS,
    GP_TEXT,
    GP_REALS,
    GP_TEXTS, /* a list of words; whole numbers count as words */
    GP_INPUT, /* one of the recipe's inputs, as a file: for what its fields cannot hold, such as names */
    GP_INPUTS /* one, or a list of them */
} gp_kind;

/* What a port's tensor is converted to. The floating-point ports of a call share one precision. */
typedef enum { GP_ANY, GP_FLOATS, GP_FLOATS_OR_COMPLEX, GP_COMPLEXES, GP_INDICES } gp_accepts;

typedef struct {
    const char *name, *help;
    gp_kind kind;
    bool optional;

    gp_accepts accepts;
    bool differentiable;
    bool linear;      /* `backward` does not read this port to find its own gradient */
    bool accumulates; /* `backward` honours gp_accumulating */
    bool clobbered;   /* `forward` overwrites it */
    bool constant;    /* `build` may read it with gp_known */

    const char *preset;         /* a setting's default */
    const char *const *choices; /* ends with NULL */
    double min, max;            /* no limits if both are 0 */
    bool positional;            /* a setting that may be given by position */
    bool numbered;              /* a choice that may be given as its place, which another op may have found */
} gp_parameter;

typedef struct {
    const char *name, *help;
    bool hidden; /* from recipes */
    bool saved;  /* `backward` reads it */
} gp_output;

/* An op is either an expansion, whose `build` makes its results from other values, or a kernel, whose `build`
 * declares their types and whose `forward` computes them. */
typedef struct gp_op {
    const char *name, *help;
    /* Calls that name every port. Help shows them, and the generic tests differentiate and repeat them. */
    const char *examples[4];
    const gp_parameter *parameters; /* ends with {0} */
    const gp_output *outputs;       /* ends with {0}; NULL for one output named "result" */
    int variant;                    /* tells apart ops that share callbacks */
    bool random;                    /* `build` may call gp_random_key */

    void (*build)(gp_call *call);
    /* Builds the gradients from other values. Without it, the engine differentiates an expansion's values, or
     * schedules a kernel's `backward`. */
    void (*gradient)(gp_call *call);
    /* Runs after `build`. It may find the calls that feed this one with gp_producer, and replace the chain by giving
     * gp_set_result an equal value, usually a private op's. The chain's ops must work without it. */
    void (*rewrite)(gp_call *call);

    int64_t (*workspace)(gp_call *call); /* bytes, for `forward` or for `backward` */
    void (*forward)(gp_call *call);
    void (*backward)(gp_call *call);
    /* A long op may have independent parts, which ranks then share and checkpoints count; see gp_parts_wanted. `merge`
     * joins the outputs of two sets of parts, on the host. Neither their order nor a repeat may change the result. */
    int64_t (*parts)(gp_call *call);
    void (*merge)(gp_call *call, void *const *outputs, const void *const *others);
    bool backward_gives_outputs; /* `backward` writes the outputs too, which can spare the forward pass */
    bool host_evaluable;         /* may run on the host when its inputs are a few known numbers */
    bool merges_elementwise;     /* its outputs are of one size, and `merge` can join any run of their elements */
    const char *fault;           /* what a kernel means by gp_report; "{}" stands for the element */
} gp_op;

/* ---- Reading a call. `parameter` is a place in the op's list. ---- */

gp_graph *gp_graph_of(const gp_call *call);
const gp_op *gp_op_of(const gp_call *call);
bool gp_given(const gp_call *call, int parameter);
int gp_count(const gp_call *call, int parameter); /* of a list; 0 if it was omitted */
gp_value *gp_port_at(const gp_call *call, int parameter, int index);
int64_t gp_integer_setting(const gp_call *call, int parameter);
double gp_real_setting(const gp_call *call, int parameter);
const int64_t *gp_integers_setting(const gp_call *call, int parameter);
const char *gp_text_setting(const gp_call *call, int parameter); /* NULL if it was omitted */
const double *gp_reals_setting(const gp_call *call, int parameter);
const char *const *gp_texts_setting(const gp_call *call, int parameter);
gp_file *gp_input_setting(const gp_call *call, int parameter);         /* NULL if it was omitted */
gp_file *const *gp_inputs_setting(const gp_call *call, int parameter); /* gp_count of them */
gp_value *gp_random_key(const gp_call *call); /* int64, rank 0: names this call's random stream */

/* NULL if it was omitted. */
static inline gp_value *gp_port(const gp_call *call, int parameter) {
    return gp_given(call, parameter) ? gp_port_at(call, parameter, 0) : NULL;
}

/* In `build`. */
void gp_set_result(gp_call *call, int output, gp_value *value);
void gp_set_type(gp_call *call, int output, const gp_type *type);

/* In the `build` of an op with a `backward` kernel: how that is differentiated. Without one of the first two, second
 * derivatives are refused. Each callback gives gp_set_result a value for every output that is not hidden. */
/* The outputs themselves, made of other ops. */
void gp_set_decomposition(gp_call *call, void (*decompose)(gp_call *call));
/* Their derivatives along gp_direction. These need gradients by the call's inputs, but none by the directions. Where
 * only `linear` ports move, they must have every derivative that the call has. An op that has a decomposition too is
 * asked for its tangent only there. */
void gp_set_tangent(gp_call *call, void (*tangent)(gp_call *call));
/* With a tangent: their second derivatives along gp_direction and gp_second_direction. These need no gradients. Only a
 * jvp of a jvp asks for them, and the engine finds them itself if the output is one real number. */
void gp_set_second_tangent(gp_call *call, void (*second_tangent)(gp_call *call));
/* In a tangent. NULL for a tensor that does not move. */
gp_value *gp_direction(const gp_call *call, int parameter, int index);
gp_value *gp_second_direction(const gp_call *call, int parameter, int index);
void gp_tangent_of_linear(gp_call *call); /* a tangent, for an op that is linear in each tensor that moves */

/* In `rewrite`: the call of `op` whose first output is `value`, or NULL. It sees through names and expansions. */
const gp_call *gp_producer(gp_call *call, gp_value *value, const gp_op *op);

/* In `gradient`. */
gp_value *gp_result(const gp_call *call, int output); /* in `rewrite` too */
/* That of a hidden output is NULL, unless a gradient that read it is being differentiated. An op that does not ask for
 * it is then refused. */
gp_value *gp_cotangent(const gp_call *call, int output);
void gp_set_gradient(gp_call *call, int parameter, int index, gp_value *value);

/* In `gradient`, `workspace` and `backward`. */
bool gp_wanted(const gp_call *call, int parameter);
bool gp_is_backward(const gp_call *call);

/* In `forward` and `backward`: device pointers, NULL for what was omitted or is not wanted. */
const gp_stream *gp_stream_of(const gp_call *call); /* in `workspace` too */
void *gp_workspace(const gp_call *call);
int64_t gp_merged_elements(const gp_call *call); /* in `merge`, with `merges_elementwise`: how many it is given */
void *gp_port_data(const gp_call *call, int parameter, int index);
void *gp_output_data(const gp_call *call, int output);
const void *gp_cotangent_data(const gp_call *call, int output);
void *gp_gradient_data(const gp_call *call, int parameter, int index);
bool gp_accumulating(const gp_call *call, int parameter); /* add to the gradient that is there */

/* ---- Errors and memory ---- */

#define GP_PRINTF(text, first) __attribute__((format(printf, text, first)))

void gp_fail(gp_graph *graph, const char *format, ...) GP_PRINTF(2, 3) __attribute__((noreturn));
void gp_warn(gp_graph *graph, const char *format, ...) GP_PRINTF(2, 3);
/* Refuses data that could mean several things. It returns, with a warning, only where a stored run that had made the
 * guess is being repeated or resumed. */
void gp_refuse_guess(gp_graph *graph, const char *format, ...) GP_PRINTF(2, 3);
/* Whether this is such a run, whose result must not change with a better guess. */
bool gp_repeats_guesses(const gp_graph *graph);
void gp_note(gp_graph *graph, const char *format, ...) GP_PRINTF(2, 3); /* each text is said once */
void *gp_allocate(gp_graph *graph, size_t bytes);                       /* zeroed; lasts until the callback returns */
const char *gp_printf(gp_graph *graph, const char *format, ...) GP_PRINTF(2, 3);
const char *gp_shape_text(const gp_value *value); /* "[2, 3]" */

/* Equals x. Wherever it is computed and the integer `count` (rank 0) is not 0, the user gets `text` with the
 * count in place of "{}". GP_ERROR also ends the run. */
gp_value *gp_notice(gp_value *x, gp_value *count, gp_severity severity, const char *text);

/* ---- Values ---- */

const gp_type *gp_type_of(const gp_value *value);
int64_t gp_size(const gp_type *type);
gp_graph *gp_owner(const gp_value *value);
gp_dtype gp_precision(const gp_graph *graph);

/* Like Python's numbers in NumPy, these are weak: they take the dtype of the tensor that they meet. */
gp_value *gp_number(gp_graph *graph, double value);
gp_value *gp_integer(gp_graph *graph, int64_t value);
gp_value *gp_integers(gp_graph *graph, const int64_t *values, int count);
gp_value *gp_settle(gp_value *x); /* not weak; weak floats take the run's precision */

gp_value *gp_literal(gp_graph *graph, const gp_type *type, const void *data);
gp_value *gp_full(gp_graph *graph, const gp_type *type, double value);
gp_value *gp_positions(gp_graph *graph, const gp_type *type, int axis); /* each element's index along `axis` */
const void *gp_known(gp_value *constant);                               /* its elements, on the host */

typedef enum {
    GP_NEGATIVE,
    GP_ABS,
    GP_SIGN,
    GP_SQRT,
    GP_EXP,
    GP_EXPM1,
    GP_LOG,
    GP_LOG1P,
    GP_SIN,
    GP_COS,
    GP_TAN,
    GP_SINH,
    GP_COSH,
    GP_TANH,
    GP_ARCCOS,
    GP_ARCSINH,
    GP_ERF,
    GP_FLOOR,
    GP_CEIL,
    GP_ROUND,
    GP_ISFINITE,
    GP_NOT,
    GP_ADD,
    GP_SUBTRACT,
    GP_MULTIPLY,
    GP_DIVIDE,
    GP_FLOOR_DIVIDE,
    GP_MOD,
    GP_POWER,
    GP_ARCTAN2,
    GP_HYPOT,
    GP_MINIMUM,
    GP_MAXIMUM,
    GP_LESS,
    GP_LESS_EQUAL,
    GP_EQUAL,
    GP_NOT_EQUAL,
    GP_AND,
    GP_OR,
    GP_RANDOM_BITS, /* (key, counter): 64 random bits, as int64 */
    GP_POISSON,     /* (rate, random bits in [0, 2^53)), as float64 */
    GP_FUNCTION_COUNT
} gp_function;

/* Elementwise, with NumPy's broadcasting and promotion, for real and complex values. */
gp_value *gp_unary(gp_function function, gp_value *x);
gp_value *gp_binary(gp_function function, gp_value *a, gp_value *b);
gp_value *gp_where(gp_value *condition, gp_value *a, gp_value *b);
gp_value *gp_cast(gp_value *x, gp_dtype dtype);
gp_value *gp_real(gp_value *z);
gp_value *gp_imag(gp_value *z);
gp_value *gp_complex(gp_value *real, gp_value *imag);
gp_value *gp_conj(gp_value *z);
gp_value *gp_inexact(gp_value *x); /* integers become floats */
gp_value *gp_detach(gp_value *x);
gp_value *gp_gradient(gp_value *y, gp_value *x);          /* of the real scalar y */
gp_value *gp_vjp(gp_value *y, gp_value *x, gp_value *v);  /* the adjoint of dy/dx, times v */
gp_value *gp_jvp(gp_value *y, gp_value *x, gp_value *v);  /* dy/dx times v */
void gp_promote(gp_value **values, int count);            /* in place, to their common dtype */
void gp_broadcast_together(gp_value **values, int count); /* in place, to their common shape */

static inline gp_value *gp_add(gp_value *a, gp_value *b) {
    return gp_binary(GP_ADD, a, b);
}

static inline gp_value *gp_subtract(gp_value *a, gp_value *b) {
    return gp_binary(GP_SUBTRACT, a, b);
}

static inline gp_value *gp_multiply(gp_value *a, gp_value *b) {
    return gp_binary(GP_MULTIPLY, a, b);
}

static inline gp_value *gp_divide(gp_value *a, gp_value *b) {
    return gp_binary(GP_DIVIDE, a, b);
}

static inline gp_value *gp_with_number(gp_function function, gp_value *a, double b) {
    return gp_binary(function, a, gp_number(gp_owner(a), b));
}

static inline gp_value *gp_with_integer(gp_function function, gp_value *a, int64_t b) {
    return gp_binary(function, a, gp_integer(gp_owner(a), b));
}

typedef enum { GP_SUM, GP_MIN, GP_MAX } gp_reduction;

/* Bit k of `axes` reduces axis k. */
gp_value *gp_reduce(gp_reduction reduction, gp_value *x, uint32_t axes, bool keepdims);
#define GP_ALL_AXES UINT32_MAX
/* That of x, or a wider one if x is made from a file's narrow integers and a sum of so many could outgrow it. */
gp_dtype gp_sum_dtype(const gp_value *x, int64_t terms);

gp_value *gp_reshape(gp_value *x, int rank, const int64_t *shape);
gp_value *gp_broadcast(gp_value *x, int rank, const int64_t *shape);
gp_value *gp_transpose(gp_value *x, const int *order);
gp_value *gp_slice(gp_value *x, int axis, int64_t start, int64_t step, int64_t count);
/* Zeros of `shape`, with x[i] at start + i step on every axis. */
gp_value *gp_embed(gp_value *x, const int64_t *shape, const int64_t *start, const int64_t *step);

/* Equals x, and bears a text that tells later ops what x is, such as where its points lie. */
gp_value *gp_mark(gp_value *x, const char *mark);
/* Sees a value, the op whose result it is or NULL, and its mark or NULL. Returns whether to go on to its sources. */
typedef bool gp_visitor(void *context, gp_value *value, const gp_op *op, const char *mark);
/* Visits x and what it is made from, once each, without entering ops. A variable is made from its first value. */
void gp_trace(gp_value *x, gp_visitor *visit, void *context);
/* Whether x is an input of a program (gradpipe_program.h), such as an array from Python. No mark survives a call. */
bool gp_is_from_caller(const gp_value *x);

/* These are for ops that state their own `gradient`. */
/* Element `index` of the flattened x, or 0 where the index is negative. It must be less than x's size. */
gp_value *gp_take(gp_value *x, gp_value *index);
/* take(x, indices, axis) with the indices flattened, if x is a large input that need not be read whole; else NULL. */
gp_value *gp_take_from_file(gp_value *x, gp_value *indices, int axis);
/* Counts a negative index from the end. One that is out of range fails the run. */
gp_value *gp_checked_index(gp_value *index, int64_t length);

/* Calls an op with its parameters in order: settings as constants, NULL for what is omitted, and the members of
 * a list last. Returns its first output. */
gp_value *gp_apply(gp_graph *graph, const gp_op *op, gp_value *const *arguments, int count);
#define GP_APPLY(graph, op, ...)                                                                                       \
    gp_apply(graph, op, (gp_value *[]){__VA_ARGS__}, (int)(sizeof((gp_value *[]){__VA_ARGS__}) / sizeof(void *)))
gp_value *gp_other_output(gp_value *first, int output);
const gp_op *gp_find_op(gp_graph *graph, const char *name);

/* ---- File formats ---- */

typedef enum { GP_HDF5_FILE, GP_PLAIN_FILE, GP_FOLDER } gp_container;

const char *gp_file_name(const gp_file *file);
gp_dtype gp_file_precision(const gp_file *file);             /* that the input's floats are to have */
const struct gp_format *gp_file_format(const gp_file *file); /* NULL if it has none */
/* `read` is called whenever the graph is built. What it has parsed stays with the file until the job ends. */
void gp_file_keep(gp_file *file, void *contents, void (*release)(void *contents));
void *gp_file_kept(const gp_file *file); /* or NULL */

/* Of a folder: the file at a relative path, or NULL. */
gp_file *gp_file_within(gp_file *folder, const char *path);

/* Of a plain file: all of it, unpacked if it is gzipped. No NUL follows. NULL for any other file. */
const char *gp_file_bytes(const gp_file *file, int64_t *size);
/* The same as UTF-8, however it was saved, and followed by a NUL. NULL unless the file is text. */
const char *gp_file_decoded(gp_file *file, int64_t *size);

typedef enum {
    GP_STORED_INT8,
    GP_STORED_UINT8,
    GP_STORED_INT16,
    GP_STORED_UINT16,
    GP_STORED_INT32,
    GP_STORED_FLOAT16,
    GP_STORED_FLOAT32,
    GP_STORED_FLOAT64,
    GP_STORED_UINT32,
    GP_STORED_INT64,
    GP_STORED_BOOL,
    GP_STORED_COMPLEX64,
    GP_STORED_COMPLEX128,
    GP_STORED_UINT64
} gp_stored;

typedef struct {
    int64_t offset; /* bytes */
    gp_stored stored;
    bool big_endian;
    int rank;
    int64_t shape[GP_MAX_RANK];
} gp_layout;

/* A row-major array among those bytes. It is read when it is needed, and only the part that is. */
gp_value *gp_file_array(gp_file *file, const gp_layout *layout);

/* An array that its format decodes, a plane of the last two axes at a time. */
typedef struct {
    gp_type type;
    int count_bits;     /* of integers that are stored narrower than the dtype; else 0 */
    int64_t strip_rows; /* that are compressed as one; 0 if none are */
    /* Writes these rows of a plane, which counts through the other axes, in the type's dtype. It is called later, on
     * several threads at once, and cannot raise. Returns NULL, or why it failed. */
    const char *(*decode)(const void *contents, int64_t plane, int64_t first_row, int64_t rows, void *out);
    const void *contents; /* must last as long as the file; see gp_file_keep */
} gp_planes;

/* It too is read when it is needed, and only the part that is. */
gp_value *gp_file_planes(gp_file *file, const gp_planes *planes);
void gp_convert_stored(gp_stored stored, bool big_endian, const void *from, int64_t count, gp_dtype dtype, void *to);

/* Of an HDF5 file. Paths in it are absolute. */
typedef enum { GP_NOTHING, GP_GROUP, GP_DATASET, GP_BROKEN_LINK } gp_entry;

gp_entry gp_file_entry(gp_file *file, const char *path);
int gp_file_rank(gp_file *file, const char *path);                             /* -1 unless it is a dataset */
bool gp_file_is_same(gp_file *file, const char *path, const char *other_path); /* links lead both to one object */
const char *const *gp_file_members(gp_file *file, const char *group);          /* their paths, sorted; ends with NULL */
/* An attribute's first string, or with `attribute` NULL the dataset's own. NULL if there is none. */
const char *gp_file_text(gp_file *file, const char *path, const char *attribute);
/* Read when it is needed, and only the part that is. Floats take the dtype that the input asks for. */
gp_value *gp_file_dataset(gp_file *file, const char *path);
/* The same, of the given ascending places along the first axis. */
gp_value *gp_file_frames(gp_file *file, const char *path, const int64_t *frames, int64_t count);
/* The datasets at these paths, which end with NULL, as one along their first axis. */
gp_value *gp_file_joined(gp_file *file, const char *const *paths);
/* A small dataset, read now, as float64. */
gp_value *gp_file_numbers(gp_file *file, const char *path);

typedef struct gp_format {
    /* Its name and help. A reader's outputs are its fields. A writer's first port is the value to write, and its
     * `build` refuses what the format cannot hold; its ports reach `write` as host memory. A writer's GP_INPUT
     * setting named "like" gets the output's `like`. */
    gp_op op;

    gp_container container; /* that the reader is offered */
    bool (*recognise)(gp_graph *graph, gp_file *file);
    void (*read)(gp_call *call, gp_file *file);
    const char *(*contents)(gp_graph *graph, gp_file *file); /* after `read`: what else inspect should say; optional */

    const char *const *extensions;                         /* lower case, with the dot; ends with NULL */
    const char *(*write)(gp_call *call, const char *path); /* NULL, or why it failed */
    bool writes_rows;   /* it takes its value only from gp_written_row, so that the value may be larger than memory */
    bool copies_header; /* a `like` of its own format reaches it only as that setting, and any other only as ports */
} gp_format;

/* Element `row` of the first axis of a writer's value. Rows must not go back. NULL if it could not be computed. */
const void *gp_written_row(const gp_call *call, int64_t row);

/* ---- Plugins ---- */

/* It rises whenever a plugin has to be compiled again. One that was built for another is refused. */
#define GP_INTERFACE_VERSION 1

typedef struct {
    int interface;
    const gp_op *const *ops;         /* ends with NULL; may be NULL */
    const gp_format *const *formats; /* likewise; they are offered a file before the shipped ones */
    bool has_cuda;                   /* its kernels also run on a GPU; without that, they keep a run on the CPU */
} gp_plugin;

extern __attribute__((visibility("default"))) const gp_plugin gradpipe_plugin;

/* Once in a plugin: GP_PLUGIN(.ops = OPS, .has_cuda = true); */
#define GP_PLUGIN(...) const gp_plugin gradpipe_plugin = {.interface = GP_INTERFACE_VERSION, __VA_ARGS__}

#ifdef __cplusplus
}
#endif
#endif
