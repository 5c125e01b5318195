#include "ir/linear_solve.h"

#include "ir/layout.h"

#include <float.h>
#include <math.h>

enum { MOST_NODES = 4000000 }; /* that one solve may add to the graph */

/* Below this share of |b|^2 the residual may be only rounding, which says nothing about A. */
static const double SIGNIFICANT = 1e-6;
static const double ROUNDING = 50; /* epsilons of |b|: as much as a block's own arithmetic may leave */
/* With a tolerance of 0, the share of |b| that a gradient's residual may keep without a warning. */
static const double ROUGH = 0.01;
/* The most by which <p, A q> and <q, A p> may differ, as a share of what they can be. */
static const double ASYMMETRY = 0.01;

/* The scalars are float64. */
typedef struct {
    gp_value *x, *residual, *direction;
    gp_value *misfit;                          /* |residual|^2 */
    gp_value *enough, *significant, *rounding; /* misfits */
    gp_value *at_rounding;                     /* below `rounding`, a step has failed to lower the misfit */
    gp_value *indefinite;                      /* A has been found not to be positive */
    gp_value *asymmetric;                      /* or not to be linear and symmetric */
    gp_value *first, *first_image;             /* the first direction, and A of it */
} Iteration;

static gp_value *dot(gp_value *a, gp_value *b) {
    gp_value *terms = gp_multiply(gp_real(a), gp_real(b));
    if (gp_is_complex(a->type.dtype))
        terms = gp_add(terms, gp_multiply(gp_imag(a), gp_imag(b)));
    return gp_cast(gp_reduce(GP_SUM, terms, GP_ALL_AXES, false), GP_FLOAT64);
}

static gp_value *plus_multiple(gp_value *x, gp_value *factor, gp_value *y) {
    return gp_add(x, gp_multiply(gp_cast(factor, gp_real_dtype(x->type.dtype)), y));
}

/* Asking this also makes each step wait for the last one's x. Fusion would otherwise leave the sum of the steps to the
 * end, and keep every direction until then. */
static gp_value *is_broken(gp_value *x) {
    AxisMap first[GP_MAX_RANK];
    for (int axis = 0; axis < x->type.rank; axis++)
        first[axis] = (AxisMap){-1, 0, 0};
    return gp_unary(GP_NOT, gp_unary(GP_ISFINITE, graph_view(x, 0, NULL, first)));
}

static gp_value *either(gp_value *a, gp_value *b) {
    return gp_binary(GP_OR, a, b);
}

static gp_value *both(gp_value *a, gp_value *b) {
    return gp_binary(GP_AND, a, b);
}

static gp_value *is_asymmetric(const Iteration *it, gp_value *image, gp_value *curvature) {
    gp_value *skew = gp_subtract(dot(it->first, image), dot(it->direction, it->first_image));
    gp_value *scale = gp_unary(GP_SQRT, gp_unary(GP_ABS, gp_multiply(curvature, dot(it->first, it->first_image))));
    return gp_binary(GP_LESS, gp_with_number(GP_MULTIPLY, scale, ASYMMETRY), gp_unary(GP_ABS, skew));
}

static gp_value *is_done(const Iteration *it) {
    return either(gp_binary(GP_LESS_EQUAL, it->misfit, it->enough), it->at_rounding);
}

/* Once the residual is small enough, the steps are of length 0. The tests are so written that NaN goes on. */
static void take_step(Iteration *it, int64_t step, gp_value *image) {
    gp_value *zero = gp_integer(gp_owner(image), 0);
    gp_value *curvature = dot(it->direction, image);
    gp_value *telling = gp_binary(GP_LESS, it->significant, it->misfit);
    gp_value *flat = gp_binary(GP_LESS_EQUAL, curvature, zero);
    if (step == 0) {
        it->first = it->direction;
        it->first_image = image;
    } else if (step == 1) {
        it->asymmetric = both(telling, is_asymmetric(it, image, curvature));
    }
    it->indefinite = either(it->indefinite, both(telling, flat));
    gp_value *failed = either(is_broken(it->x), either(it->indefinite, it->asymmetric));
    gp_value *rests = either(either(is_done(it), flat), failed);

    gp_value *length = gp_where(rests, zero, gp_divide(it->misfit, curvature));
    it->residual = plus_multiple(it->residual, gp_unary(GP_NEGATIVE, length), image);
    gp_value *misfit = dot(it->residual, it->residual);
    /* Where A is singular, rounding leaves a residual that it cannot reach, and chasing that diverges. */
    gp_value *worse = either(flat, gp_binary(GP_LESS, it->misfit, misfit));
    it->at_rounding = either(it->at_rounding, both(gp_binary(GP_LESS, it->misfit, it->rounding), worse));
    it->x = plus_multiple(it->x, gp_where(it->at_rounding, zero, length), it->direction);
    it->direction = plus_multiple(it->residual, gp_where(rests, zero, gp_divide(misfit, it->misfit)), it->direction);
    it->misfit = misfit;
}

