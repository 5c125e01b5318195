gradpipe: 1
description: Blocks for cone-beam scans and laminography on a circular orbit.

blocks:
  circular_orbit:
    help: >-
      The [A, 12] geometry of a turning sample, for project_cone. Its detector passes through the axis, so a pixel is a
      voxel wide. At angle a the source is at d (sin a, -cos a, 0); if that is far, the views are those of `project`.
    example: circular_orbit(angles=[0.0, 0.5, 2.0], source=40.0, column=0.3, row=[0.1, 0.0, 0.2], tilt=0.2, height=1.5)
    args:
      angles: {help: "[A], in radians"}
      source: {help: "its distance from the axis, in voxels"}
      column: {default: 0.0, help: "how far the detector's middle is past the axis; one number, or [A]"}
      row: {default: 0.0, help: "how far it is above the ray that the orbit is centred on; likewise"}
      tilt: {default: 0.0, help: "in radians: lifts the rays towards +z, for laminography"}
      height: {default: 0.0, help: "of the volume's middle, above where that ray meets the axis; likewise"}
    graph:
      across: stack([cos(angles), sin(angles), 0 * angles], axis=1)
      level: stack([-sin(angles), cos(angles), 0 * angles], axis=1)
      ray: cos(tilt) * level + sin(tilt) * [0, 0, 1]
      up: cos(tilt) * [0, 0, 1] - sin(tilt) * level
      middle: reshape(column, [-1, 1]) * across + reshape(row, [-1, 1]) * up
      lift: reshape(height, [-1, 1]) * [0, 0, 1]
    result: concatenate([-source * ray - lift, middle - lift, across, up], axis=1)

  short_scan_weights:
    help: >-
      Parker's (1982) weights for a fan beam over less than a full turn, as [A, U]. The two views of a ray that is seen
      twice sum to 1. They are scaled for ramp_filter, and go with view_weights(angles, full_turn=true).
    example: short_scan_weights(angles=linspace(0, 4, 9), fan=linspace(-0.2, 0.2, 5))
    args:
      angles: {help: "[A], in radians", differentiable: false}
      fan: {help: "[U]: each column's angle from the ray through the axis, in radians", differentiable: false}
      blend: {default: null, help: "[U]: the half_blend of a displaced detector", differentiable: false}
    graph:
      gap: widest_gap(angles)
      half_step: (2 * pi - gap[0]) / maximum(size(angles) - 1, 1) / 2
      span: 2 * pi - gap[0] + 2 * half_step
      turned: ((angles - gap[1] + half_step) % (2 * pi))[:, None]
      spare: span - pi
      rise: minimum(turned / maximum(spare + 2 * fan, 1e-6), 1)
      fall: minimum((span - turned) / maximum(spare - 2 * fan, 1e-6), 1)
      parker: (sin(pi / 2 * rise) * sin(pi / 2 * fall))^2
      # A ray's other view has 1 - parker and 2 - blend. Where the scan lacks that view, this one counts in full.
      own: parker * maximum(blend, 1e-6)
      share: parker if blend == null else own / (own + (1 - parker) * (2 - blend) + 1e-30)
    result: share * span / pi

  fdk_filter:
    help: The weights and the filter of `fdk`. A half acquisition gains its half_padding.
    example: >-
      fdk_filter(projections=normal(size=[4, 2, 9]), angles=[0.0, 1.2, 2.5, 4.0], source=30.0, centre=3.8, rows=[4, 5])
    args:
      projections: {help: "[A, V, U] attenuation"}
      angles: {help: "[A], in radians", differentiable: false}
      source: {help: as for circular_orbit, differentiable: false}
      centre: {help: "the axis's column; a constant in a half acquisition", differentiable: false}
      rows: {help: "[V]: how far each is above the ray that the orbit is centred on", differentiable: false}
      window: {default: "'none'", help: as for ramp_filter}
      half_acquisition: {default: false, help: "the axis is near one edge, where opposite views are blended"}
      offset: {default: 0, help: as for filtered_backprojection, differentiable: false}
      truncated: {default: false, help: as for padded_ramp_filter}
    graph:
      across: arange(shape(projections)[2]) - centre - offset
      slant: 1 / sqrt(1 + (across / source)^2 + (rows[:, None] / source)^2)
      blend: half_blend(centre, size(across), offset) if half_acquisition else null
      short: short_scan_weights(angles, arctan2(across, source), blend)
      redundancy: where(is_full_turn(angles), 1 if blend == null else blend, short)
      weights: redundancy * view_weights(angles, full_turn=true)[:, None]
      weighted: projections * slant * weights[:, None]
      whole: pad(weighted, [[0, 0], [0, 0], half_padding(centre, size(across))]) if half_acquisition else weighted
    result: padded_ramp_filter(whole, window, truncated)

  fdk_backproject:
    help: The back-projection of `fdk`. Voxels outside the cylinder that fits the slices are 0.
    example: >-
      fdk_backproject(filtered=normal(size=[3, 3, 9]), angles=[0.0, 2.0, 4.0], source=30.0, centre=3.8, size=[2, 9, 9])
    args:
      filtered: {help: "[A, V, U], from fdk_filter", differentiable: false}
      angles: {help: "[A], in radians", differentiable: false}
      source: {help: as for circular_orbit, differentiable: false}
      centre: {help: "the axis's column in those", differentiable: false}
      size: {help: "[Z, Y, X] of the volume", differentiable: false}
      row: {default: 0.0, help: as for circular_orbit, differentiable: false}
      tilt: {default: 0.0, help: likewise, differentiable: false}
      height: {default: 0.0, help: likewise, differentiable: false}
    graph:
      orbit: circular_orbit(angles, source, (shape(filtered)[2] - 1) / 2 - sum(centre), row, tilt, height)
      down: arange(size[1])[:, None] - (size[1] - 1) / 2
      inside: down^2 + (arange(size[2]) - (size[2] - 1) / 2)^2 <= (max(size[1:]) / 2)^2
    result: where(inside, cos(tilt) * backproject_fdk(filtered, orbit, shape=size), 0)

  fdk:
    help: >-
      A volume from the views of a circular_orbit, by Feldkamp, Davis and Kress (1984). Less than a full turn takes
      short_scan_weights.
    example: >-
      fdk(projections=normal(size=[4, 3, 9]), angles=[0.0, 1.2, 2.5, 4.0], source=30.0, centre=3.8, size=[2, 9, 9])
    args:
      projections: {help: "[A, V, U] attenuation", differentiable: false}
      angles: {help: "[A], in radians", differentiable: false}
      source: {help: as for circular_orbit, differentiable: false}
      centre: {help: as for fdk_filter, differentiable: false}
      size: {help: "[Z, Y, X] of the volume", differentiable: false}
      row: {default: 0.0, help: as for circular_orbit, differentiable: false}
      tilt: {default: 0.0, help: likewise, differentiable: false}
      height: {default: 0.0, help: likewise, differentiable: false}
      window: {default: "'none'", help: as for ramp_filter}
      half_acquisition: {default: false, help: as for filtered_backprojection}
      offset: {default: 0, help: likewise, differentiable: false}
      truncated: {default: false, help: as for padded_ramp_filter}
    graph:
      rows: arange(shape(projections)[1]) - (shape(projections)[1] - 1) / 2 + row
      filtered: fdk_filter(projections, angles, source, centre, rows, window, half_acquisition, offset, truncated)
      padding: half_shift(centre, shape(projections)[2], half_acquisition)
    result: fdk_backproject(filtered, angles, source, centre + offset + padding, size, row, tilt, height)
