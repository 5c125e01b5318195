#include "tomo/mirror.h"
#include "common/portable.h"

/* ---- Slopes ---- */

/* A median of five. A bad column lies at the same place in both views, and would pass for the axis. */
GP_SHARED void despike(const MirrorSearch *s, int64_t item) {
    const int64_t column = item % s->args.columns;
    const real *line = (const real *)s->args.views + item - column;
    real five[5];
    for (int i = 0; i < 5; i++) {
        const real value = line[clamped(column + i - 2, 0, s->args.columns - 1)];
        five[i] = isfinite(value) ? value : 0;
    }
    for (int pass = 0; pass < 3; pass++) {
        for (int i = 4; i > pass; i--) {
            const real lower = five[i] < five[i - 1] ? five[i] : five[i - 1];
            five[i] = five[i] < five[i - 1] ? five[i - 1] : five[i];
            five[i - 1] = lower;
        }
    }
    ((real *)s->despiked)[item] = five[2];
}

GP_SHARED void make_tap(const MirrorSearch *s, int64_t distance) {
    const double x = (double)distance / s->blur;
    s->taps[distance] = x * exp(-x * x / 2);
}

/* The derivative of a Gaussian. It has the opposite sign in the opposite views, so that mirror images agree. */
GP_SHARED void take_slope(const MirrorSearch *s, int64_t item) {
    const int64_t columns = s->args.columns, column = item % columns;
    if (s->is_finer && !s->candidates[UPRIGHT].is_active && !s->candidates[LEANING].is_active)
        return;
    const real *line = (const real *)s->despiked + item - column;
    double slope = 0;
    for (int k = blur_reach(s->blur); k > 0; k--)
        slope += s->taps[k] * (line[lesser(column + k, columns - 1)] - line[greater(column - k, 0)]);
    ((real *)s->slopes)[item] = (real)(item < s->args.pairs * s->args.rows * columns ? slope : -slope);
}

/* ---- The coarse search ---- */

GP_SHARED int64_t band_start(const MirrorSearch *s, int64_t band) {
    return band * s->args.rows / s->bands;
}

GP_SHARED double height_of(const MirrorSearch *s, double row) {
    return row * s->args.row_spacing - s->half_height;
}

GP_SHARED void average_band(const MirrorSearch *s, int64_t item) {
    const int64_t band = item / s->points % s->bands, image = item / s->points / s->bands;
    const real *top = (const real *)s->slopes + image * s->args.rows * s->args.columns;
    double sum = 0;
    for (int64_t row = band_start(s, band); row < band_start(s, band + 1); row++)
        sum += top[row * s->args.columns + s->margin + item % s->points * s->stride];
    s->coarse[item] = sum / (double)(band_start(s, band + 1) - band_start(s, band));
}

GP_SHARED int64_t shift_count(const MirrorSearch *s) {
    return 2 * (int64_t)s->points - 1;
}

GP_SHARED void overlap_band(const MirrorSearch *s, int64_t item) {
    const int64_t shift = item % shift_count(s), band = item / shift_count(s);
    Overlap sums = {0, 0};
    for (int64_t pair = 0; pair < s->args.pairs; pair++) {
        const double *view = s->coarse + (pair * s->bands + band) * s->points;
        const double *opposite = view + s->args.pairs * s->bands * s->points;
        for (int64_t i = greater(0, shift - s->points + 1); i <= lesser(shift, s->points - 1); i++) {
            sums.cross += view[i] * opposite[shift - i];
            sums.energy += (view[i] * view[i] + opposite[shift - i] * opposite[shift - i]) / 2;
        }
    }
    s->band_overlaps[item] = sums;
}

GP_SHARED double tried_lean(const MirrorSearch *s, int64_t index) {
    return s->leans ? MOST_LEAN * (double)(index - s->leans) / s->leans : 0;
}