static Iteration begin(gp_value *b, gp_value *residual, double tolerance) {
    Graph *graph = gp_owner(b);
    const double epsilon = gp_real_dtype(b->type.dtype) == GP_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    Iteration it = {gp_full(graph, &b->type, 0), residual, residual, dot(residual, residual)};
    gp_value *size = gp_binary(GP_MAXIMUM, dot(b, b), it.misfit);
    it.enough = gp_add(gp_with_number(GP_MULTIPLY, dot(b, b), tolerance * tolerance),
                       gp_with_number(GP_MULTIPLY, size, epsilon * epsilon));
    it.rounding = gp_with_number(GP_MULTIPLY, size, pow(ROUNDING * epsilon, 2));
    it.significant = gp_binary(GP_MAXIMUM, gp_with_number(GP_MULTIPLY, size, SIGNIFICANT), it.enough);
    it.indefinite = it.asymmetric = it.at_rounding = gp_full(graph, &(gp_type){GP_BOOL}, 0);
    return it;
}

static gp_value *with_notices(gp_value *x, gp_value *b, const Iteration *it, const LinearSystem *system) {
    x = gp_notice(x, it->asymmetric, GP_ERROR,
                  "solve: the block is not linear and symmetric; for A(x) = b with another linear A, solve "
                  "vjp(A(x), x, A(x)) = vjp(A(x), x, b)");
    x = gp_notice(x, both(it->indefinite, gp_unary(GP_NOT, it->asymmetric)), GP_ERROR,
                  "solve: the block is not positive; add a multiple of its argument that makes it so");
    if (system->tolerance == 0 && !system->is_adjoint)
        return x;
    gp_value *settled = either(either(it->indefinite, it->asymmetric), it->at_rounding);
    gp_value *allowed = system->tolerance > 0 ? it->enough : gp_with_number(GP_MULTIPLY, dot(b, b), ROUGH * ROUGH);
    const char *why =
        system->is_adjoint ? "were too few for a derivative, which starts from 0" : "did not reach the tolerance";
    const char *text =
        gp_printf(gp_owner(x), "solve: %d steps %s; raise 'steps'%s", (int)system->steps, why,
                  system->may_fall_short ? "" : ", or to accept an approximation give both 'steps' and 'tolerance'");
    return gp_notice(x, both(gp_unary(GP_NOT, settled), gp_binary(GP_LESS, allowed, it->misfit)),
                     system->may_fall_short ? GP_WARNING : GP_ERROR, text);
}

/* It solves for the change from the start, in units in which no square overflows or underflows. */
static gp_value *iterate(const LinearSystem *system, const Lambda *a, gp_value *b, gp_value *start) {
    gp_value *residual = start ? gp_subtract(b, lambda_apply(a, start, a->captured.items)) : b;
    gp_value *sizes = gp_binary(GP_MAXIMUM, gp_unary(GP_ABS, b), gp_unary(GP_ABS, residual));
    gp_value *unit = gp_reduce(GP_MAX, sizes, GP_ALL_AXES, false);
    unit = gp_where(gp_with_integer(GP_EQUAL, unit, 0), gp_integer(gp_owner(b), 1), unit);
    Iteration it = begin(gp_divide(b, unit), gp_divide(residual, unit), system->tolerance);
    for (int64_t step = 0; step < system->steps; step++)
        take_step(&it, step, lambda_apply(a, it.direction, a->captured.items));
    /* Where no notice is read, as at a line search's trial, the failure must not pass for a solution. */
    gp_value *factor = gp_where(either(it.indefinite, it.asymmetric), gp_number(gp_owner(b), NAN), unit);
    gp_value *change = gp_multiply(factor, it.x);
    return with_notices(start ? gp_add(start, change) : change, gp_divide(b, unit), &it, system);
}

gp_value *graph_linear_solve(const LinearSystem *system, gp_value *b, gp_value *start) {
    enum { NODES_OF_A_STEP = 80 };
    Graph *graph = gp_owner(b);
    if (gp_size(&b->type) == 0)
        return b;
    const Lambda a = lambda_of(system->placeholder, system->result);
    if (system->steps > MOST_NODES / (a.body.count + NODES_OF_A_STEP))
        gp_fail(graph, "solve: this block allows at most %d steps, as they are unrolled",
                MOST_NODES / (a.body.count + NODES_OF_A_STEP));
    gp_value **inputs = NEW_ARRAY(graph->scratch, gp_value *, SOLUTION_CAPTURED + a.captured.count);
    inputs[SOLUTION_RIGHT_SIDE] = b;
    inputs[SOLUTION_START] = start ? gp_detach(start) : NULL;
    for (int i = 0; i < a.captured.count; i++)
        inputs[SOLUTION_CAPTURED + i] = a.captured.items[i];
    const NodeKey key = {NODE_SOLUTION, 0,      graph_intern(graph, system, sizeof *system),
                         NULL,          inputs, SOLUTION_CAPTURED + a.captured.count};
    return graph_primitive(graph, key, &(Result){b->type, false, iterate(system, &a, b, start)});
}
