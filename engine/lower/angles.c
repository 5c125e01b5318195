#include "lower/angles.h"

#include "lower/lower.h"
#include "lower/names.h"

#include <math.h>
#include <strings.h>

const char ANGLES_FIELD[] = "angles", ANGLES_SETTING[] = "angle_units";

typedef enum { UNKNOWN = -1, DEGREES, RADIANS } AngleUnit;

static const double ONE_TURN = 2 * M_PI + 0.1;
static const double ROUNDING = 5e-7; /* of a few operations in float32 */

typedef struct {
    double largest, span, step; /* the step is the mean one */
    bool is_even;
} Sweep;

static Sweep sweep_of(gp_value *angles) {
    const double *values = gp_known(gp_cast(angles, GP_FLOAT64));
    const int64_t count = gp_size(&angles->type);
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    Sweep sweep = {fmax(-low, high), high - low, (high - low) / fmax((double)count - 1, 1), true};
    for (int64_t i = 1; i < count; i++)
        sweep.is_even &= fabs(fabs(values[i] - values[i - 1]) - sweep.step) <= ROUNDING * sweep.largest;
    return sweep;
}

/* With the last angle, or up to the one that would follow it. */
static bool spans_multiple(const Sweep *sweep, double unit) {
    const double miss = fmin(fabs(remainder(sweep->span, unit)), fabs(remainder(sweep->span + sweep->step, unit)));
    return miss <= ROUNDING * sweep->largest;
}

/* Relative, to the nearest golden angle of a half or a full turn. The tiny ones of Wundrak and others count too. */
static double miss_of_golden(double step) {
    const double ratio = (1 + sqrt(5)) / 2;
    double miss = INFINITY;
    for (int half_turns = 1; half_turns <= 2; half_turns++)
        for (int order = 0; order < 8; order++)
            miss = fmin(miss, fabs(step * (ratio + order) / (half_turns * M_PI) - 1));
    return miss;
}

/* A scan is planned in round degrees, in parts of a turn or in golden angles. Only the first are round numbers. */
static AngleUnit evident_unit(const Sweep *sweep) {
    if (sweep->largest <= ONE_TURN)
        return RADIANS;
    if (spans_multiple(sweep, 1) || fabs(remainder(sweep->step, 0.01)) <= ROUNDING * sweep->step)
        return sweep->largest >= 90 || sweep->span >= 60 ? DEGREES : UNKNOWN;
    if (sweep->largest <= 2 * ONE_TURN) /* too few degrees for a scan */
        return RADIANS;
    if (sweep->is_even && (spans_multiple(sweep, M_PI) || miss_of_golden(sweep->step) < 4 * ROUNDING))
        return RADIANS;
    if (sweep->is_even && miss_of_golden(sweep->step) < 1e-4) /* a rounded one, or about 1.2 or 2.4 degrees */
        return UNKNOWN;
    return sweep->largest >= 90 ? DEGREES : UNKNOWN;
}

static const Expr *setting_of(const Definition *input) {
    FOR_EACH_ADDRESS (const ExprItem *item, input->input.settings)
        if (text_equal(item->name, ANGLES_SETTING))
            return item->value;
    return NULL;
}

static AngleUnit given_unit(Lowering *lowering, const Expr *setting, const char *stated) {
    static const char *const NAMES[] = {[DEGREES] = "degrees", [RADIANS] = "radians", NULL};
    const bool is_word =
        setting && setting->kind == EXPR_NAME && !name_lookup(&lowering->root, setting->text, &(Resolved){0});
    const Term said = !setting  ? term_of(NULL)
                      : is_word ? (Term){TERM_TEXT, .text = setting->text}
                                : lower(lowering, setting, ANGLES_SETTING);
    if (said.kind == TERM_TEXT && text_find(NAMES, said.text) >= 0)
        return (AngleUnit)text_find(NAMES, said.text);
    if (said.kind != TERM_NULL)
        gp_fail(lowering->graph, "'%s' must be degrees or radians", ANGLES_SETTING);
    for (AngleUnit unit = DEGREES; stated && unit <= RADIANS; unit++)
        if (strncasecmp(stated, NAMES[unit], 3) == 0)
            return unit;
    return UNKNOWN;
}

static gp_value *from_degrees(gp_value *stored) {
    gp_value *radians = gp_with_number(GP_MULTIPLY, gp_cast(stored, GP_FLOAT64), M_PI / 180);
    return gp_cast(radians, gp_is_inexact(stored->type.dtype) ? stored->type.dtype : gp_precision(gp_owner(stored)));
}

bool angles_are_expected(const Definition *input) {
    return setting_of(input) || !input->where.source->directory;
}

gp_value *angles_in_radians(Lowering *lowering, const Definition *input, const char *name, const char *stated,
                            gp_value *stored) {
    Graph *graph = lowering->graph;
    if (gp_is_complex(stored->type.dtype) || gp_repeats_guesses(graph)) /* the stored run took them as they are */
        return stored;
    const AngleUnit given = given_unit(lowering, setting_of(input), stated);
    if (given != UNKNOWN)
        return given == DEGREES ? from_degrees(stored) : stored;
    const Sweep sweep = sweep_of(stored);
    const AngleUnit unit = evident_unit(&sweep);
    const char *found = gp_printf(graph, "%s reaches %.4g", name, sweep.largest);
    if (unit == UNKNOWN)
        return gp_notice(stored, gp_integer(graph, 1), GP_ERROR,
                         gp_printf(graph, "%s, so it may be degrees or several turns in radians; %s", found,
                                   setting_of(input) ? "set angle_units" : "give radians within one turn"));
    if (sweep.largest > ONE_TURN)
        gp_note(graph, "%s, and is taken as %s", found, unit == DEGREES ? "degrees" : "several turns in radians");
    return unit == DEGREES ? from_degrees(stored) : stored;
}
