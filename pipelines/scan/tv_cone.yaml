gradpipe: 1
description: "Part of tomo_tv: a cone beam or laminography. The volume holds all that the rays of its rows cross."

blocks:
  tv_cone_views:
    args: [voxels, angles, moves]
    graph:
      column: (width - 1) / 2 - axis - (0 if moves == null else moves[:, 1])
      row: tv_cone.seen.row - (0 if moves == null else moves[:, 0])
      orbit: circular_orbit(angles, cone_beam.source, column, row, cone_beam.tilt, tv_cone.height)
    result: project_cone(voxels, orbit, rows=tv_cone.row_count, columns=width)

graph:
  tv_cone.rows: cone_rows([0], [prep.slices - 1], prep.side / 2)[:, 0]
  tv_cone.row_count: tv_cone.rows[1] - tv_cone.rows[0] + 1
  tv_cone.seen: cone_window(tv_cone.rows[0], tv_cone.row_count)

  # The slices at which the lowest and the highest ray enter and leave the volume's cylinder.
  tv_cone.up: cone_height(cone_beam.starts[tv_cone.rows])
  tv_cone.slope: tan(cone_beam.tilt + arctan2(tv_cone.up, cone_beam.source))
  tv_cone.at_axis: tv_cone.up * (cos(cone_beam.tilt) + tv_cone.slope * sin(cone_beam.tilt))
  tv_cone.crossings: tv_cone.at_axis + tv_cone.slope * [[-0.5], [0.5]] * setup.wide_side - cone_height(prep.starts[0])
  tv_cone.below: astype(maximum(ceil(-min(tv_cone.crossings) - 0.01), 0), 'int64')
  tv_cone.depth: tv_cone.below + astype(maximum(ceil(max(tv_cone.crossings) + 0.99), prep.slices), 'int64')
  tv_cone.height: cone_height(prep.starts[0]) - tv_cone.below + (tv_cone.depth - 1) / 2
  tv_cone.size: >-
    require(cone_size(tv_cone.depth, setup.wide_side), (tv_cone.depth + 4.0) * (setup.wide_side + 4.0)^2 < 4.29e9,
    'a cone beam is fitted whole, in at most 2^32 voxels; choose a larger bin or fewer rows')

  tv_cone.first_volume: cone_fdk(tv_cone.seen, every, tv_cone.size, tv_cone.height, 'hann', setup.margin)
  tv_cone.wanted: volume[tv_cone.below:tv_cone.below + prep.slices]
