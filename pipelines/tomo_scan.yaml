gradpipe: 1
description: Survey a parallel-beam scan, and find its rotation axis. Recipes include it to get their sinograms.

params:
  scan: {type: path, help: "a Data Exchange or NXtomo file; or a TIFF or MRC stack, a folder or a pattern"}
  flats: {type: path, default: null, help: "frames with no sample, in any of those forms; by default the scan's"}
  darks: {type: path, default: null, help: "frames with no beam, likewise"}
  angles_file: {type: path, default: null, help: "a list of degrees, in place of the scan's"}
  angle_range: {type: list, default: null, help: "or [first, last] in degrees, both included"}
  angles_dataset: {type: string, default: null, help: "where the scan's angles are, if not in the usual place"}
  angle_units: {default: null, choices: [degrees, radians], help: "of the scan's angles, if it gives none or wrong ones"}
  entry: {type: string, default: null, help: "the scan's group, in an NXtomo file of several"}
  pixel_units: {type: string, default: null, help: "of the file's pixel size, such as um, if it gives none or unknown ones"}
  rows: {type: slice, default: ":", help: "the detector rows to reconstruct, such as 100:164"}
  columns: {type: slice, default: ":", help: "the detector columns to use, likewise"}
  bin: {default: 1, min: 1, help: average this many rows and columns}
  centre: {type: float, default: null, help: "the axis's column in the file, in the middle of `rows`; found if not given"}
  axis_tilt:
    {type: float, default: null, min: -45, max: 45, help: "degrees, positive if that rises with the row; found if not given"}
  zingers: {default: false, help: replace outliers by the 3 x 3 median}
  stripes: {default: none, choices: [none, sorting, all], help: "remove stripes, which make rings"}
  stripe_window: {type: int, default: null, min: 3, max: 127, help: "in binned columns, 11 to 21 by default; stripes of half that go"}
  delta_beta: {type: float, default: null, min: 0, help: "the sample's ratio, for Paganin's phase retrieval"}
  energy: {type: float, default: null, min: 0, help: "in keV; by default the file's"}
  distance: {type: float, default: null, min: 0, help: "from the sample to the detector, in metres; by default the file's"}
  pixel_size: {type: float, default: null, min: 0, help: "in metres, before binning; by default the file's"}
  slab: {default: 16, min: 1, help: slices at a time; memory grows with it}

inputs:
  tomo:
    file: "${scan}"
    entry: entry
    pixel_units: pixel_units
    angles_dataset: angles_dataset
    angle_units: angle_units
  flats_input: {file: "${flats}"}
  darks_input: {file: "${darks}"}
  angles_input: {file: "${angles_file}"}

