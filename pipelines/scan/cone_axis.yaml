gradpipe: 1
description: "Part of tomo_scan: the axis of a cone beam or of laminography, where opposite views are no mirror images."

blocks:
  # Of the views in the source's plane, sorted into sets of parallel rays. `turn` is -1 to reverse the angles.
  fan_axis:
    args: [turn]
    graph:
      turned: (turn * prep.angles - widest_gap(turn * prep.angles)[1] + 1e-4) % (2 * pi)
      order: concatenate([argsort(turned), [argmax(-turned)]])
      wanted: fan_beam.targets[:, None] + fan_beam.angles
      within: wanted % (2 * pi) if prep.is_full_turn else clip(wanted, 0, fan_beam.span)
      place: interp(within, concatenate([sort(turned), [2 * pi]]), 1.0 * arange(prep.views + 1))
      before: minimum(astype(floor(place), 'int64'), prep.views - 1)
      column: arange(prep.shape[2])
      lines: transpose(fan_beam.attenuation, [0, 2, 1])
      share: (place - before)[..., None]
      parallel: lines[order[before], column] * (1 - share) + lines[order[before + 1], column] * share
    result: find_axis(transpose(parallel, [0, 2, 1]), fan_beam.targets)

graph:
  fan_beam.rows: clip(astype(floor(cone_beam.centre_row), 'int64') + arange(-1, 3), 0, prep.shape[1] - 1)
  fan_beam.attenuation: survey_attenuation(prep.raw[:, fan_beam.rows], fan_beam.rows, of_all=true)
  # An error in the axis that is assumed here only turns all the sets alike.
  fan_beam.angles: arctan2(arange(prep.shape[2]) - (prep.shape[2] - 1) / 2, cone_beam.source * bin)
  fan_beam.span: 2 * pi - prep.widest_gap
  fan_beam.margin: clip((fan_beam.span - pi) / 2, 0, fan_beam.angles[-1])
  fan_beam.first_half: >-
    arange(8) * pi / 8 if prep.is_full_turn
    else fan_beam.margin + linspace(0, 1, 8) * maximum(fan_beam.span - pi - 2 * fan_beam.margin, 0)
  fan_beam.targets: concatenate([fan_beam.first_half, fan_beam.first_half + pi])
  fan_beam.forward: fan_axis(1)
  fan_beam.backward: fan_axis(-1)
  fan_beam.is_usable: >-
    lamino_angle == 0 and abs(cone_beam.centre_row - fan_beam.rows[1]) < 2
    and fan_beam.angles[-1] - fan_beam.margin < pi / 35
  # The sets mirror each other only if the angles run the right way.
  fan_beam.is_reversed: >-
    fan_beam.is_usable and fan_beam.backward.confidence >= 6
    and 1 - fan_beam.forward.match > 2 * (1 - fan_beam.backward.match) + 0.002
  fan_beam.best: fan_beam.backward if assume(fan_beam.is_reversed, false) else fan_beam.forward

  # Over a full turn, the mean of the views is symmetric about the axis, whatever the geometry.
  mean_view.step: (prep.views + 359) // 360
  mean_view.views: survey_attenuation(sampled.frames[::mean_view.step], sampled.chosen)
  mean_view.mean: >-
    mean(mean_view.views * view_weights(prep.angles[::mean_view.step], full_turn=true)[:, None, None], axis=0)
  mean_view.axis: find_axis(stack([mean_view.mean, mean_view.mean]), [0, pi], row_spacing=sampled.step)

  cone_beam.uses_fan: not prep.is_full_turn or (fan_beam.is_usable and assume(fan_beam.best.confidence >= 6, true))
  cone_beam.axis.tilt: mean_view.axis.tilt if prep.is_full_turn else 0.0
  cone_beam.axis.centre: >-
    fan_beam.best.centre - tan(cone_beam.axis.tilt) * (cone_beam.centre_row - (sampled.rows - 1) * sampled.step / 2)
    if cone_beam.uses_fan else mean_view.axis.centre
  cone_beam.axis.match: fan_beam.best.match if cone_beam.uses_fan else mean_view.axis.match
  cone_beam.axis.confidence: >-
    fan_beam.best.confidence * fan_beam.is_usable if cone_beam.uses_fan else mean_view.axis.confidence
