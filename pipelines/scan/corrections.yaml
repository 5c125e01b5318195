gradpipe: 1
description: "Part of tomo_scan: from counts to attenuation, a slab at a time."

blocks:
  # [A, Z, U] attenuation with every correction, for one batch of prep.rows.
  sinogram:
    args: [chosen]
    graph:
      raw: prep.raw[:, :, columns][:, chosen]
      overlap: prep.halo * bin
      dead: prep_dead_pixels(raw, prep_flat(chosen), prep_dark(chosen), survey.beam)[overlap:size(chosen) - overlap]
    result: tally(prep_corrected(raw, chosen, 1), dead, '{} dead or unlit pixel(s) are filled in')

  # Of every nth view.
  prep_corrected:
    args: [raw, chosen, nth]
    graph:
      dead: prep_dead_pixels(raw, prep_flat(chosen), prep_dark(chosen), survey.beam)
      mended: prep_transmission(raw, prep_flat(chosen), prep_dark(chosen), dead, survey.dead_rows)
      binned: prep_binned(remove_outliers(mended) if zingers else mended)
      attenuation: prep_attenuation(binned) - prep.air - (prep.drift[::nth, None, None] if prep.drifts else 0)
      destriped: attenuation if stripes == 'none' else remove_stripes(attenuation, stripes, stripe_window)
      retrieved: destriped if delta_beta == null else prep_attenuation(prep_paganin(exp(-destriped)))
      first_row: chosen[prep.halo * bin] + (bin - 1) / 2
      middle: prep.halo + (prep.middle_row - first_row) / bin
      upright: retrieved if prep.tilt == 0 else straighten_axis(retrieved, prep.tilt, prep.axis, middle)
    result: upright[:, prep.halo:shape(upright)[1] - prep.halo]

  prep_flat:
    args: [chosen]
    graph:
      frames: prep.flats[:, :, columns][:, chosen]
      flat: median(frames, axis=0) if zingers else mean(frames, axis=0)
    result: >-
      1 if prep.flats == null else flat if survey.saturated < 0.01
      else note(flat, '{}% of the flats are saturated, which makes the attenuation too low',
      [round(100 * survey.saturated)])

  prep_dark:
    args: [chosen]
    result: 0 if prep.darks == null else mean(prep.darks[:, :, columns][:, chosen], axis=0)

  # [Z, U]: pixels that the beam does not reach, or that never change while their neighbours do.
  prep_dead_pixels:
    args: [raw, flat, dark, usual_beam]
    graph:
      some: 1.0 * raw[::(shape(raw)[0] + 15) // 16]
      highest: max(where(isfinite(some), some, -inf), axis=0)
      swing: highest - min(where(isfinite(some), some, inf), axis=0)
      beam: flat - dark + zeros(shape(raw)[1:])
      lit: beam > usual_beam / 100 and beam > median_filter(beam, 7) / 10 and highest > dark
    result: not lit or (swing == 0 and median_filter(swing, 7) > 0)

  # What is dead or not finite comes from the columns beside it, else from the rows, else from the views; or is air.
  prep_transmission:
    args: [raw, flat, dark, dead, has_dead_rows]
    graph:
      brightness: mean((raw - dark)[:, :, ::8], axis=2, keepdims=true)
      blank: brightness < mean(brightness, axis=0) / 100
      by_columns: fill_gaps((raw - dark) * where(blank, nan, 1) / where(dead, nan, flat - dark))
      by_views: fill_gaps(fill_gaps(by_columns, axis=1, widest=2) if has_dead_rows else by_columns, axis=0)
    result: where(isfinite(by_views), by_views, 1)

  # No reading counts as less than half a count.
  prep_attenuation:
    args: [transmission]
    result: -log(maximum(transmission, minimum(0.5 / survey.beam, 1e-3) if survey.beam > 2 else 1e-5))

  prep_binned:
    args: [x]
    graph:
      squares: reshape(x[:, :, :prep.width * bin], [shape(x)[0], -1, bin, prep.width, bin])
    result: x if bin == 1 else mean(squares, axis=[2, 4])

  # The halo pads the rows.
  prep_paganin:
    args: [x]
    result: paganin(x, delta_beta, optics.energy, optics.distance, optics.pixel, padding=[0, optics.reach])

  # The rows of the file that make some slices, `group` at a time with a halo on each side.
  prep_rows:
    args: [starts, group]
    graph:
      windows: starts[::group, None] + arange(-prep.halo * bin, (group + prep.halo) * bin)
      count: (size(starts) + 2 * prep.halo * shape(windows)[0]) * bin
    result: clip(reshape(windows, [-1])[:count], 0, prep.shape[1] - 1)

  # [A, Z, U], for any slices. With cone_filtered's settings, rows are filtered as they are read, so one copy is held.
  prep_sinograms:
    args: {starts: {}, group: {}, filtering: {default: null}}
    graph:
      part: sinogram(item) if filtering == null else cone_filtered(item, **filtering)
      rows: prep_rows(starts, group)
      slabs: collect(transpose(part, [1, 0, 2]), items=rows, batch=(group + 2 * prep.halo) * bin)
    result: transpose(slabs, [1, 0, 2])

graph:
  # The attenuation that air reads: a line between the edges that see it.
  prep.air_ends: where(survey.is_air, survey.level, where(flip(survey.is_air), flip(survey.level), 0))
  prep.air_line: prep.air_ends[0] + (prep.air_ends[1] - prep.air_ends[0]) * linspace(0, 1, prep.shape[2])
  prep.air_percent: round(1000 * exp(-prep.air_ends)) / 10
  prep.levelled: >-
    note(mean(reshape(prep.air_line[columns][:prep.width * bin], [-1, bin]), axis=1),
    'air reads {}% of the flats on the left and {}% on the right, and is levelled to 100% (air=none if it is not air)',
    [prep.air_percent[0], prep.air_percent[1]])
  prep.unlevelled: >-
    note(0.0, 'neither edge is plain air, so the grey levels are only approximate (air=edges if both are)')
    if air == 'auto' and not max(survey.is_air) else 0.0
  prep.air: >-
    require(prep.levelled if max(abs(prep.air_ends)) > survey.contrast / 100 else prep.unlevelled,
    survey.usual - mean(prep.air_ends) > -0.4,
    'most of the scan is far brighter than its flats; give flats of the same exposure')
  # The beam's change over the scan, between the views of the survey.
  prep.drifts: std(survey.drift) > survey.contrast / 100
  prep.is_sampled: arange(prep.views)[:, None] == sampled.choice.views
  prep.drift: >-
    note(fill_gaps(where(max(prep.is_sampled, axis=1), sum(prep.is_sampled * survey.drift, axis=1), nan)),
    'the beam changes by {}% during the scan, and is levelled', [round(100 * (max(survey.drift) - min(survey.drift)))])
  prep.at_cuts: survey.at_cuts - prep.air_line[prep.columns[[0, -1]]]
  prep.is_cut: max(prep.at_cuts) > survey.contrast / 10
  # In any view. The near edge of a half acquisition is blended instead.
  prep.leaves_edges: survey.most_at_cuts - prep.air_line[prep.columns[[0, -1]]] > survey.contrast / 10
  prep.is_truncated: prep.leaves_edges[1 * (prep.offset < 0)] if prep.is_half_acquisition else max(prep.leaves_edges)

  optics.pixel: >-
    require(prep.spacing * 1e-10, prep.has_pixel_size,
    'phase retrieval needs pixel_size, in metres, as the file gives none')
  optics.any_energy: prep_either(energy, prep_either(field(tomo, 'energy'), 0.0))
  optics.energy: >-
    require(optics.any_energy, optics.any_energy > 0, 'phase retrieval needs energy, in keV, as the file gives none')
  # A cone beam acts like a parallel one whose distance and pixels are both divided by the magnification.
  optics.any_distance: >-
    prep_either(distance, prep_either(detector_distance, prep_either(field(tomo, 'distance'), -1.0)))
    / cone_beam.magnification
  optics.distance: >-
    require(optics.any_distance, optics.any_distance >= 0,
    'phase retrieval needs distance, in metres, as the file gives none')
  optics.any_blur: paganin_length(delta_beta, optics.energy, optics.distance, optics.pixel)
  optics.blur: >-
    assume(require(optics.any_blur, optics.any_blur > 0.01 and optics.any_blur < prep.width or not optics.any_blur > 0
    or not prep.has_pixel_size or optics.any_energy == 0,
    'the phase filter would be far narrower than a pixel, or wider than the detector;
    energy is in keV, and distance and pixel_size in metres'), 0)
  optics.reach: >-
    0 if delta_beta == null else note(astype(ceil(5 * optics.blur), 'int64'),
    'phase is retrieved for {} keV, {} m and pixels of {} um, which blurs by {} pixels',
    [optics.energy, optics.distance, optics.pixel * 1e6, round(10 * optics.blur) / 10])

  # The slices on each side of a slab that its corrections read.
  prep.tilt_reach: astype(ceil(abs(sin(prep.tilt)) * maximum(prep.axis, prep.width - prep.axis)), 'int64')
  prep.halo: optics.reach + prep.tilt_reach + 1 * zingers + 3 * survey.dead_rows
  prep.slab: prep_either(slab, 16)
  prep.group: minimum(maximum(prep.slab, prep.halo), prep.slices) if prep_adjoin(prep.starts, bin) else 1
  prep.rows: prep_rows(prep.starts, prep.group)
  prep.batch: (minimum(prep.slab, prep.slices) if prep.halo == 0 else prep.group + 2 * prep.halo) * bin

  prep.middle_rows: prep_rows(prep.starts[prep.slices // 2:][:1], 1)
  prep.middle_sinogram: sinogram(prep.middle_rows)

  # [2, A, U]: at most 360 views of that, before and after the corrections.
  prep.preview_step: (prep.views + 359) // 360
  prep.preview: prep.raw[::prep.preview_step, :, columns][:, prep.middle_rows]
  prep.preview_dark: prep_dark(prep.middle_rows)
  prep.plain: (prep.preview - prep.preview_dark) / (prep_flat(prep.middle_rows) - prep.preview_dark)
  prep.before: prep_attenuation(prep_binned(where(isfinite(prep.plain), prep.plain, 1)))[:, prep.halo]
  prep.sinograms: stack([prep.before, prep_corrected(prep.preview, prep.middle_rows, prep.preview_step)[:, 0]])