blocks:
  # [A, Z, U] attenuation with every correction, for one batch of prep.rows.
  sinogram:
    args: [chosen]
    graph:
      raw: prep.raw[:, :, columns][:, chosen]
      overlap: prep.halo * bin
      dead: prep_dead_pixels(raw, prep_flat(chosen), prep_dark(chosen), survey.beam)[overlap:size(chosen) - overlap]
    result: tally(prep_corrected(raw, chosen), dead, '{} dead pixel(s) are filled in')

  prep_corrected:
    args: [raw, chosen]
    graph:
      dead: prep_dead_pixels(raw, prep_flat(chosen), prep_dark(chosen), survey.beam)
      mended: prep_transmission(raw, prep_flat(chosen), prep_dark(chosen), dead, survey.dead_rows)
      attenuation: prep_attenuation(prep_binned(remove_outliers(mended) if zingers else mended)) - prep.air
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
    result: 1 if prep.flats == null else median(frames, axis=0) if zingers else mean(frames, axis=0)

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
    result: paganin(x, delta_beta, prep.energy, prep.distance, prep.metres * bin, padding=[0, prep.paganin_reach])

  # Taking them by their count makes the refusal come before anything that fails on none.
  prep_selected:
    args: [length, slice, complaint]
    graph:
      indices: arange(length)[slice]
    result: indices[:require(size(indices), size(indices) > 0, complaint)]

  prep_adjoin:
    args: [indices, spacing]
    result: sum(indices[1:] - indices[:-1] != spacing) == 0

  # The rows of the file that make some slices, `group` at a time with a halo on each side.
  prep_rows:
    args: [starts, group]
    graph:
      windows: starts[::group, None] + arange(-prep.halo * bin, (group + prep.halo) * bin)
      count: (size(starts) + 2 * prep.halo * shape(windows)[0]) * bin
    result: clip(reshape(windows, [-1])[:count], 0, prep.shape[1] - 1)

  # The frames of one kind, from a file of their own or else from the scan; or null.
  prep_frames:
    args: [file, kind]
    graph:
      named: field(tomo if file == null else file, kind)
      present: null if named == null else named if size(named) > 0 else null
      frames: present if file == null or present != null else file.data
      sides: prep.shape[1:]
      fits: min(shape(frames)[-2:] == sides) if size(shape(frames)) >= 2 else false
      checked: require(sides, fits, 'the frames of flats and darks must have the same rows and columns as the scan')
    result: null if frames == null else reshape(frames, [-1, checked[0], checked[1]])

  # A column of the file, among those that are chosen and binned.
  prep_column:
    args: [column]
    result: (column - prep.columns[0] - (bin - 1) / 2) / bin

  prep_either:
    args: [first, second]
    result: second if first == null else first

  # [V, S, U]: the attenuation of some views, in S rows that are spread over the detector.
  survey_attenuation:
    args: [raw]
    graph:
      dead: prep_dead_pixels(raw, sampled.flat, sampled.dark, measured.beam)
    result: -log(maximum(prep_transmission(raw, sampled.flat, sampled.dark, dead, false), 1e-4))

  # Whether the left and the right edge see only air, and what they read. Air is steady from view to view, and flat.
  survey_air:
    args: [attenuation]
    graph:
      width: shape(attenuation)[2]
      strip: maximum(width // 40, 2)
      inward: minimum(arange(2 * strip), width - 1)
      # [A, edge, outer or inner]. A stage may fill some rows from edge to edge.
      strips: median(mean(attenuation[:, :, reshape(stack([inward, width - 1 - inward]), [2, 2, -1])], axis=4), axis=1)
      found.level: mean(strips[..., 0], axis=0)
      found.contrast: max(mean(attenuation, axis=0)) - min(found.level)
      slopes: (strips[..., 1] - strips[..., 0]) / strip
      beam_slope: (found.level[1] - found.level[0]) / width * [1, -1]
      slope: minimum(abs(mean(slopes, axis=0)), abs(mean(slopes, axis=0) - beam_slope))
      slope_error: std(slopes, axis=0) / sqrt(shape(attenuation)[0])
      flat: slope < found.contrast / (4 * width) + 3 * slope_error
      steady: std(strips[..., 0], axis=0) < found.contrast / 10
      found.is_air: flat and steady and found.level < min(found.level) + found.contrast / 2
    result: found

  # How unlike two views are to two others, which, once mirrored, end `gap` steps before them.
  survey_mismatch:
    args: [first, last, gap]
    result: 1 - find_axis(concatenate([first, last]), [0, 1, -1 - gap, -gap] * 1e-3 + [0, 0, pi, pi]).match

graph:
  # ---- The frames ----
  prep.raw: field(tomo, 'data')
  prep.has_frames: false if prep.raw == null else size(shape(prep.raw)) == 3
  prep.shape: >-
    assume(require(shape(prep.raw) if prep.has_frames else [1, 1, 1], min(shape(prep.raw)) > 0 if prep.has_frames else false,
    'scan must be a Data Exchange or NXtomo file, or a stack of frames of [views, rows, columns]'), 1)
  prep.flats: prep_frames(flats_input, 'flats')
  prep.darks: prep_frames(darks_input, 'darks')

  # ---- A sample of them. It spans the whole detector, so that the choice of rows does not change what is found ----
  sampled.step: (prep.shape[1] + 63) // 64
  sampled.frames: prep.raw[:, ::sampled.step]
  sampled.rows: shape(sampled.frames)[1]
  sampled.flats: prep.flats[::(shape(prep.flats)[0] + 7) // 8, ::sampled.step]
  sampled.flat: mean(sampled.flats, axis=0) if prep.flats != null else sampled.unit_flat
  sampled.dark: mean(prep.darks[:4, ::sampled.step], axis=0) if prep.darks != null else 0
  sampled.beam: sampled.flat - sampled.dark
  sampled.first: where(isfinite(sampled.frames[0]), sampled.frames[0], 1)
  sampled.border: prep.shape[2] // 10 + 1
  sampled.at_edges: maximum(mean(sampled.first[:, :sampled.border]), mean(sampled.first[:, -sampled.border:]))
  sampled.unit_flat: >-
    require(1.0, mean(sampled.first > 1.5) < 0.01 and sampled.at_edges > mean(sampled.first) / 5,
    'there are no flats, and the frames are not transmissions with 1 for air; give flats, and darks if there are any')

  # ---- The angles ----
  prep.stored_angles: angles_input.angles if angles_file != null else field(tomo, 'angles')
  prep.range: require(angle_range, size(angle_range) == 2 and angles_file == null,
    'angle_range is [first, last] in degrees, and does not go with angles_file')
  prep.ranged_angles: linspace(prep.range[0], prep.range[-1], prep.shape[0]) * pi / 180
  prep.any_angles: >-
    prep.ranged_angles if angle_range != null else prep.stored_angles if prep.stored_angles != null else ends.angles
  prep.view_count: >-
    require(prep.shape[0], size(prep.any_angles) == prep.shape[0],
    'the scan has more or fewer views than there are angles; check that angles_file has one line for each view')
  prep.directions: sort(prep.any_angles[:prep.view_count] % (2 * pi))
  prep.widest_gap: max((roll(prep.directions, -1) - prep.directions) + 2 * pi * (arange(prep.view_count) + 1 == prep.view_count))
  prep.angles: >-
    require(prep.any_angles, prep.widest_gap < 347 * pi / 180,
    'the angles span under 13 degrees. If they are radians, set angle_units=radians; else give angle_range or angles_file')
  prep.is_full_turn: prep.widest_gap < maximum(minimum(6 * pi / prep.view_count, pi / 2), pi / 18)

  # With none given, the last view must be the first again or its mirror image, or be one step short of that.
  ends.views: survey_attenuation(sampled.frames[clip([0, 1, prep.shape[0] - 2, prep.shape[0] - 1], 0, prep.shape[0] - 1)])
  ends.first: ends.views[:2]
  ends.last: ends.views[2:]
  ends.flipped: flip(ends.last, axis=2)
  ends.mismatches: >-
    stack([survey_mismatch(ends.first, ends.last, 0), survey_mismatch(ends.first, ends.last, 1),
    survey_mismatch(ends.first, ends.flipped, 0), survey_mismatch(ends.first, ends.flipped, 1)])
  ends.one_step: >-
    maximum(survey_mismatch(ends.views[[0, 0]], flip(ends.views[[1, 1]], axis=2), 0),
    survey_mismatch(ends.views[[2, 2]], flip(ends.views[[3, 3]], axis=2), 0))
  ends.best: argmax(-ends.mismatches)
  ends.is_clear: >-
    min(ends.mismatches) < minimum(2 * ends.one_step + 0.03, 0.7)
    and max(min(reshape(ends.mismatches, [2, 2]), axis=1)) > 1.5 * min(ends.mismatches) + 0.001
  ends.choice: >-
    assume(require(ends.best, ends.is_clear,
    'the scan has no angles, and its first and last views show neither a half turn nor a full one; give angle_range or angles_file'), 0)
  ends.degrees: 180 * (1 + ends.choice // 2) * (prep.shape[0] - 1) / (prep.shape[0] - 1 + ends.choice % 2)
  ends.angles: >-
    note(linspace(0, ends.degrees, prep.shape[0]) * pi / 180,
    'the first and last views show that the angles run from 0 to {} degrees', [ends.degrees])

  # ---- The survey ----
  sampled.choice: survey_views(prep.angles, spread=clip(256 // sampled.rows, 16, 256), rows=sampled.rows, columns=prep.shape[2])
  sampled.angles: prep.angles[sampled.choice.views]
  sampled.attenuation: survey_attenuation(sampled.frames[sampled.choice.views])
  sampled.air: survey_air(sampled.attenuation)
  sampled.axis: find_axis(sampled.attenuation, sampled.angles, row_spacing=sampled.step)
  sampled.row_beams: >-
    collect(mean(prep.flats[:1, item] - (0 if prep.darks == null else prep.darks[:1, item]), axis=[0, 2]),
    arange(prep.shape[1]), batch=256)
  sampled.lit_rows: sampled.row_beams > measured.beam / 100

  measured.beam: >-
    require(mean(where(isfinite(sampled.beam), sampled.beam, 0)), max(sampled.beam > 0) and not mean(sampled.beam) <= 0,
    'the flats are no brighter than the darks; give flats and darks')
  measured.dead_rows: >-
    false if prep.flats == null
    else max(not sampled.lit_rows and isfinite(fill_gaps(where(sampled.lit_rows, 1.0, nan), widest=2)))
  measured.centre: sampled.axis.centre[0]
  measured.tilt: sampled.axis.tilt
  # Across a wide gap, a poor match may be one of the wrong features.
  sampled.has_opposites: sampled.choice.gap <= pi / 35
  sampled.least_match: 0.15 if sampled.has_opposites else 0.85 if sampled.choice.gap < pi / 9 else inf
  measured.confidence: sampled.axis.confidence * (sampled.axis.match > sampled.least_match)
  # A sample that fills the view can be as even as air, but is seldom as clear.
  measured.is_air: sampled.air.is_air and (sampled.air.level < 0.7 or prep.flats == null)
  measured.level: sampled.air.level
  measured.contrast: sampled.air.contrast
  measured.usual: median(mean(sampled.attenuation, axis=0))
  measured.at_cuts: median(mean(sampled.attenuation[:, :, prep.columns[[0, -1]]], axis=0), axis=0)
  survey: assume(measured, typical)
  typical.beam: 1
  typical.centre: mean(prep.columns)
  typical.confidence: 10
  typical.is_air: true
  typical.contrast: 1

  # ---- The air ----
  prep.air_ends: where(survey.is_air, survey.level, where(flip(survey.is_air), flip(survey.level), 0))
  prep.air_line: prep.air_ends[0] + (prep.air_ends[1] - prep.air_ends[0]) * linspace(0, 1, prep.shape[2])
  prep.air_percent: round(1000 * exp(-prep.air_ends)) / 10
  prep.levelled: >-
    note(mean(reshape(prep.air_line[columns][:prep.width * bin], [-1, bin]), axis=1),
    'air reads {}% of the flats on the left and {}% on the right, and is levelled to 100%',
    [prep.air_percent[0], prep.air_percent[1]])
  prep.air: >-
    require(prep.levelled if max(abs(prep.air_ends)) > survey.contrast / 100 else 0.0, survey.usual - mean(prep.air_ends) > -0.4,
    'most of the scan is far brighter than its flats; give flats of the same exposure')
  prep.is_cut: max(survey.at_cuts - prep.air_line[prep.columns[[0, -1]]]) > survey.contrast / 10

  # ---- The axis ----
  prep.columns: prep_selected(prep.shape[2], columns, 'columns selects no column of the detector')
  prep.width: >-
    assume(require(size(prep.columns) // bin, size(prep.columns) >= bin and prep_adjoin(prep.columns, 1),
    'columns must have no step, for which use bin, and be no fewer than bin'), 1)
  prep.middle_row: mean(prep.starts) + (bin - 1) / 2
  prep.found_tilt: survey.tilt * (survey.confidence >= 4)
  prep.mirror_centre: survey.centre + tan(prep.found_tilt) * (prep.middle_row - (sampled.rows - 1) * sampled.step / 2)
  # Mirror images need little noise, and views that are nearly opposite. Centres of mass need air on both sides.
  prep.uses_mass: min(survey.is_air) and prep.found_tilt == 0 and (survey.confidence < 6 or not sampled.has_opposites)
  prep.mass_centre: assume(find_centre(sampled.attenuation - prep.air_line, sampled.angles, method='mass')[0], typical.centre)
  prep.found_centre: >-
    note(prep.mass_centre, 'the axis is at column {}, by the centres of mass', [round(100 * prep.mass_centre) / 100])
    if prep.uses_mass else
    note(prep.mirror_centre, 'the axis is at column {}, by mirrored views', [round(100 * prep.mirror_centre) / 100])
    if survey.confidence >= 4 else
    require(0.0, false, 'the axis cannot be found, as no views mirror each other clearly and the edges are not plain air; give centre, which tomo_centre helps to choose')
  prep.given_centre: >-
    note(centre, 'centre is given as {}, but mirrored views put the axis at column {}', [centre, round(100 * prep.mirror_centre) / 100])
    if survey.confidence >= 6 and abs(centre - prep.mirror_centre) > 2 * bin and sampled.has_opposites else centre
  prep.any_centre: prep.found_centre if centre == null else prep.given_centre
  prep.centre: >-
    assume(require(prep.any_centre, abs(prep.any_centre - mean(prep.columns)) <= size(prep.columns) / 2,
    'the axis is not among the columns; centre counts the columns of the file from 0, whatever columns and bin are'), prep.any_centre)
  prep.axis: prep_column(prep.centre)
  prep.tilt: >-
    axis_tilt * pi / 180 if axis_tilt != null else 0.0 if prep.found_tilt == 0 else
    note(prep.found_tilt, 'the axis leans by {} degrees, and is straightened', [round(1000 * prep.found_tilt * 180 / pi) / 1000])

  prep.offset: (prep.axis - (prep.width - 1) / 2) / prep.width
  prep.near_edge_is_air: survey.is_air[1 * (prep.offset > 0)] and size(prep.columns) == prep.shape[2]
  prep.is_half_acquisition: prep.is_full_turn and abs(prep.offset) > (0.1 if prep.near_edge_is_air else 0.025)
  prep.full_width: astype(prep.width + ceil(2 * abs(prep.offset) * prep.width), 'int64')
  prep.side: >-
    note(prep.full_width, 'a full turn about an axis off the middle: its halves are blended, in slices of {} columns', [prep.full_width])
    if prep.is_half_acquisition else prep.width

  # ---- The filters ----
  prep.stored_size: prep_either(field(tomo, 'pixel_size'), prep_either(field(tomo, 'spacings'), prep_either(field(tomo, 'spacing'), 1)))
  prep.angstroms: reshape(prep.stored_size, [-1])[0] if pixel_size == null else pixel_size * 1e10
  prep.spacing: 1.0 if pixel_size == null and prep.angstroms == 1 else prep.angstroms * bin
  prep.metres: >-
    require(prep.angstroms * 1e-10, prep.angstroms > 0 and (pixel_size != null or prep.angstroms != 1),
    'phase retrieval needs pixel_size, in metres, as the file gives none')
  prep.any_energy: prep_either(energy, prep_either(field(tomo, 'energy'), 0.0))
  prep.energy: require(prep.any_energy, prep.any_energy > 0, 'phase retrieval needs energy, in keV, as the file gives none')
  prep.any_distance: prep_either(distance, prep_either(field(tomo, 'distance'), -1.0))
  prep.distance: require(prep.any_distance, prep.any_distance >= 0, 'phase retrieval needs distance, in metres, as the file gives none')
  prep.any_blur: paganin_length(delta_beta, prep.energy, prep.distance, prep.metres * bin)
  prep.blur: >-
    assume(require(prep.any_blur, prep.any_blur > 0.01 and prep.any_blur < prep.width or delta_beta * prep.distance == 0,
    'the phase filter would be far narrower than a pixel, or wider than the detector; energy is in keV, and distance and pixel_size in metres'), 0)
  prep.paganin_reach: >-
    0 if delta_beta == null else
    note(astype(ceil(5 * prep.blur), 'int64'), 'phase is retrieved for {} keV, {} m and pixels of {} um, which blurs by {} pixels',
    [prep.energy, prep.distance, prep.metres * bin * 1e6, round(10 * prep.blur) / 10])

  # ---- The slabs ----
  prep.wanted: prep_selected(prep.shape[1], rows, 'rows selects no row of the detector')
  prep.slices: maximum(size(prep.wanted) // bin, 1)
  # The first row of each slice. Fewer rows than bin make one slice, with their neighbours.
  prep.starts: >-
    min(reshape(prep.wanted[:prep.slices * bin], [-1, bin]), axis=1) if size(prep.wanted) >= bin
    else [min(prep.wanted) - (bin - size(prep.wanted)) // 2]
  # The slices on each side of a slab that its corrections read.
  prep.halo: >-
    prep.paganin_reach + 1 * zingers + 3 * survey.dead_rows
    + astype(ceil(abs(sin(prep.tilt)) * maximum(prep.axis, prep.width - prep.axis)), 'int64')
  prep.group: minimum(maximum(slab, prep.halo), prep.slices) if prep_adjoin(prep.starts, bin) else 1
  prep.rows: prep_rows(prep.starts, prep.group)
  prep.batch: (minimum(slab, prep.slices) if prep.halo == 0 else prep.group + 2 * prep.halo) * bin

  # [2, A, U]: the middle slice's sinogram, of at most 360 views, before and after its corrections.
  prep.middle_rows: prep_rows(prep.starts[prep.slices // 2:][:1], 1)
  prep.middle_sinogram: sinogram(prep.middle_rows)
  prep.preview: prep.raw[::(prep.shape[0] + 359) // 360, :, columns][:, prep.middle_rows]
  prep.plain: (prep.preview - prep_dark(prep.middle_rows)) / (prep_flat(prep.middle_rows) - prep_dark(prep.middle_rows))
  prep.before: prep_attenuation(prep_binned(where(isfinite(prep.plain), prep.plain, 1)))[:, prep.halo]
  prep.sinograms: stack([prep.before, prep_corrected(prep.preview, prep.middle_rows)[:, 0]])

outputs:
  centre: prep.centre
  axis_tilt: {when: prep.tilt != 0, value: prep.tilt * 180 / pi}
