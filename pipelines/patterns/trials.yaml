gradpipe: 1
description: "Part of ptycho: short fits that try other orientations, defoci and scales of the positions."

variables:
  trial_number: {init: 0, shape: [1]}
  trial_misfits: {init: 0, shape: "[trials.count, size(trials.items)]"}
  tried_orientation: {init: 0, shape: [1]}
  tried_spread: {init: 0, shape: [1]}
  # In degrees: a defocused probe blurs the deflections, so a trial refines the angle that they give.
  trial_twist: {init: 0, shape: [1]}
  trial_twists: {init: 0, shape: "[trials.count]"}
  trial_probe: {init: trial.probe}
  trial_object.amplitude: {init: 1, shape: trials.object_shape}
  trial_object.phase: {init: 0, shape: trials.object_shape}

graph:
  trials.has_enough: epochs > 0 and size(every_item) >= 20
  checks_geometry: orientation == 'auto' and trials.has_enough
  tries_orientations: checks_geometry and not (flip_rows or flip_columns or transposed)
  tries_spreads: defocus == 0 and epochs > 0 and not has_stored_probe
  tries_scales: geometry.is_unitless and trials.has_enough
  has_trials: tries_orientations or tries_turn or tries_spreads or tries_scales

  # The middle of the scan. A quarter of it is left out of the fits, since a wrong scale can fit any seen pattern.
  trials.items: argsort(norm(start - mean(start, axis=0), axis=1))[:192]
  trials.is_unseen: arange(size(trials.items)) % 4 == 1 and trials.has_enough
  trials.middle: mean(start[trials.items], axis=0)
  trials.radius: max(norm(start[trials.items] - trials.middle, axis=1))

  # The defoci come in both signs, so a half turn of the detector, which reverses the sign, adds nothing to them.
  trials.square: >-
    [0] if not tries_orientations else arange(shape(layout.maps)[0]) if not tries_spreads
    else [0, 1, 4, 5] if h == w else [0, 1]
  trials.oblique: >-
    trials.square[:0] if not tries_turn else [0] if not tries_orientations
    else where(raster_turn.is_mirrored > 0, [1, 2], [0, 3])[:1 if tries_spreads else 2]
  trials.orientations: concatenate([trials.square, trials.oblique])
  trials.spreads: size(spreads) if tries_spreads else 2 if has_stored_probe else 1
  # For steps from a quarter of the window down to a 45th of it.
  trials.widest: minimum(h, w) / 4 * sqrt(size(trials.items) / pi)
  trials.scales: >-
    trials.widest / trials.radius / sqrt(2)^(arange(16 if tries_spreads else 8) % 8) if tries_scales else zeros([0])

  # The trials are each orientation with each defocus or form of the probe, and then the scales.
  trials.unscaled: size(trials.orientations) * trials.spreads
  trials.count: trials.unscaled + size(trials.scales)
  trials.reach: astype(ceil(maximum(trials.radius, trials.widest if tries_scales else 0)), 'int32') + 1
  trials.object_shape: "[1, slices, 2 * trials.reach + h, 2 * trials.reach + w]"

  trial.number: astype(trial_number[0], 'int64')
  trial.row: where(trial.number < trials.unscaled, trial.number // trials.spreads, 0)
  trial.orientation: trials.orientations[trial.row]
  # The scales take the size of defocus that predicted best, with each sign in turn.
  trial.defocus_size: (argmax(-sum(trial_misfits[:trials.spreads] * trials.is_unseen, axis=1)) + 1) // 2
  trial.spread: >-
    where(trial.number < trials.unscaled, trial.number % trials.spreads,
    maximum(2 * trial.defocus_size - (trial.number - trials.unscaled) // 8, 0))
  trial.angle: >-
    where(trial.row < size(trials.square), 0, (raster_turn.degrees + trial_twist[0]) * pi / 180)
    if tries_turn else 0.0
  trial.offsets: start[item] - trials.middle
  trial.moved: >-
    complex(trial.offsets[:, 0], trial.offsets[:, 1]) * expi(trial.angle)
    * concatenate([ones([trials.unscaled]), trials.scales])[trial.number]
  trial.here: stack([real(trial.moved), imag(trial.moved)], axis=1) + trials.reach
  trial.corners: astype(round(trial.here), 'int32')

  # The probe stays fixed, since a free one would adapt to a wrong guess. A stored one is tried as it is, and with
  # the mean pattern as its far field, since a rough guess's error there would outweigh all that the trials compare.
  trial.spectrum: fft(guess, axes=[1, 2])
  trial.phases: >-
    trial.spectrum / sqrt(sum(abs2(trial.spectrum), axis=0) + 1e-12 * max(abs2(trial.spectrum))) if has_stored_probe
    else geometry.aberration * ones([1, h, w])
  trial.waves: ifft(trial.phases * sqrt(ifftshift(mean_pattern)), axes=[1, 2])
  trial.guess: >-
    where(tried_spread[0] > 0, trial.waves, guess) if has_stored_probe else fftshift(trial.waves, axes=[1, 2])
  trial.probe: trial.guess * sqrt(sum(mean_pattern) / peak / sum(abs2(trial.guess)))
  trial.model:
    op: multislice
    amplitude: patches(trial_object.amplitude, trial.corners, height=h, width=w)
    phase: patches(trial_object.phase, trial.corners, height=h, width=w)
    probes: fourier_shift(trial_probe, trial.here - trial.corners)
    propagator: between_slices
  trial.misfit: pattern_loss(trial.model, measured, mask=bad_pixels)
  trial.misfits: collect(squared_misfits(trial.model), trials.items, batch=16)