/* Fisher's z of the concordance: by how many deviations it exceeds what noise gives on so many details. */
GP_SHARED void score_axis(const MirrorSearch *s, int64_t item) {
    const double lean = tried_lean(s, item / shift_count(s));
    Overlap sums = {0, 0};
    double points = 0, whole_energy = 0;
    for (int64_t band = 0; band < s->bands; band++) {
        const Overlap *overlaps = s->band_overlaps + band * shift_count(s);
        const double height = height_of(s, (double)(band_start(s, band) + band_start(s, band + 1) - 1) / 2);
        const int64_t shift = item % shift_count(s) + (int64_t)round(2 * lean * height / s->stride);
        whole_energy += overlaps[s->points - 1].energy;
        if (shift < 0 || shift >= shift_count(s))
            continue;
        sums.cross += overlaps[shift].cross;
        sums.energy += overlaps[shift].energy;
        points += (double)lesser(shift + 1, shift_count(s) - shift);
    }
    /* Without this floor, two stretches of empty air could match perfectly. */
    const double floor_energy = 0.01 * whole_energy * points / (s->bands * s->points);
    const double concordance = sums.cross > 0 ? sums.cross / (sums.energy + floor_energy) : 0;
    const double details = fmax(points / s->bands * s->stride / (2.5 * s->blur) - 1, 0.0);
    s->scores[item] = atanh(fmin(concordance, 0.99)) * sqrt(details * (double)(s->bands * s->args.pairs));
}

GP_SHARED void pick_centre(const MirrorSearch *s, int64_t lean) {
    const double *scores = s->scores + lean * shift_count(s);
    int64_t best = s->points - 1;
    for (int64_t shift = 0; shift < shift_count(s); shift++)
        best = scores[shift] > scores[best] ? shift : best;
    const Axis axis = {s->margin + (double)(best * s->stride) / 2, tried_lean(s, lean), scores[best]};
    s->best[lean] = axis;
}

GP_SHARED void pick_candidates(const MirrorSearch *s, int64_t item) {
    Axis best = s->best[s->leans];
    for (int distance = 1; distance <= s->leans; distance++)
        for (int lean = s->leans - distance; lean <= s->leans + distance; lean += 2 * distance)
            best = s->best[lean].score > best.score ? s->best[lean] : best;
    const Candidate upright = {s->best[s->leans]}, leaning = {best};
    s->candidates[UPRIGHT] = upright;
    s->candidates[LEANING] = leaning;
}

/* ---- Refinement ---- */

/* Catmull and Rom's, between b and c. Linear interpolation would blur, and so favour axes that need none. */
GP_SHARED double cubic(double a, double b, double c, double d, double t) {
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
}

GP_SHARED double along_row(const MirrorSearch *s, int64_t image, int64_t row, double column) {
    const int64_t at = clamped((int64_t)column, 1, s->args.columns - 3);
    const int64_t line = image * s->args.rows + clamped(row, 0, s->args.rows - 1);
    const real *near = (const real *)s->slopes + line * s->args.columns + at;
    return cubic(near[-1], near[0], near[1], near[2], column - (double)at);
}

GP_SHARED double slope_at(const MirrorSearch *s, int64_t image, double row, double column) {
    const double last = (double)(s->args.rows - 1), inside = row < 0 ? 0 : row > last ? last : row;
    const int64_t at = (int64_t)inside;
    if (inside == (double)at)
        return along_row(s, image, at, column);
    return cubic(along_row(s, image, at - 1, column), along_row(s, image, at, column),
                 along_row(s, image, at + 1, column), along_row(s, image, at + 2, column), inside - (double)at);
}

/* How far apart the stencil's centres are, and the ends of its leans, in columns. */
GP_SHARED double stencil_step(const MirrorSearch *s) {
    return fmax(1.0, floor(s->blur / 2));
}

/* Along the line that crosses the axis at right angles in one row. Both sides reach equally far at every point of
 * the stencil, which makes the true axis a stationary point even if the detector cuts the sample. */
GP_SHARED void overlap_row(const MirrorSearch *s, int64_t item) {
    const int64_t rows = s->args.rows, pairs = s->args.pairs;
    const int64_t pair = item / rows % pairs, point = item / rows / pairs % STENCIL;
    const int64_t candidate = item / rows / pairs / STENCIL, across = point % 3 - 1, aslant = point / 3 - 1;
    const Axis axis = s->candidates[candidate].trial;
    if (s->candidates[candidate].has_converged || (aslant && candidate != LEANING))
        return;
    const double row = (double)(item % rows), height = height_of(s, row), step = stencil_step(s);
    const double crossing = axis.centre + axis.lean * height;
    const double room = fmin(crossing, (double)(s->args.columns - 1) - crossing) - blur_margin(s->blur) - 2 * step;
    const double lean = axis.lean + (aslant ? (double)aslant * step / s->half_height : 0);
    const double centre = axis.centre + (double)across * step + lean * height;
    const int stride = s->args.columns > 128 ? (int)fmax(1.0, s->blur / 3) : 1, reach = (int)floor(room / stride);
    Overlap sums = {0, 0};
    for (int i = -reach; i <= reach; i++) {
        const double t = i * stride, rise = t * lean / s->args.row_spacing;
        const double view = slope_at(s, pair, row - rise, centre + t);
        const double opposite = slope_at(s, pairs + pair, row + rise, centre - t);
        sums.cross += view * opposite;
        sums.energy += (view * view + opposite * opposite) / 2;
    }
    sums.length = fmax(room, 0.0);
    s->row_overlaps[item] = sums;
}

