gradpipe: 1
description: "Part of tomo_scan: the angles, from a param, the file, or the first and last views."

blocks:
  # How unlike two views are to two others, which, once mirrored, end `gap` steps before them.
  survey_mismatch:
    args: [first, last, gap]
    result: 1 - find_axis(concatenate([first, last]), [0, 1, -1 - gap, -gap] * 1e-3 + [0, 0, pi, pi]).match

graph:
  prep.range: >-
    require(angle_range, size(angle_range) == 2 and angles_input == null,
    'angle_range is [first, last] in degrees, and does not go with angles_file')
  prep.any_angles: >-
    linspace(prep.range[0], prep.range[-1], prep.views) * pi / 180 if angle_range != null
    else angles_input.angles if angles_input != null
    else tomo.angles if field(tomo, 'angles') != null
    else ends.angles
  prep.angle_count: >-
    require(prep.views, size(prep.any_angles) == prep.views,
    'the scan has more or fewer views than there are angles; check that angles_file has one line for each view')
  prep.widest_gap: widest_gap(prep.any_angles[:prep.angle_count])[0]
  prep.angles: >-
    require(prep.any_angles, prep.widest_gap < 347 * pi / 180,
    'the angles span under 13 degrees. If the file has radians, set angle_units=radians;
    else give degrees in angle_range or angles_file')
  prep.is_full_turn: is_full_turn(prep.any_angles[:prep.angle_count])

  # The last view must be the first again or its mirror image, or be one step short of that.
  ends.views: survey_sample(clip([0, 1, prep.views - 2, prep.views - 1], 0, prep.views - 1))
  ends.first: ends.views[:2]
  ends.last: ends.views[2:]
  # [half or full turn, included or one step short]
  ends.mismatches:
    - ["survey_mismatch(ends.first, ends.last, 0)", "survey_mismatch(ends.first, ends.last, 1)"]
    - ["survey_mismatch(ends.first, flip(ends.last, 2), 0)", "survey_mismatch(ends.first, flip(ends.last, 2), 1)"]
  ends.of_one_step: >-
    maximum(survey_mismatch(ends.views[[0, 0]], flip(ends.views[[1, 1]], 2), 0),
    survey_mismatch(ends.views[[2, 2]], flip(ends.views[[3, 3]], 2), 0))
  ends.bound: minimum(2 * ends.of_one_step + 0.03, 0.7)
  ends.fit: min(ends.mismatches) < ends.bound
  ends.differ: max(min(ends.mismatches, axis=1)) > 1.5 * min(ends.mismatches) + 0.001
  ends.half_turns: abs(prep.angles[-1] - prep.angles[0]) / pi
  ends.should_meet: assume(min(abs(ends.half_turns - [1, 2])) < 0.05, false)
  ends.contradict: ends.fit and ends.differ and argmax(-ends.mismatches) // 2 + 1 != round(ends.half_turns)
  # A first view that is symmetric makes a full turn look like a half one. Its middle view is then a mirror image too.
  ends.middle: survey_sample(clip(prep.views // 2 + arange(-2, 1), 0, prep.views - 1))
  ends.to_middle: >-
    minimum(survey_mismatch(ends.first, ends.middle[:2], 1), survey_mismatch(ends.first, ends.middle[1:], 0))
  ends.is_doubtful: >-
    argmax(-ends.mismatches) < 2 and min(ends.mismatches[1]) < ends.bound
    and (cone_beam.is_used or ends.to_middle < min(ends.mismatches) * 1.5)
  ends.choice: >-
    assume(require(argmax(-ends.mismatches), ends.fit and ends.differ and not ends.is_doubtful,
    'the scan has no angles, and its first and last views show neither a half turn nor a full one;
    give angle_range or angles_file'), 0)
  ends.degrees: 180 * (1 + ends.choice // 2) * (prep.views - 1) / (prep.views - 1 + ends.choice % 2)
  ends.angles: >-
    note(linspace(0, ends.degrees, prep.views) * pi / 180,
    'the first and last views show that the angles run from 0 to {} degrees', [ends.degrees])
