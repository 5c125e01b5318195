gradpipe: 1
description: "Part of ptycho: the detector's bad pixels, and the mean pattern without them."

blocks:
  # [9, H, W]: each pixel and its neighbours, in ascending order.
  detector_neighbourhoods:
    args: [image]
    graph:
      rows: stack([roll(image, -1, axis=0), image, roll(image, 1, axis=0)])
    result: sort(concatenate([roll(rows, -1, axis=2), rows, roll(rows, 1, axis=2)]), axis=0)

  # What a gap would hold between its two sides along one axis; almost nothing if it has only one.
  detector_bridged:
    args: [image, axis]
    graph:
      logarithm: pad(where(image > 0, log(image), nan), 1, constant_values=-60.0)
    result: exp(fill_gaps(logarithm, axis=axis, widest=shape(image)[axis] // 4))[1:-1, 1:-1]

graph:
  detector.sides: shape(frames)[1:]

  # Detectors flag a reading with the largest number of their dtype, or with -1, -2 or its least.
  detector.finite: isfinite(1.0 * frames[item])
  detector.readings: where(detector.finite, frames[item], 0)
  detector.blank: max(detector.readings, axis=[1, 2], keepdims=true) <= 0
  detector.extremes: >-
    collect(stack([max(detector.readings, axis=0), -astype(min(detector.readings, axis=0), 'float64'),
    max(not detector.finite or detector.blank, axis=0)]), items=every_item, batch=256, reduce='max')
  detector.top: max(detector.extremes[0])
  detector.bottom: -max(detector.extremes[1])
  detector.is_clipped: >-
    max(detector.top + 1 == 2.0^[8, 12, 14, 15, 16, 20, 24])
    or (detector.top > 255 and detector.top % 1 == 0 and sum(detector.extremes[0] == detector.top) >= 8)
  detector.cutoff: inf if described_field('saturation') == null else described_field('saturation')
  found_flags.high: >-
    where(detector.top >= detector.cutoff, detector.cutoff, where(detector.top >= 2^31 - 2 and detector.top <= 2^32,
    detector.top - 1, where(detector.is_clipped, detector.top, inf)))
  # Subtracting a dark leaves small negative numbers too, but only in faint pixels.
  detector.dips: detector.extremes[1] > 0 and detector.extremes[0] >= 0
  detector.bright: detector.extremes[0] > detector.top / 2
  detector.is_subtracted: >-
    mean(detector.dips) > 0.1 and sum(detector.dips and detector.bright) < sum(detector.bright) / 4
  found_flags.low: >-
    where((detector.bottom == -1 or detector.bottom == -2) and not detector.is_subtracted, -1,
    where(detector.bottom <= -2^15, detector.bottom, -inf))
  found_flags.least: -detector.extremes[1]
  found_flags.quantum: min(where(detector.extremes[0] > 0, detector.extremes[0], inf))
  found_flags.any: isfinite(found_flags.high) or isfinite(found_flags.low) or max(detector.extremes[2]) > 0
  found_flags.negative: detector.extremes[0] < 0
  found_flags.stuck: detector.extremes[0] == -detector.extremes[1]
  detector_flags: assume(found_flags, 0)
  detector.flagged: >-
    not detector.finite or detector.blank or frames[item] >= detector_flags.high or frames[item] <= detector_flags.low
    if detector_flags.any else false

  detector.dark: >-
    0 if described_field('dark') == null
    else mean(reshape(described_field('dark'), [-1, detector.sides[0], detector.sides[1]]), axis=0)
  detector.counts: >-
    maximum((where(detector.flagged, 0, frames[item]) if detector_flags.any else frames[item]) - detector.dark, 0)
  detector.totals: >-
    collect(stack([sum(1.0 * detector.counts, axis=0), sum(ones(shape(detector.counts)) - detector.flagged, axis=0)]),
    items=every_item, batch=256, reduce='sum')
  detector.average: detector.totals[0] / maximum(detector.totals[1], 1)
  detector.unread: detector.totals[1] == 0 or detector_flags.negative

  detector.any_mask: stored_mask != 0 if mask_dataset != null else described_field('mask')
  detector.mask_rows: >-
    require(detector.sides[0], min(shape(detector.any_mask)[-2:] == detector.sides),
    'the mask must have the rows and columns of a pattern')
  detector.masked: >-
    zeros(detector.sides) > 0 if detector.any_mask == null
    else max(reshape(detector.any_mask, [-1, detector.mask_rows, detector.sides[1]]), axis=0)
  detector.offset: where(detector.masked or detector.unread, nan, detector.average)

  # A pedestal is a flat floor under the beam, which no reading falls far below.
  detector.listed: sort(reshape(where(isfinite(detector.offset), detector.offset, inf), [-1]))
  detector.quantiles: detector.listed[maximum(sum(isfinite(detector.listed)) - 1, 0) * [5, 10, 30, 99] // 100]
  detector.has_pedestal: >-
    detector.quantiles[2] < 1.1 * detector.quantiles[0] and detector.quantiles[3] > 1.3 * detector.quantiles[2] and
    mean(detector_flags.least - detector.dark > detector.quantiles[0] / 2 or
    detector.totals[1] < size(every_item)) > 0.8
  found_pixels.pedestal: where(detector.has_pedestal, detector.quantiles[1], 0) if pedestal == null else pedestal
  detector.known: maximum(detector.offset - found_pixels.pedestal, 0)

  # A probe that fits its window spreads every true peak over its neighbours.
  detector.ranked: detector_neighbourhoods(fill_gaps(fill_gaps(detector.known), axis=0))
  detector.level: max(detector.ranked[4])
  detector.chance: >-
    20 * minimum(detector_flags.quantum, detector.level) / maximum(size(every_item), 100)
  detector.peaked: >-
    detector.known > 8 * detector.ranked[4] + maximum(detector.level / 1000, detector.chance)
    and (detector.known > 8 * detector.ranked[5] or detector.known > 2 * detector.level or detector_flags.stuck)
  # Counts fluctuate, so pixels that never change are faulty, however many lie together.
  detector.steady: detector_flags.stuck and detector.known > detector.level / 100
  detector.hot: detector.peaked or (detector.steady and size(every_item) >= 16 and mean(detector.steady) < 0.2)
  detector.sound: where(detector.hot, nan, detector.known)
  detector.dead: >-
    detector.offset == 0 and (detector_bridged(detector.sound, 0) > detector.missed
    or detector_bridged(detector.sound, 1) > detector.missed)
  detector.missed: maximum(detector.level / 100, detector.chance / 2)

  found_pixels.bad: detector.masked or detector.unread or detector.hot or detector.dead
  found_pixels.mean: fill_gaps(fill_gaps(where(found_pixels.bad, nan, detector.known)), axis=0)
  found_pixels.peak: >-
    require(require(max(found_pixels.mean), max(found_pixels.mean) > 0, 'the patterns hold no counts'),
    mean(detector.masked) < 0.5 or sum(detector.average * detector.masked) < sum(detector.average) / 2,
    'the mask hides most pixels and most of the counts; it must be 0 for good pixels, and not 0 for bad ones')
  found_pixels.counts: >-
    stack([sum(detector.masked), sum(detector.unread and not detector.masked), sum(detector.hot), sum(detector.dead)])
  found_pixels.passing: sum((size(every_item) - detector.totals[1]) * (not found_pixels.bad))
  detector_survey: assume(found_pixels, clean_pixels)
  clean_pixels.mean: 1
  clean_pixels.peak: 1
  counts: >-
    maximum(detector.counts - note(detector_survey.pedestal, 'a pedestal of {} is subtracted from every reading',
    [detector_survey.pedestal]), 0) if detector_survey.pedestal > 0 else detector.counts

  detector.bad: >-
    note(detector_survey.bad, 'pixels left out: {} masked, {} flagged, {} hot and {} dead',
    [detector_survey.counts[0], detector_survey.counts[1], detector_survey.counts[2], detector_survey.counts[3]])
    if sum(detector_survey.counts) > 0 else detector_survey.bad
  # [B or 1, H, W]
  detector.left_out: >-
    note(detector.bad or detector.flagged, '{} single readings are saturated, not finite or of blank frames, and are
    left out', [detector_survey.passing]) if detector_survey.passing > 0 else detector.bad[None]
