gradpipe: 1
description: >-
  Part of tomo_scan: which way the sample turned. The wrong way only mirrors the slices of a parallel beam, but blurs
  those of a cone beam or of laminography. So both ways are tried, at no more than 96 voxels a side.

blocks:
  # How badly a volume from the views explains their slopes, which a sample that is wider than the view hardly changes.
  turning_misfit:
    args: [sign]
    graph:
      angles: sign * prep.angles[::turning.nth]
      column: (turning.width - 1) / 2 - turning.centre
      geometry: circular_orbit(angles, turning.source, column, turning.row, cone_beam.tilt)
      volume: >-
        fdk(turning.views, angles, turning.source, turning.centre, turning.size, turning.row, cone_beam.tilt,
        half_acquisition=prep.is_half_acquisition)
      again: project_cone(volume, geometry, rows=shape(turning.views)[1], columns=turning.width)
      found: turning_slopes(again)
      seen: turning_slopes(turning.views)
    result: 1 - sum(found * seen) / (norm(found) * norm(seen) + 1e-30)

  # Every nth view, in every turning.step rows and binned by as many columns.
  turning_views:
    args: [nth]
    graph:
      attenuation: >-
        survey_attenuation(prep.raw[::nth, ::turning.step], arange(0, prep.shape[1], turning.step)) - prep.air_line
      whole: attenuation[..., columns][..., :turning.width * turning.step]
    result: mean(reshape(whole, [-1, turning.rows, turning.width, turning.step]), axis=3)

  turning_slopes:
    args: [views]
    result: views[..., 2:] - views[..., :-2]

graph:
  turning.step: (maximum(prep.shape[1], prep.side * bin) + 95) // 96
  turning.nth: (prep.views + 119) // 120
  turning.width: maximum(size(prep.columns) // turning.step, 1)
  turning.rows: (prep.shape[1] + turning.step - 1) // turning.step
  turning.views: turning_views(turning.nth)
  turning.centre: (prep.centre - prep.columns[0] - (turning.step - 1) / 2) / turning.step
  turning.row: (turning.rows - 1) / 2 - cone_beam.centre_row / turning.step
  turning.source: cone_beam.source * bin / turning.step
  turning.side: maximum(cone_size(prep.shape[1] // bin, prep.side)[1] * bin // turning.step - 1, 1)
  turning.size: stack([turning.rows, turning.side, turning.side])

  turning.ratio: turning_misfit(-1) / (turning_misfit(1) + 1e-6)
  turning.sign: >-
    1 if turning.width < 8 else 1 if not assume(turning.ratio < 0.9, false) else
    note(-1, 'the views fit better if the sample turned the other way, so the angles are negated;
    that mirrors the slices')
