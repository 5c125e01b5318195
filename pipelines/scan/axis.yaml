gradpipe: 1
description: "Part of tomo_scan: the rotation axis, and how wide a slice it gives."

graph:
  prep.is_mirrored: survey.confidence >= 4
  prep.found_tilt: survey.tilt * prep.is_mirrored
  prep.mirror_centre: survey.centre + tan(prep.found_tilt) * (prep.middle_row - (sampled.rows - 1) * sampled.step / 2)
  prep.mirror_is_sure: survey.confidence >= 6 and sampled.has_opposites

  # Centres of mass need no opposite views and bear more noise, but need air on both sides.
  prep.uses_mass: min(survey.is_air) and prep.found_tilt == 0 and not prep.mirror_is_sure and not cone_beam.is_used
  prep.mass_centre: >-
    assume(find_centre(sampled.attenuation - prep.air_line - survey.drift[:, None, None], sampled.angles,
    method='mass')[0], presumed.centre)

  prep.found_centre: >-
    note(prep.mass_centre, 'the axis is at column {}, by the centres of mass; tomo_centre can check that',
    [round(100 * prep.mass_centre) / 100])
    if prep.uses_mass else
    note(prep.mirror_centre, 'the axis is at column {}, by mirrored views', [round(100 * prep.mirror_centre) / 100])
    if prep.is_mirrored else
    require(0.0, false, 'the axis cannot be found, as no views mirror each other clearly, and centres of mass need a
    parallel beam and air at both edges. Check the angles, or give centre.
    tomo_centre helps to choose it, from centres=first:last:step')
  prep.given_centre: >-
    note(centre, 'centre is given as {}, but mirrored views put the axis at column {}',
    [centre, round(100 * prep.mirror_centre) / 100])
    if prep.mirror_is_sure and abs(centre - prep.mirror_centre) > 2 * bin else centre
  prep.checked_centre: >-
    require(prep.found_centre, angle_range != null or not ends.contradict,
    'the first and last views show a half turn where the angles give a full one, or the reverse. Check the angles;
    if they are right, give centre')
  prep.any_centre: prep.checked_centre if centre == null else prep.given_centre
  prep.centre: >-
    assume(require(prep.any_centre,
    abs(prep.any_centre - mean(prep.columns)) <= size(prep.columns) / 2 and ranged.is_sound,
    'the axis is not among the columns; widen columns, or give a centre that counts the columns of the file from 0'),
    prep.any_centre)
  prep.axis: prep_column(prep.centre)

  prep.tilt: >-
    axis_tilt * pi / 180 if axis_tilt != null else 0.0 if prep.found_tilt == 0 else
    note(prep.found_tilt, 'the axis leans by {} degrees, and is straightened',
    [round(1000 * prep.found_tilt * 180 / pi) / 1000])

  # An axis near the middle needs no blending, unless the sample leaves the view on its near side.
  prep.offset: (prep.axis - (prep.width - 1) / 2) / prep.width
  prep.near_edge_is_air: survey.is_air[1 * (prep.offset > 0)] and size(prep.columns) == prep.shape[2]
  prep.least_blended_offset: 0.1 if prep.near_edge_is_air else 0.025
  prep.is_half_acquisition: >-
    abs(prep.offset) > prep.least_blended_offset if prep.is_full_turn
    else displaced.is_marked if cone_beam.is_used else false
  prep.full_width: astype(prep.width + ceil(2 * abs(prep.offset) * prep.width), 'int64')
  prep.side: >-
    note(prep.full_width, 'the axis is off the middle, so opposite views are blended, in slices of {} columns',
    [prep.full_width]) if prep.is_half_acquisition else prep.width
