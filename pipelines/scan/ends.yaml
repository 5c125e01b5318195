gradpipe: 1
description: "Part of tomo_scan: what the first and last views show of the angles, and whether angle_range agrees."

blocks:
  # How unlike two views are to two others, which, once mirrored, end `gap` steps before them.
  survey_mismatch:
    args: [first, last, gap]
    result: 1 - find_axis(concatenate([first, last]), [0, 1, -1 - gap, -gap] * 1e-3 + [0, 0, pi, pi]).match

  # [V, S, P]: slopes along the rows under [..., U, P] kernels, less the even slope that a beam may have.
  ends_probed:
    args: [views, kernels]
    graph:
      slopes: sum(diff(views, axis=2)[..., None] * kernels, axis=2)
      even: sum(kernels, axis=-2)
      part: sum(slopes * even, axis=2, keepdims=true) / (sum(even^2, axis=-1, keepdims=true) + 1e-30)
    result: slopes - part * even

  ends_without:
    args: [x, direction]
    result: x - direction * sum(x * direction) / (sum(direction^2) + 1e-30)

  # By how many steps the last view falls short of the first, or of its mirror image; and the standard error of that.
  ends_shortfall:
    args: [is_half]
    graph:
      columns: prep.shape[2]
      mirror: find_axis(ends.views[[0, -1]], [0, pi], row_spacing=sampled.step)
      height: (sampled.chosen - mean(sampled.chosen))[:, None, None]
      middle: mirror.centre[0] + tan(mirror.tilt) * height if is_half else (columns - 1) / 2
      reach: minimum(middle, columns - 1 - middle)
      # Views that are blurred by more than they move in a step change steadily.
      blur: maximum(2 * ends.step_columns, maximum(columns / 128, 2.5))
      places: reach * linspace(-1, 1, astype(columns / blur / 1.5, 'int64') + 4)
      across: arange(columns - 1)[:, None] + 0.5 - middle
      bells: exp(-((across - places) / blur)^2 / 2) * clip(reach - abs(across), 0, 1)
      first: ends_probed(ends.views[:4], bells)
      last: -ends_probed(ends.views[4:], flip(bells, -1)) if is_half else ends_probed(ends.views[4:], bells)
      # A drift of the sample, or an error in the axis, must not pass for turning.
      shift: ends_probed(mean(ends.views[:4], axis=0, keepdims=true), bells * (across - places))[0]
      # Changes are measured along those between other views, which share neither their noise nor their stripes.
      along: ends_without(first[3] - first[1] + last[2] - last[0], shift)
      seam: first[0] - last[3]
      beside: stack([first[2] - first[0], last[3] - last[1]]) / 2
      rates: sum(beside * along, axis=[1, 2])
      rate: maximum(mean(rates), 1e-30)
      found.steps: clip(sum(seam * along) / rate, -9, 9)
      unexplained: ends_without(seam - found.steps * mean(beside, axis=0), shift)
      unsteady: abs(found.steps * (rates[0] - rates[1])) / 8
      error: (norm(unexplained * along) + unsteady + 1e-3 * sum(beside^2) + 1e-30) / rate
      # A flat at either end has been replaced by its neighbour.
      is_copy: max(min(ends.views[[0, -1]] == ends.views[[1, -2]], axis=[1, 2]))
      found.error: where(is_copy, 9, minimum(error, 9))
    result: found

  # Whether the views rule out that shortfall, by enough to matter.
  ends_exclude:
    args: [count]
    graph:
      miss: abs(ends.shortfall.steps - count)
    result: miss > 0.5 + 3 * ends.shortfall.error and miss * ends.step_columns > 0.5

