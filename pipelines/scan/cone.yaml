gradpipe: 1
description: "Part of tomo_scan: the geometry of a cone beam or of laminography. Lengths are in voxels."

blocks:
  # Of the middle of a slice or binned row that starts at this row of the file, above the source's plane.
  cone_height:
    args: [start]
    result: (start + (bin - 1) / 2 - cone_beam.centre_row) / bin

  # [2, N]: the first and the last binned row whose rays cross the slices from low to high, each [N].
  cone_rows:
    args: [low, high, radius]
    graph:
      z: cone_height(prep.starts[0]) + stack([low, high, low, high])
      depth: radius * [[1], [1], [-1], [-1]]
      up: >-
        (z * cos(cone_beam.tilt) - depth * sin(cone_beam.tilt))
        / (1 + (depth * cos(cone_beam.tilt) + z * sin(cone_beam.tilt)) / cone_beam.source)
      row: up - cone_height(cone_beam.starts[0])
      ends: stack([floor(min(row, axis=0) + 0.001), ceil(max(row, axis=0) - 0.001)])
    result: astype(clip(ends, 0, size(cone_beam.starts) - 1), 'int64')

  # So many binned rows from `first` on, or the last so many: where each starts, and the height of their middle.
  cone_window:
    args: [first, count]
    graph:
      found.starts: cone_beam.starts[minimum(first, size(cone_beam.starts) - count) + arange(count)]
      found.row: cone_height(found.starts[0]) + (count - 1) / 2
      found.group: clip(maximum(prep.slab, prep.halo), 1, count)
    result: found

  # Every nth view of sinogram(chosen), ready for back-projection, with `margin` extrapolated columns on each side.
  cone_filtered:
    args: [chosen, nth, window, margin]
    graph:
      seen: sinogram(chosen)[::nth]
      views: extrapolate_views(seen)[..., prep.width - margin:2 * prep.width + margin] if margin > 0 else seen
      halo: prep.halo * bin
      rows: cone_height(chosen[halo:size(chosen) - halo:bin])
    result: >-
      fdk_filter(views, cone_beam.angles[::nth], cone_beam.source, prep.axis + margin, rows, window,
      prep.is_half_acquisition, truncated=prep.is_truncated)

  # From every nth view in a cone_window.
  cone_fdk:
    args: {seen: {}, nth: {}, size: {}, height: {}, window: {}, margin: {default: 0}}
    graph:
      filtering.nth: nth
      filtering.window: window
      filtering.margin: margin
      filtered: prep_sinograms(seen.starts, seen.group, filtering)
      centre: prep.axis + margin + half_shift(prep.axis, prep.width, prep.is_half_acquisition)
    result: >-
      fdk_backproject(filtered, cone_beam.angles[::nth], cone_beam.source, centre, size, seen.row, cone_beam.tilt,
      height)

  # The size of a volume, once the source is known to be outside it.
  cone_size:
    args: [slices, side]
    graph:
      reach: side / sqrt(2) + (abs(cone_height(prep.middle_row)) + slices) * abs(tan(cone_beam.tilt)) + 2
      checked: >-
        require(slices, cone_beam.source > reach * cos(cone_beam.tilt),
        'the source would be inside the volume; source_distance, detector_distance and pixel_size are all in metres')
    result: assume(stack([checked, side, side]), stack([slices, side, side]))

graph:
  cone_beam.has_source: source_distance != null or detector_distance != null
  cone_beam.is_used: cone_beam.has_source or lamino_angle != 0
  cone_beam.given: >-
    require([prep_either(source_distance, 0.0), prep_either(detector_distance, 0.0)],
    prep_either(source_distance, 0.0) > 0 and detector_distance != null,
    'a cone beam needs both source_distance, which is above 0, and detector_distance')
  # Only beamlines are longer, and they hardly magnify.
  cone_beam.distances: >-
    require(cone_beam.given, cone_beam.given[1] < maximum(10, cone_beam.given[0] / 2) and cone_beam.given[0] < 2000,
    'source_distance and detector_distance are in metres, and these seem to be millimetres')
  cone_beam.magnification: sum(cone_beam.distances) / cone_beam.distances[0] if cone_beam.has_source else 1
  cone_beam.voxel: >-
    require(prep.spacing * 1e-10, prep.has_pixel_size and prep.angstroms < 1e8,
    'source_distance and detector_distance need pixel_size, in metres, as the file gives none that is under 1 cm')
  # Parallel rays come from so far that a volume cannot tell.
  cone_beam.source: cone_beam.distances[0] / cone_beam.voxel if cone_beam.has_source else 1e8
  cone_beam.tilt: lamino_angle * pi / 180
  cone_beam.centre_row: >-
    (prep.shape[1] - 1) / 2 if centre_row == null else
    require(centre_row, abs(centre_row - prep.shape[1] / 2) < 10 * maximum(prep.shape[1], prep.shape[2]),
    'centre_row is far off the detector; it counts the rows of the file from 0')
  cone_beam.angles: prep.angles * turning.sign * source_row.is_sound

  # The detector's rows, binned in step with the slices.
  cone_beam.phase: >-
    require(prep.starts[0] % bin, prep_adjoin(prep.starts, bin) and prep.shape[1] >= bin or size(prep.starts) == 1,
    'in a cone beam or laminography, rows must have no step; use bin')
  cone_beam.starts: cone_beam.phase + bin * arange(maximum((prep.shape[1] - cone_beam.phase) // bin, 1))
