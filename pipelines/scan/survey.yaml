gradpipe: 1
description: "Part of tomo_scan: measurements on a sample of the views, which the record `survey` holds."

blocks:
  # [S, U]: the mean flat in some rows of the file, of a few frames unless `of_all`.
  survey_flat:
    args: [chosen, of_all]
    result: >-
      sampled.unit_flat if prep.flats == null
      else mean(prep.flats[::1 if of_all else sampled.flat_step][:, chosen], axis=0)

  survey_dark:
    args: [chosen, of_all]
    result: >-
      mean((prep.darks if of_all else prep.darks[:4])[:, chosen], axis=0) if prep.darks != null
      else 0 if prep.flats == null else note(0, 'there are no darks, so the dark signal is taken to be 0')

  # [V, S, U]: the attenuation of some views, of which `raw` holds the chosen rows.
  survey_attenuation:
    args: {raw: {}, chosen: {}, of_all: {default: false}}
    graph:
      flat: survey_flat(chosen, of_all)
      dark: survey_dark(chosen, of_all)
      dead: prep_dead_pixels(raw, flat, dark, surveyed.beam)
      attenuation: -log(maximum(prep_transmission(raw, flat, dark, dead, false), 1e-4))
      # A flat among the views, often the first or the last, shows far less than the views beside it.
      detail: std(mean(attenuation, axis=1), axis=1)
      beside: pad(detail, 1, mode='reflect')
      is_empty: detail < minimum(beside[:-2], beside[2:]) / 3
    result: fill_gaps(where(is_empty[:, None, None], nan, attenuation), axis=0)

  survey_sample:
    args: [views]
    result: survey_attenuation(sampled.frames[views], sampled.chosen)

  # Whether the left and the right edge see only air, judged on two strips of columns at each; and what they read.
  survey_air:
    args: [attenuation, strip]
    graph:
      width: shape(attenuation)[2]
      inward: minimum(arange(2 * strip), width - 1)
      # [A, edge, outer or inner]. A stage may fill some rows from edge to edge.
      strips: >-
        median(mean(attenuation[:, :, reshape(stack([inward, width - 1 - inward]), [2, 2, -1])], axis=4), axis=1)
      outer: strips[..., 0]
      found.level: mean(outer, axis=0)
      found.drift: mean(outer - found.level, axis=1)
      found.contrast: max(mean(attenuation, axis=0)) - min(found.level)
      slopes: (strips[..., 1] - outer) / strip
      beam_slope: (found.level[1] - found.level[0]) / width * [1, -1]
      slope: minimum(abs(mean(slopes, axis=0)), abs(mean(slopes, axis=0) - beam_slope))
      slope_error: std(slopes, axis=0) / sqrt(shape(attenuation)[0])
      flat: slope < found.contrast / (4 * width) + 3 * slope_error
      # A change of the beam moves both edges alike; a sample that turns does not.
      steady: minimum(std(outer, axis=0), std(outer[:, 0] - outer[:, 1])) < found.contrast / 10
      found.is_air: flat and steady and found.level < min(found.level) + found.contrast / 2
    result: found