GP_SHARED const Overlap *stencil_rows(const MirrorSearch *s, int64_t candidate, int across, int aslant) {
    return s->row_overlaps + (candidate * STENCIL + 3 * (aslant + 1) + across + 1) * s->args.pairs * s->args.rows;
}

GP_SHARED Overlap stencil_sum(const MirrorSearch *s, int64_t candidate, int across, int aslant) {
    const Overlap *rows = stencil_rows(s, candidate, across, aslant);
    Overlap sums = {0, 0};
    for (int64_t i = 0; i < s->args.pairs * s->args.rows; i++) {
        sums.cross += rows[i].cross;
        sums.energy += rows[i].energy;
        sums.length += rows[i].length;
    }
    return sums;
}

/* To the top of a parabola, or else uphill; by at most one step of the stencil. */
GP_SHARED double climb(double slope, double curvature) {
    return slope == 0 ? 0 : slope / fmax(-curvature, fabs(slope));
}

GP_SHARED void begin_blur(const MirrorSearch *s, int64_t index) {
    Candidate *candidate = &s->candidates[index];
    candidate->trial = candidate->best;
    candidate->is_active = !candidate->is_final && (index != LEANING || s->leans > 0);
    candidate->has_converged = !candidate->is_active;
}

GP_SHARED void step_axis(const MirrorSearch *s, int64_t index) {
    Candidate *candidate = &s->candidates[index];
    if (candidate->has_converged)
        return;
    const double here = stencil_sum(s, index, 0, 0).cross;
    const double left = stencil_sum(s, index, -1, 0).cross, right = stencil_sum(s, index, 1, 0).cross;
    const double curvature = left + right - 2 * here;
    double slope = (right - left) / 2, turn = 0;
    if (index == LEANING && curvature < 0) {
        const double back = stencil_sum(s, index, 0, -1).cross, forth = stencil_sum(s, index, 0, 1).cross;
        const double coupling = (stencil_sum(s, index, 1, 1).cross + stencil_sum(s, index, -1, -1).cross -
                                 stencil_sum(s, index, 1, -1).cross - stencil_sum(s, index, -1, 1).cross) /
                                4;
        turn = climb((forth - back) / 2 - slope * coupling / curvature,
                     back + forth - 2 * here - coupling * coupling / curvature);
        candidate->trial.lean += turn * stencil_step(s) / s->half_height;
        slope += turn * coupling;
    }
    candidate->trial.centre += climb(slope, curvature) * stencil_step(s);
    candidate->has_converged = fabs(turn) + fabs(climb(slope, curvature)) < 0.03;
}

/* A paired t test over the rows. */
GP_SHARED bool leaning_fits_better(const MirrorSearch *s) {
    const Overlap *upright = stencil_rows(s, UPRIGHT, 0, 0), *leaning = stencil_rows(s, LEANING, 0, 0);
    const int64_t count = s->args.pairs * s->args.rows;
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        const double gain = leaning[i].cross - upright[i].cross;
        sum += gain;
        squares += gain * gain;
    }
    return sum > 3 * sqrt(fmax(squares - sum * sum / (double)count, 0.0));
}

/* Of the centre, up to a factor: noise times the signal's sharpness, and noise times noise, over that sharpness
 * squared. */
GP_SHARED double variance_of(const MirrorSearch *s, int64_t index) {
    const Overlap here = stencil_sum(s, index, 0, 0);
    const double sides = stencil_sum(s, index, -1, 0).cross + stencil_sum(s, index, 1, 0).cross;
    const double details = here.length / s->blur, shift = 2 * stencil_step(s);
    if (!(here.cross > 0 && sides < 2 * here.cross && details > 2))
        return INFINITY;
    const double sharpness = (2 - sides / here.cross) / (shift * shift), noise = 1.001 * here.energy / here.cross - 1;
    return noise * (2 * sharpness + noise * 1.5 / (s->blur * s->blur)) / (sharpness * sharpness * details);
}

