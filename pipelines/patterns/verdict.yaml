gradpipe: 1
description: "Part of ptycho: what the trials decide. What was given stands, unless another choice is clearly better."

blocks:
  # Noise adds alike to both rows of misfits, so their difference decides at any dose. It must be 4 standard errors
  # (fewer if it is large), and a twentieth of what the better fit explains beyond the mean pattern.
  clearly_beats:
    args: [better, worse, featureless]
    graph:
      gain: worse - better
      errors: where(mean(gain) > mean(worse) / 5, 2.5, 4)
    result: mean(gain) > maximum(errors * std(gain) / sqrt(size(gain)), abs(mean(featureless - better)) / 20)

  orientation_words:
    args: [bits, bit]
    graph:
      words: "['false', 'true']"
    result: words[assume(bits // bit % 2, 0)]

graph:
  verdict.seen_places: compress(not trials.is_unseen, arange(size(trials.items)))
  verdict.unseen_places: compress(trials.is_unseen, arange(size(trials.items)))
  verdict.featureless: at_start(collect(squared_misfits(mean_pattern / peak), trials.items, batch=16))
  verdict.seen: at_start(trial_misfits)[:, verdict.seen_places]
  verdict.unseen: at_start(trial_misfits)[:, verdict.unseen_places]
  verdict.seen_base: verdict.featureless[verdict.seen_places]
  verdict.unseen_base: verdict.featureless[verdict.unseen_places]
  verdict.rival: verdict.unseen[argmax(-sum(verdict.unseen[:trials.unscaled], axis=1))]

  # A probe that is too small fits a sparse scan well, since its windows hardly overlap. So where a defocus predicts
  # the unseen patterns, they judge.
  verdict.amplitude: at_start(collect(sum(sqrt(measured), axis=0), trials.items, batch=16, reduce='sum'))
  verdict.blind: >-
    at_start(collect(squared_misfits((verdict.amplitude / size(trials.items))^2), trials.items, batch=16))
  verdict.predicts: >-
    assume(clearly_beats(verdict.rival, verdict.blind[verdict.unseen_places], verdict.unseen_base), false)
    if tries_spreads and trials.has_enough else false
  verdict.judged: verdict.unseen if verdict.predicts else verdict.seen
  verdict.base: verdict.unseen_base if verdict.predicts else verdict.seen_base

  # Each orientation at its best defocus.
  verdict.table: reshape(verdict.judged[:trials.unscaled], [size(trials.orientations), trials.spreads, -1])
  verdict.spreads: argmax(-sum(verdict.table, axis=2), axis=1)
  verdict.rows: verdict.judged[arange(size(trials.orientations)) * trials.spreads + verdict.spreads]
  verdict.ranking: argsort(sum(verdict.rows[:size(trials.square)], axis=1))
  verdict.best: verdict.rows[verdict.ranking[0]]

  verdict.scaled: trials.unscaled + argmax(-sum(verdict.unseen[trials.unscaled:], axis=1))
  verdict.scale: trials.scales[verdict.scaled - trials.unscaled]
  verdict.scaled_unseen: verdict.unseen[verdict.scaled]
  verdict.closest: verdict.seen[argmax(-sum(verdict.seen[:trials.unscaled], axis=1))]
  # Shrunken positions blur the object, which predicts a little of a sparse scan's unseen patterns. That is no proof.
  verdict.is_misscaled: >-
    abs(log(verdict.scale)) > log(1.7) and clearly_beats(verdict.scaled_unseen, verdict.rival, verdict.unseen_base)
    and clearly_beats(verdict.scaled_unseen, verdict.unseen_base, verdict.unseen_base)
    and (clearly_beats(verdict.seen[verdict.scaled], verdict.closest, verdict.seen_base)
    or sum(verdict.scaled_unseen) < minimum(sum(verdict.rival), sum(verdict.unseen_base)) / 2)
  verdict.scale_refusal: >-
    require(note(0, 'the positions fit best when multiplied by about {}', [round(100 * verdict.scale) / 100]), false,
    'the positions have no units, and do not fit as pixels. If they are lengths, give their position_units, and pixel in
    angstroms. If they are pixels, the first probe is far off; set position_units=pixels to go on')

  verdict.oblique: size(trials.square) + argmax(-sum(verdict.rows[size(trials.square):], axis=1))
  # A probe in focus fits almost any angle, but then the deflections are sharp.
  verdict.is_oblique: >-
    clearly_beats(verdict.rows[verdict.oblique], verdict.best, verdict.base)
    or (raster_turn.is_sure and not clearly_beats(verdict.rows[0], verdict.rows[verdict.oblique], verdict.base)
    and (curl.is_oblique or not verdict.is_misoriented))
  verdict.twist: at_start(trial_twists)[verdict.oblique * trials.spreads + verdict.spreads[verdict.oblique]]
  verdict.degrees: >-
    raster_turn.degrees + where(raster_turn.is_sure, 0, round(verdict.twist))
    + 180 * (trials.orientations[verdict.oblique] // 2)
  verdict.turn_refusal: >-
    require(note(0, 'flip_rows={} and a scan_rotation of about {} fit best',
    [orientation_words(raster_turn.is_mirrored + flip_rows, 1), (verdict.degrees + 180) % 360 - 180]), false,
    'the raster is turned or mirrored against the detector; set scan_rotation and flip_rows as above, or set
    orientation=given. If the probe is in focus, or its defocus is not given, a further 180 degrees fit as well, and
    give the phase the opposite sign')

  verdict.first: trials.orientations[verdict.ranking[0]]
  verdict.is_misoriented: clearly_beats(verdict.best, verdict.rows[0], verdict.base)
  # The conjugate probe and object explain a half turn exactly, and a defocus with the wrong sign is as likely as that.
  verdict.lacks_sign: tries_spreads or verdict.first == 3
  verdict.second: >-
    where(verdict.lacks_sign, verdict.first // 4 * 4 + 3 - verdict.first % 4, trials.orientations[verdict.ranking[1]])
  verdict.is_decided: >-
    not verdict.lacks_sign and clearly_beats(verdict.best, verdict.rows[verdict.ranking[1]], verdict.base)
  verdict.named: >-
    note(verdict.ranking[0], 'flip_rows={}, flip_columns={} and transposed={} fit best',
    [orientation_words(verdict.first, 1), orientation_words(verdict.first, 2), orientation_words(verdict.first, 4)])
  verdict.orientation_refusal: >-
    require(note(verdict.named, 'the alternative is flip_rows={}, flip_columns={} and transposed={}',
    [orientation_words(verdict.second, 1), orientation_words(verdict.second, 2), orientation_words(verdict.second, 4)]),
    false, 'the patterns do not fit as they are stored, and two orientations fit alike. A half turn of the detector
    reverses the signs of the defocus and of the phase. Give the defocus with its right sign, or set one of the
    orientations above, or set orientation=given')

  # A user who tries several rotations needs a result from each. But no rotation undoes a mirror.
  verdict.is_mirror: (trials.square + trials.square // 2 + trials.square // 4) % 2 == 1
  verdict.totals: sum(verdict.rows[:size(trials.square)], axis=1)
  # A stored probe fits a right geometry far more closely than a guessed one does.
  verdict.needs_mirror: >-
    min(verdict.totals) < (0.5 if has_stored_probe else 0.75) * min(where(verdict.is_mirror, inf, verdict.totals))
  verdict.row: >-
    verdict.scale_refusal if (assume(verdict.is_misscaled, false) if tries_scales else false)
    else verdict.turn_refusal if (assume(verdict.is_oblique, false) if tries_turn else false)
    else 0 if not (assume(verdict.is_misoriented, false) if tries_orientations else false)
    else verdict.named if assume(verdict.is_decided, true)
    else verdict.orientation_refusal if scan_rotation == 0 or assume(verdict.needs_mirror, false)
    else note(0, 'the given scan_rotation is kept, but another orientation fits better; check its sign and the flips')
  best_orientation: trials.orientations[verdict.row]

  verdict.spread: >-
    where(sum(verdict.rows[0]) < 0.9 * sum(verdict.table[0, 0])
    or clearly_beats(verdict.rows[0], verdict.table[0, 0], verdict.base), verdict.spreads[0], 0)
  verdict.width: spreads[verdict.spread] * minimum(h, w)
  best_spread: >-
    0 if assume(verdict.spread, 0) == 0
    else note(verdict.spread, 'the first probe is defocused by {} pixels, which fits best', [round(abs(verdict.width))])
    if aperture == null else note(verdict.spread, 'the first probe has a defocus of {} angstroms, which fits best',
    [round(verdict.width / 2 / at_start(geometry.opening) * pixel_size^2 / beam_wavelength)])
