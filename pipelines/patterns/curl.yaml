gradpipe: 1
description: "Part of ptycho: a raster's angle to the detector, from the centres of mass of its patterns."

blocks:
  # Of a raster of complex deflections. If they are a gradient turned by an angle, the result has twice that angle,
  # and a length of 1, which noise shortens.
  deflection_twist:
    args: [c]
    graph:
      divergence: diff(c[:, 1:] + c[:, :-1], axis=0) - 1j * diff(c[1:] + c[:-1], axis=1)
      varying: divergence - mean(divergence)
    result: sum(varying * varying) / (sum(abs2(varying)) + 1e-30)

graph:
  # A phase object deflects the beam by a gradient, which has no curl. That gives a raster's angle, but for a half turn.
  curl.grid: reshape(every_item, [-1, geometry.columns])
  curl.corner: maximum(shape(curl.grid) - 64, 0) // 2
  curl.items: curl.grid[curl.corner[0]:, curl.corner[1]:][:64, :64]
  curl.counts: >-
    detector_turned(centred * (not detector_centred(detector_survey.bad[None])), flip_rows, flip_columns, transposed)
  curl.places: complex(arange(h)[:, None] - h // 2, arange(w) - w // 2)
  curl.deflections: >-
    reshape(collect(sum(curl.counts * curl.places, axis=[1, 2]) / (sum(curl.counts, axis=[1, 2]) + 1e-30),
    reshape(curl.items, [-1]), batch=256), shape(curl.items))
  curl.twists: stack([deflection_twist(curl.deflections), deflection_twist(conj(curl.deflections))])
  found_turn.is_mirrored: argmax(abs(curl.twists)) if tries_orientations else 0
  found_turn.degrees: round(angle(curl.twists[found_turn.is_mirrored]) * 90 / pi)
  # Stripes or a square lattice can look like a gradient in the mirror too.
  found_turn.is_sure: >-
    abs(curl.twists[found_turn.is_mirrored])
    > maximum(maximum(0.5, 6 / sqrt(size(curl.items))), 1.5 * abs(curl.twists[1 - found_turn.is_mirrored]))
  raster_turn: assume(found_turn, 0)
  curl.is_oblique: abs((raster_turn.degrees + 45) % 90 - 45) > 5
  tries_turn: >-
    false if not checks_geometry or scan_step == null or scan_rotation != 0
    else false if min(shape(curl.grid)) < 4
    else curl.is_oblique or (raster_turn.is_sure and (raster_turn.is_mirrored or abs(raster_turn.degrees) > 45))
