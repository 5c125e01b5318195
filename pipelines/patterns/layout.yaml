gradpipe: 1
description: "Part of ptycho: where the beam lies in the stored patterns, and how the detector lies against the scan."

blocks:
  # [2]: how far an image's weight lies from its first pixel, round the torus; as a length of up to 1 and an angle.
  detector_moments:
    args: [image]
    graph:
      down: expi(2 * pi * arange(shape(image)[0]) / shape(image)[0])[:, None]
      across: expi(2 * pi * arange(shape(image)[1]) / shape(image)[1])
    result: stack([sum(image * down), sum(image * across)]) / sum(image)

  # Stored frames, with the beam in the middle.
  detector_centred:
    args: [x]
    graph:
      shifted: fftshift(x, axes=[1, 2]) if layout.is_in_corners else x
    result: roll(shifted, -layout.offset, axis=[1, 2]) if layout.is_displaced else shifted

  # Those, as the model has them.
  detector_oriented:
    args: [x]
    result: >-
      reshape(x, [shape(x)[0], -1])[:, layout.maps[astype(tried_orientation[0], 'int64')]] if tries_orientations
      else detector_turned(x, flip_rows, flip_columns, transposed)

  detector_turned:
    args: [x, flips_rows, flips_columns, transposes]
    graph:
      flipped: x[:, ::-1 if flips_rows else 1, ::-1 if flips_columns else 1]
    result: transpose(flipped, [0, 2, 1]) if transposes else flipped

  detector_flips_of:
    args: [transposes]
    graph:
      places: reshape(arange(size(detector_survey.mean)), [1, detector.sides[0], -1])
    result: >-
      concatenate([detector_turned(places, false, false, transposes), detector_turned(places, true, false, transposes),
      detector_turned(places, false, true, transposes), detector_turned(places, true, true, transposes)])

graph:
  layout.moments: detector_moments(detector_survey.mean)
  layout.is_in_corners: >-
    zero_frequency == 'corner' if zero_frequency != 'auto'
    else note(true, 'the beam lies in the corners of the patterns') if sum(real(layout.moments)) > 0.05 else false
  layout.middle: detector.sides // 2
  layout.place: angle(layout.moments) / (2 * pi) * detector.sides + layout.is_in_corners * layout.middle
  layout.offset: astype(round(layout.place % detector.sides - layout.middle), 'int64')
  # A stored probe that is itself off the axis accounts for a beam that is.
  layout.probe_moments: detector_moments(sum(abs2(fft(reshape(stored_probe, [-1, h, w]), axes=[1, 2])), axis=0))
  # A mask that hides one side of a centred beam would seem to move it.
  layout.opposite: >-
    roll(flip(detector_survey.bad, axis=[0, 1]), 1 if layout.is_in_corners else 1 - detector.sides % 2, axis=[0, 1])
  layout.paired: detector_moments(detector_survey.mean * (not (detector_survey.bad or layout.opposite)) + 1e-30)
  layout.seems_centred: >-
    max(abs((angle(layout.paired) / (2 * pi) * detector.sides + layout.is_in_corners * layout.middle) % detector.sides
    - layout.middle)) < 0.75
  layout.is_displaced: >-
    false if zero_frequency != 'auto' or max(abs(layout.offset)) < 2 or min(abs(layout.moments)) < 0.3
    else false if layout.seems_centred
    else false if (assume(max(abs(angle(layout.probe_moments)) * [h, w]) > 3 * pi, false) if has_stored_probe else
    false)
    else note(true, 'the beam is {} rows and {} columns off the middle, so the patterns are moved',
    [layout.offset[0], layout.offset[1]])
  # Moving them brings in pixels from their other side, which were not measured there.
  layout.row: arange(detector.sides[0])[:, None] + layout.offset[0]
  layout.column: arange(detector.sides[1]) + layout.offset[1]
  layout.unseen: >-
    layout.row % detector.sides[0] != layout.row or layout.column % detector.sides[1] != layout.column
    if layout.is_displaced else false

  # Bit 0 of an orientation flips the rows, bit 1 the columns, and bit 2 transposes.
  layout.maps: concatenate([detector_flips_of(false), detector_flips_of(true)]) if h == w else detector_flips_of(false)

  centred: detector_centred(counts)
  oriented: detector_oriented(centred)
  mean_pattern: detector_oriented(detector_centred(detector_survey.mean[None]))[0]
  peak: detector_survey.peak
  measured: oriented / peak
  bad_pixels: >-
    detector_oriented(detector_centred(detector.left_out) or layout.unseen)
    if sum(detector_survey.counts) + detector_survey.passing > 0 or layout.is_displaced else null
