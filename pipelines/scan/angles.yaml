gradpipe: 1
description: "Part of tomo_scan: the angles, from a param, the file, or the first and last views."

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
