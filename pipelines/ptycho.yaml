gradpipe: 1
description: Recover an object and a probe from a ptychographic scan, with mixed states, slices and refined positions.

params:
  scan: {type: path, help: an HDF5 file}
  patterns_dataset: {default: /patterns, help: "[N, H, W], or [scan rows, scan columns, H, W]"}
  positions_dataset: {default: /positions, help: "[..., 2]: (row, column), in object pixels"}
  probe_dataset: {default: /probe, help: "complex [H, W] or [M, H, W], in real space"}
  zero_frequency: {default: centre, choices: [centre, corner], help: where it lies in the stored patterns}
  flip_rows: {default: false, help: turn each pattern upside down}
  flip_columns: {default: false, help: mirror each pattern}
  transposed: {default: false, help: "swap each pattern's axes, after the flips"}

  pixel: {type: float, default: null, help: "of the object, in angstroms; needed for slices, an aperture or a scan step"}
  energy: {type: float, default: null, help: "of electrons, in keV"}
  wavelength: {type: float, default: null, help: "in angstroms, in place of the energy"}
  aperture: {type: float, default: null, help: "the convergence semi-angle in mrad; the probe is then made, not read"}
  defocus: {default: 0.0, help: "of that probe, in angstroms; positive is underfocus"}
  scan_step: {type: float, default: null, help: "of 4-D patterns, in angstroms; the positions are then made, not read"}
  slices: {default: 1, min: 1}
  distance: {type: float, default: null, help: "between slices, in angstroms"}

  probe_modes: {default: 3, min: 1, max: 25}
  orthogonalise: {default: true, help: the probe's modes when the run ends}
  batch: {default: 32, min: 1}
  shards: {default: 1, min: 1, help: "parts of a batch, which ranks share; the result depends on this, not on the ranks"}
  epochs: {default: 20, min: 0}
  lr: {default: 0.01, min: 0, help: for the object}
  probe_lr: {default: 0.01, min: 0}
  refine_positions: {default: false, help: from the third epoch on}
  position_lr: {default: 0.05, min: 0, help: in pixels}
  tv_weight: {default: 0.0, min: 0, help: of the L1 total variation of the phase}
  hold_out: {default: 0, min: 0, help: "leave out one pattern in n, and score those; 0 for none"}
  preview: {default: false, help: draw the phase to preview.png while it runs}

inputs:
  patterns: {file: "${scan}", dataset: "${patterns_dataset}"}
  stored_positions: {file: "${scan}", dataset: "${positions_dataset}"}
  stored_probe: {file: "${scan}", dataset: "${probe_dataset}"}

variables:
  amplitude: {init: 1, shape: object_shape}
  phase: {init: 0, shape: object_shape}
  probe: {init: "modes * sqrt(share * sum(mean_pattern) / peak / sum(abs2(modes), axis=[1, 2]))[:, None, None]"}
  positions: {init: start, min: 0, max: "extent - [h, w]"}

graph:
  frames: reshape(patterns, [-1, shape(patterns)[-2], shape(patterns)[-1]])
  h: shape(frames)[2 if transposed else 1]
  w: shape(frames)[1 if transposed else 2]
  every_item: arange(shape(frames)[0])
  left_out: every_item % hold_out == hold_out // 2 if hold_out > 0 else every_item < 0

  counts: maximum(frames[item], 0)
  centred: fftshift(counts, axes=[1, 2]) if zero_frequency == 'corner' else counts
  flipped: centred[:, ::-1 if flip_rows else 1, ::-1 if flip_columns else 1]
  oriented: transpose(flipped, [0, 2, 1]) if transposed else flipped
  mean_pattern: collect(sum(oriented, axis=0), items=every_item, batch=256, reduce='sum') / size(every_item)
  peak: require(max(mean_pattern), max(mean_pattern) > 0, 'the patterns hold no counts, or a NaN')
  measured: oriented / peak

  # Relativistic: h c and twice the electron's rest energy are in keV and angstroms.
  beam_wavelength: >-
    12.398419843 / sqrt(energy * (energy + 1021.9979)) if energy != null
    else require(wavelength if wavelength != null else 0, wavelength != null, 'give energy or wavelength')
  pixel_size: require(pixel if pixel != null else 0, pixel != null, 'give pixel, the size of an object pixel')
  thickness: require(distance if distance != null else 0, distance != null, 'give distance, the spacing of the slices')

  raster: stack([every_item // shape(patterns)[1], every_item % shape(patterns)[1]], axis=1)
  nominal: >-
    reshape(stored_positions, [-1, 2]) if scan_step == null
    else require(raster, size(shape(patterns)) == 4, 'scan_step needs 4-D patterns') * (scan_step / pixel_size)
  start: >-
    require(nominal - min(nominal, axis=0) + 8.0, shape(nominal)[0] == size(every_item),
    'there must be one position for each pattern')
  extent: astype(ceil(max(start, axis=0)), 'int32') + [h, w] + 8
  object_shape: "[1, slices, extent[0], extent[1]]"

  squared_frequency: (fftfreq(h)[:, None]^2 + fftfreq(w)^2) / pixel_size^2
  pupil: >-
    (beam_wavelength^2 * squared_frequency <= (aperture / 1000)^2)
    * expi(pi * beam_wavelength * defocus * squared_frequency)
  guess: reshape(stored_probe if aperture == null else fftshift(ifft(pupil, axes=[0, 1])), [-1, h, w])

  # Modes beyond the given ones are the first times 1, x, y, x^2, x y, ...
  mode: arange(probe_modes)[:, None, None]
  degree: floor((sqrt(8 * mode + 1.5) - 1) / 2)
  row_power: mode - degree * (degree + 1) / 2
  monomials: ((2 * arange(w) + 1 - w) / w)^(degree - row_power) * ((2 * arange(h)[:, None] + 1 - h) / h)^row_power
  modes: concatenate([complex(real(guess), imag(guess)), (guess[0] * monomials)[shape(guess)[0]:]])[:probe_modes]
  share: where(arange(probe_modes) == 0, 1 - 0.02 * (probe_modes - 1), 0.02)

  here: positions[item]
  corners: astype(round(here), 'int32')
  model:
    op: multislice
    amplitude: patches(amplitude, corners, height=h, width=w)
    phase: patches(phase, corners, height=h, width=w)
    probes: fourier_shift(probe, here - corners)
    propagator: propagator(height=h, width=w, pixel=pixel_size, distance=thickness, wavelength=beam_wavelength) if slices > 1 else null
  misfit: pattern_loss(model, measured)
  loss: misfit + tv_weight * sum(tv(phase[0], kind='l1')) / size(phase) if tv_weight > 0 else misfit

  # A unitary mixture of the modes gives the same intensities. This one makes them orthogonal, the strongest first.
  flat: reshape(probe, [probe_modes, -1])
  basis: flip(eigh(flat @ conj(transpose(flat))).eigenvectors, axis=1)
  orthogonal: reshape(conj(transpose(basis)) @ flat, shape(probe))

  scored: compress(left_out, every_item)
  squared_error: collect(sum((sqrt(model) - sqrt(measured))^2), items=scored, batch=batch, reduce='sum')
  scored_amplitude: collect(sum(sqrt(measured)), items=scored, batch=batch, reduce='sum')

stages:
  - name: reconstruct
    minimize: loss
    optimizer: adam
    options: {lr: lr}
    variables:
      amplitude: {}
      phase: {}
      probe: {lr: probe_lr}
      positions:
        when: refine_positions
        lr: where(epoch >= 2, position_lr, 0)
    items: compress(not left_out, every_item)
    batch: batch
    shards: shards
    shuffle: true
    epochs: epochs
    log: [misfit]
    preview: phase if preview else null

outputs:
  amplitude: amplitude
  phase: phase
  probe: {value: orthogonal if orthogonalise else probe, show: images}
  positions: positions
  held_out_error:
    when: hold_out > 0
    value: sqrt(squared_error * size(scored) * h * w) / scored_amplitude