graph:
  # The last view must be the first again or its mirror image, or be one step short of that.
  ends.views: survey_sample(clip(concatenate([arange(4), prep.views + arange(-4, 0)]), 0, prep.views - 1))
  ends.first: ends.views[:2]
  ends.last: ends.views[-2:]
  # [half or full turn, included or one step short]
  ends.mismatches:
    - ["survey_mismatch(ends.first, ends.last, 0)", "survey_mismatch(ends.first, ends.last, 1)"]
    - ["survey_mismatch(ends.first, flip(ends.last, 2), 0)", "survey_mismatch(ends.first, flip(ends.last, 2), 1)"]
  ends.of_one_step: >-
    maximum(survey_mismatch(ends.first[[0, 0]], flip(ends.first[[1, 1]], 2), 0),
    survey_mismatch(ends.last[[0, 0]], flip(ends.last[[1, 1]], 2), 0))
  ends.bound: minimum(2 * ends.of_one_step + 0.03, 0.7)
  ends.fit: min(ends.mismatches) < ends.bound
  ends.differ: max(min(ends.mismatches, axis=1)) > 1.5 * min(ends.mismatches) + 0.001
  # A poor match of opposite views may mean that the angles are those of the other turn.
  ends.half_turns: abs(prep.angles[-1] - prep.angles[0]) / pi
  ends.should_meet: assume(min(abs(ends.half_turns - [1, 2])) < 0.05, false)
  ends.contradict: >-
    false if survey.match > 0.9 or not ends.should_meet
    else assume(ends.fit and ends.differ and ends.turn != 180 * round(ends.half_turns), false)
  # A first view that is symmetric makes a full turn look like a half one. Its middle view is then a mirror image too.
  ends.middle: survey_sample(clip(prep.views // 2 + arange(-2, 1), 0, prep.views - 1))
  ends.to_middle: >-
    minimum(survey_mismatch(ends.first, ends.middle[:2], 1), survey_mismatch(ends.first, ends.middle[1:], 0))
  ends.is_doubtful: >-
    argmax(-ends.mismatches) < 2 and min(ends.mismatches[1]) < ends.bound
    and (cone_beam.is_used or ends.to_middle < min(ends.mismatches) * 1.5)
  ends.meet: ends.fit and ends.differ and not ends.is_doubtful
  ends.is_half: assume(argmax(-ends.mismatches) < 2, true)
  ends.turn: 180 if ends.is_half else 360
  # How far a step moves what is at the edge of the view.
  ends.step_columns: ends.turn * pi / 180 / prep.views * prep.shape[2] / 2
  ends.shortfall: assume(ends_shortfall(ends.is_half), ends_presumed)
  ends_presumed.steps: 0.0

  # Without angles, that must be no step or one, unless the doubt is under a column.
  ends.whole_steps: clip(round(ends.shortfall.steps), 0, 1)
  ends.is_clear: ends.shortfall.error < minimum(abs(ends.shortfall.steps - (1 - ends.whole_steps)) / 3, 0.5)
  ends.doubt: (abs(ends.shortfall.steps - ends.whole_steps) + ends.shortfall.error) * ends.step_columns
  ends.is_whole: >-
    (ends.is_clear or ends.doubt < 1) and not ends_exclude(ends.whole_steps) if assume(ends.meet, false) else true
  ends.met_turn: >-
    require(ends.turn, assume(ends.meet, true),
    'the scan has no angles, and its first and last views show neither a half turn nor a full one;
    give angle_range or angles_file')
  ends.degrees: >-
    require(ends.met_turn * (prep.views - 1) / (prep.views - 1 + ends.whole_steps), ends.is_whole,
    'the scan has no angles, and its last view is not clearly at the end of a half or a full turn, or one step short of
    it; give angle_range or angles_file')
  ends.angles: >-
    note(linspace(0, ends.degrees, prep.views) * pi / 180,
    'the first and last views show that the angles run from 0 to {} degrees', [ends.degrees])

  # angle_range is typed from memory, so the views must bear it out.
  ranged.degrees: abs(prep.range[-1] - prep.range[0])
  ranged.step: ranged.degrees / maximum(prep.views - 1, 1)
  # In a cone beam, opposite views are only roughly mirror images.
  ranged.has_ends: assume(ends.meet, false) and not (cone_beam.is_used and ends.is_half)
  ranged.misses_ends: >-
    ends_exclude(((ends.turn - ranged.degrees + 180) % 360 - 180) / ranged.step)
    and ends.shortfall.error < 0.5 and abs(ends.shortfall.steps) < 3 if ranged.has_ends else false
  ranged.shown: ends.turn * (prep.views - 1) / (prep.views - 1 + maximum(round(ends.shortfall.steps), 0))
  # Views that the range makes the same, or opposite, should be about as alike as neighbours are.
  ranged.closes: abs(ranged.degrees + ranged.step / 2 - 360) < ranged.step
  ranged.mirrors: >-
    false if cone_beam.is_used or abs(prep_either(axis_tilt, 0)) > 5
    else sampled.has_opposites and abs(prep.any_centre / prep.shape[2] - 0.5) < 0.3
  # Stripes that outweigh the sample spoil mirror images, but make even distant views alike.
  ranged.distant: flip(survey_sample([prep.views // 3]), 2)
  ranged.is_telling: 1 - survey.match < 2 * survey_mismatch(ends.first[[0, 0]], ranged.distant[[0, 0]], 0)
  ranged.mismatch: >-
    maximum(min(ends.mismatches[1]) if ranged.closes else 0,
    (1 - survey.match) * ranged.is_telling if ranged.mirrors else 0)
  ranged.misses_views: ranged.mismatch > 3 * ends.of_one_step + 0.1 or (ends.contradict and ranged.is_telling)
  ranged.is_sound: >-
    true if angle_range == null else
    require(note(true, 'the first and last views are about {} degrees apart', [ranged.shown]), false,
    'the first and last views contradict angle_range, which includes both ends. Check the angles;
    if they are right, give them in angles_file') if assume(ranged.misses_ends, false) else
    require(true, not assume(ranged.misses_views, false),
    'views that angle_range makes opposite, or the same, do not match. Check the angles;
    if they are right, give them in angles_file')