graph:
  # The sample spans the whole detector, so that the choice of rows does not change what is found.
  sampled.step: (prep.shape[1] + 63) // 64
  sampled.frames: prep.raw[:, ::sampled.step]
  sampled.rows: shape(sampled.frames)[1]
  sampled.chosen: arange(0, prep.shape[1], sampled.step)
  sampled.flat_step: (shape(prep.flats)[0] + 7) // 8
  sampled.flats: prep.flats[::sampled.flat_step][:, sampled.chosen]
  sampled.beam: survey_flat(sampled.chosen, false) - survey_dark(sampled.chosen, false)

  # Counts are too large for transmissions, and attenuations are least at the edges.
  sampled.first: where(isfinite(sampled.frames[0]), sampled.frames[0], 1)
  sampled.border: prep.shape[2] // 10 + 1
  sampled.at_edges: maximum(mean(sampled.first[:, :sampled.border]), mean(sampled.first[:, -sampled.border:]))
  sampled.unit_flat: >-
    require(1.0, mean(sampled.first > 1.5) < 0.01 and sampled.at_edges > mean(sampled.first) / 5,
    'there are no flats, and the frames are not transmissions with 1 for air; give flats, and darks if there are any')

  sampled.choice: >-
    survey_views(prep.angles, spread=maximum(256 // sampled.rows, 16), rows=sampled.rows, columns=prep.shape[2])
  sampled.angles: prep.angles[sampled.choice.views]
  sampled.attenuation: survey_sample(sampled.choice.views)
  sampled.air: survey_air(sampled.attenuation, maximum(prep.shape[2] // 40, 2))
  sampled.tight_air: survey_air(sampled.attenuation, maximum(prep.shape[2] // 200, 2))
  # A sample that fills the view can be as even as air, but is seldom as clear.
  sampled.is_roomy: sampled.air.is_air and sampled.air.level < (1.5 if prep.flats == null else 0.7)
  sampled.is_tight: sampled.tight_air.is_air and sampled.tight_air.level < 0.35
  sampled.axis: >-
    cone_beam.axis if cone_beam.is_used else find_axis(sampled.attenuation, sampled.angles, row_spacing=sampled.step)
  # Across a wide gap, a poor match may be one of the wrong features.
  sampled.has_opposites: sampled.choice.gap <= pi / 35 or (cone_beam.is_used and prep.is_full_turn)
  sampled.least_match: 0.15 if sampled.has_opposites else 0.85 if sampled.choice.gap < pi / 9 else inf

  sampled.row_beams: >-
    collect(mean(prep.flats[:1, item] - (0 if prep.darks == null else prep.darks[:1, item]), axis=[0, 2]),
    arange(prep.shape[1]), batch=256)
  sampled.lit_rows: sampled.row_beams > surveyed.beam / 100

  surveyed.beam: >-
    require(mean(where(isfinite(sampled.beam), sampled.beam, 0)), max(sampled.beam > 0) and not mean(sampled.beam) <= 0,
    'the flats are no brighter than the darks; give flats and darks')
  surveyed.dead_rows: >-
    false if prep.flats == null
    else max(not sampled.lit_rows and isfinite(fill_gaps(where(sampled.lit_rows, 1.0, nan), widest=2)))
  surveyed.centre: sampled.axis.centre[0]
  surveyed.tilt: sampled.axis.tilt
  surveyed.confidence: sampled.axis.confidence * (sampled.axis.match > sampled.least_match)
  surveyed.match: sampled.axis.match
  surveyed.is_air: sampled.is_roomy or sampled.is_tight if air == 'auto' else [air == 'edges', air == 'edges']
  surveyed.level: where(sampled.is_roomy, sampled.air.level, sampled.tight_air.level)
  surveyed.drift: where(min(sampled.is_roomy), sampled.air.drift, sampled.tight_air.drift) * min(surveyed.is_air)
  surveyed.saturated: >-
    0.0 if prep.flats == null
    else mean(sampled.flats >= 65535) * (max(sampled.flats) == 65535 and min(sampled.flats) < 65535)
  surveyed.contrast: sampled.air.contrast
  surveyed.usual: median(mean(sampled.attenuation, axis=0))
  surveyed.at_cuts: median(mean(sampled.attenuation[:, :, prep.columns[[0, -1]]], axis=0), axis=0)
  surveyed.most_at_cuts: max(mean(sampled.attenuation[:, :, prep.columns[[0, -1]]], axis=1), axis=0)

  survey: assume(surveyed, presumed)
  presumed.beam: 1
  presumed.centre: mean(prep.columns)
  presumed.confidence: 10
  presumed.match: 1
  presumed.is_air: true
  presumed.contrast: 1