GP_SHARED void keep_if_better(const MirrorSearch *s, int64_t index) {
    Candidate *candidate = &s->candidates[index];
    const Overlap here = stencil_sum(s, index, 0, 0);
    const double variance = variance_of(s, index);
    if (!s->is_finer)
        candidate->match = here.cross > 0 ? here.cross / here.energy : 0;
    /* Noise flatters the estimate for fine slopes, so they must win clearly. */
    candidate->is_final = s->is_finer && !(4 * variance < candidate->variance);
    if (candidate->is_final)
        return;
    candidate->best = candidate->trial;
    candidate->variance = variance;
}

GP_SHARED void end_blur(const MirrorSearch *s, int64_t item) {
    Candidate *leaning = &s->candidates[LEANING];
    if (leaning->is_active && s->candidates[UPRIGHT].is_active)
        leaning->wins |= leaning_fits_better(s);
    for (int index = 0; index < CANDIDATES; index++)
        if (s->candidates[index].is_active)
            keep_if_better(s, index);
    leaning->is_final |= fabs(leaning->best.lean) * s->half_height < LEAST_SHIFT / 2;
}

GP_SHARED void conclude(const MirrorSearch *s, int64_t item) {
    const Candidate *leaning = &s->candidates[LEANING];
    const bool leans = leaning->wins && fabs(leaning->best.lean) * s->half_height > LEAST_SHIFT;
    const Candidate *found = leans ? leaning : &s->candidates[UPRIGHT];
    *(real *)s->args.outputs[MIRROR_CENTRE] = (real)found->best.centre;
    *(real *)s->args.outputs[MIRROR_TILT] = (real)atan(found->best.lean);
    *(real *)s->args.outputs[MIRROR_MATCH] = (real)found->match;
    *(real *)s->args.outputs[MIRROR_CONFIDENCE] = (real)found->best.score;
}

DEFINE_PASS(despike, MirrorSearch)
DEFINE_PASS(make_tap, MirrorSearch)
DEFINE_PASS(take_slope, MirrorSearch)
DEFINE_PASS(average_band, MirrorSearch)
DEFINE_PASS(overlap_band, MirrorSearch)
DEFINE_PASS(score_axis, MirrorSearch)
DEFINE_PASS(pick_centre, MirrorSearch)
DEFINE_PASS(pick_candidates, MirrorSearch)
DEFINE_PASS(overlap_row, MirrorSearch)
DEFINE_PASS(step_axis, MirrorSearch)
DEFINE_PASS(begin_blur, MirrorSearch)
DEFINE_PASS(end_blur, MirrorSearch)
DEFINE_PASS(conclude, MirrorSearch)

static void take_slopes(const gp_stream *stream, const MirrorSearch *s) {
    make_tap_pass(stream, s, blur_reach(s->blur) + 1);
    take_slope_pass(stream, s, 2 * s->args.pairs * s->args.rows * s->args.columns);
}

static void refine(const gp_stream *stream, MirrorSearch s, double blur) {
    enum { MOST_STEPS = 4 };
    s.is_finer = blur < s.blur;
    s.blur = blur;
    begin_blur_pass(stream, &s, CANDIDATES);
    if (s.is_finer)
        take_slopes(stream, &s);
    for (int i = 0; i < MOST_STEPS; i++) {
        overlap_row_pass(stream, &s, s.args.pairs * s.args.rows * CANDIDATES * STENCIL);
        step_axis_pass(stream, &s, CANDIDATES);
    }
    end_blur_pass(stream, &s, 1);
}

PORTABLE_KERNEL(find_mirror, MirrorArgs) {
    const MirrorSearch s = mirror_search(args, sizeof(real));
    const int64_t tried = 2 * s.leans + 1;
    despike_pass(stream, &s, 2 * args->pairs * args->rows * args->columns);
    take_slopes(stream, &s);
    average_band_pass(stream, &s, 2 * args->pairs * s.bands * s.points);
    overlap_band_pass(stream, &s, s.bands * shift_count(&s));
    score_axis_pass(stream, &s, tried * shift_count(&s));
    pick_centre_pass(stream, &s, tried);
    pick_candidates_pass(stream, &s, 1);

    refine(stream, s, s.blur);
    for (double blur = s.blur; blur > LEAST_BLUR;) {
        blur = fmax(blur / 2.5, LEAST_BLUR);
        refine(stream, s, blur);
    }
    conclude_pass(stream, &s, 1);
}
