gradpipe: 1
description: Recover an object and a probe from a ptychographic scan, with mixed states, slices and refined positions.

include:
  - patterns/files
  - patterns/pixels
  - patterns/layout
  - patterns/geometry
  - patterns/curl
  - patterns/trials
  - patterns/verdict

params:
  scan: {type: path, default: null, help: "the patterns: an HDF5, CXI, Dectris master, .npy, .npz, MRC or TIFF file"}
  entry: {type: string, default: null, help: "the scan's group, in a CXI file that holds several scans"}
  patterns_dataset:
    {default: /patterns, help: "the dataset of counts, [N, H, W] or [scan rows, scan columns, H, W]"}
  mask_dataset:
    type: string
    default: null
    help: "an [H, W] dataset that is non-zero at bad pixels; by default, the mask of a CXI or Dectris file"
  positions_file: {type: path, default: null, help: "an HDF5 or .npy file of positions, if the scan's file has none"}
  positions_dataset:
    default: /positions
    help: "the dataset of (row, column) pairs, in object pixels unless its `units` attribute names a length"
  position_units: {type: string, default: null, help: "the positions' unit, such as um or pixels; overrides the file's"}
  probe_dataset:
    default: /probe
    help: "the first probe, complex [H, W] or [M, H, W] in real space; it is guessed if the file has none"
  zero_frequency:
    {default: auto, choices: [auto, centre, corner], help: where the direct beam lies in the stored patterns}
  pedestal:
    {type: float, default: null, min: 0, help: "counts to subtract from every reading; estimated if not given"}
  orientation:
    default: auto
    choices: [auto, given]
    help: auto tests the detector's orientation and the raster's angle; setting one of the next three fixes the orientation
  flip_rows: {default: false, help: turn each pattern upside down}
  flip_columns: {default: false, help: mirror each pattern from left to right}
  transposed: {default: false, help: "swap each pattern's axes, after the flips"}

  pixel: {type: float, default: null, help: "the object's pixel size, in angstroms; a CXI file gives it"}
  energy: {type: float, default: null, help: "the electrons' energy, in keV; for X-rays, give the wavelength"}
  wavelength: {type: float, default: null, help: "in angstroms; a CXI file gives it"}
  aperture:
    {type: float, default: null, help: "the convergence semi-angle, in mrad; the first probe is then computed from it"}
  defocus:
    default: 0.0
    help: "of a computed or guessed probe, in angstroms; positive is underfocus. At 0, other values are tried too"
  scan_step:
    {type: float, default: null, help: "the step of a raster, in angstroms; the positions are then computed from it"}
  scan_shape: {type: list, default: null, min: 1, help: "[rows, columns] of that raster, if the patterns are [N, H, W]"}
  scan_rotation: {default: 0.0, help: "turns the positions' row axis towards their column axis, in degrees"}
  slices: {default: 1, min: 1, help: the number of slices of the object}
  distance: {type: float, default: null, help: "the spacing of the slices, in angstroms"}

  probe_modes: {default: 3, min: 1, max: 25, help: the number of incoherent modes of the probe}
  orthogonalise: {default: true, help: make the probe's modes orthogonal when the run ends}
  batch: {default: 32, min: 1, help: patterns in each step}
  shards:
    default: 1
    min: 1
    help: "parts of a batch, for MPI ranks to share; the result depends on this, but not on the number of ranks"
  epochs: {default: 20, min: 0, help: passes over the scan}
  max_epochs:
    type: int
    default: null
    min: 0
    help: the run continues up to this many while its loss is falling; 200 if epochs is 20, and otherwise epochs
  noise:
    default: gaussian
    choices: [gaussian, poisson]
    help: gaussian fits the patterns' square roots, as PtyRAD does; poisson maximises the likelihood of the counts
  lr: {default: 0.01, min: 0, help: Adam's learning rate for the object's amplitude and phase}
  probe_lr: {default: 0.01, min: 0, help: "the probe's learning rate; 0 keeps it fixed"}
  refine_positions: {default: false, help: "fit the positions too, from the third epoch on"}
  position_lr: {default: 0.05, min: 0, help: "the positions' learning rate, in pixels"}
  tv_weight: {default: 0.0, min: 0, help: the weight of the phase's L1 total variation in the loss}
  hold_out: {default: 0, min: 0, help: "leave one pattern in this many out of the fit, and score those; 0 for none"}
  preview: {default: false, help: draw the phase to preview.png during the run}

inputs:
  patterns: {file: "${scan}", dataset: "${patterns_dataset}"}
  stored_mask: {file: "${scan}", dataset: "${mask_dataset}"}
  stored_positions: {file: "${scan}", dataset: "${positions_dataset}", dtype: float64}
  stored_probe: {file: "${scan}", dataset: "${probe_dataset}"}
  scan_root: {file: "${scan}", dataset: /}
  described_scan: {file: "${scan}", entry: entry}
  other_positions: {file: "${positions_file}", dataset: "${positions_dataset}", dtype: float64}
  whole_scan: {file: "${scan}"}
  whole_other: {file: "${positions_file}", dtype: float64}
  other_root: {file: "${positions_file}", dataset: /}

blocks:
  # [B]: of the amplitudes of the batch's patterns, over their good pixels.
  squared_misfits:
    args: [intensities]
    graph:
      squares: (sqrt(intensities) - sqrt(measured))^2
    result: sum(squares if bad_pixels == null else where(bad_pixels, 0, squares), axis=[1, 2])

variables:
  amplitude: {init: 1, shape: object_shape}
  phase: {init: 0, shape: object_shape}
  probe: {init: first_probe}
  positions: {init: start, min: 0, max: "extent - [h, w]"}
  round_losses: {init: 0, shape: [2]}

graph:
  h: shape(frames)[2 if transposed else 1]
  w: shape(frames)[1 if transposed else 2]
  left_out: every_item % hold_out == hold_out // 2 if hold_out > 0 else every_item < 0

  here: positions[item]
  corners: astype(round(here), 'int32')
  model:
    op: multislice
    amplitude: patches(amplitude, corners, height=h, width=w)
    phase: patches(phase, corners, height=h, width=w)
    probes: fourier_shift(probe, here - corners)
    propagator: between_slices
  between_slices: >-
    propagator(height=h, width=w, pixel=pixel_size, distance=thickness, wavelength=beam_wavelength) if slices > 1 else
    null
  misfit: >-
    pattern_loss(model, measured, mask=bad_pixels, kind='poisson', power=1) if noise == 'poisson'
    else pattern_loss(model, measured, mask=bad_pixels)
  loss: misfit + tv_weight * sum(tv(phase[0], kind='l1')) / size(phase) if tv_weight > 0 else misfit

  # A user who has chosen a number of epochs gets that many.
  most_epochs: max_epochs if max_epochs != null else 200 if epochs == 20 else epochs
  extra_rounds: maximum(most_epochs - epochs, 0) // 10
  fitted: compress(not left_out, every_item)
  mean_loss: collect(loss * size(item), fitted, batch=batch, reduce='sum') / size(fitted)
  is_falling: round_losses[1] < round_losses[0] - 0.005 * abs(round_losses[0])

  # A unitary mixture of the modes gives the same intensities. This one makes them orthogonal, the strongest first.
  flat: reshape(probe, [probe_modes, -1])
  basis: flip(eigh(flat @ conj(transpose(flat))).eigenvectors, axis=1)
  orthogonal: reshape(conj(transpose(basis)) @ flat, shape(probe))

  scored: compress(left_out, every_item)
  good: ones(shape(model)) if bad_pixels == null else ones(shape(model)) - bad_pixels
  good_amplitude: where(good > 0, sqrt(measured), 0)
  scores: >-
    collect(stack([sum(good * (sqrt(model) - good_amplitude)^2), sum(good_amplitude), sum(good)]), items=scored,
    batch=batch, reduce='sum')

stages:
  - when: has_trials
    repeat: trials.count
    stages:
      - assign: {tried_orientation: trial.orientation, tried_spread: trial.spread}
      - assign: {trial_object.amplitude: 1, trial_object.phase: 0, trial_probe: trial.probe, trial_twist: 0}
      - name: trials
        minimize: trial.misfit
        optimizer: adam
        options: {lr: 0.02}
        variables: {trial_object: {}, trial_twist: {when: tries_turn, lr: 0.8}}
        items: compress(not trials.is_unseen, trials.items)
        batch: 16
        shuffle: true
        steps: 60
      - assign:
          trial_misfits: where(arange(trials.count)[:, None] == trial.number, trial.misfits, trial_misfits)
          trial_twists: where(arange(trials.count) == trial.number, trial_twist, trial_twists)
          trial_number: (trial_number + 1) % trials.count
  - when: has_trials
    assign: {tried_orientation: best_orientation}
  - when: tries_spreads
    assign: {tried_spread: best_spread}
  - when: has_trials
    assign: {probe: first_probe}

  - &reconstruct
    name: reconstruct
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
    items: fitted
    batch: batch
    shards: shards
    shuffle: true
    epochs: epochs
    log: [misfit]
    preview: phase if preview else null
  - when: extra_rounds > 0
    assign: {round_losses: "stack([mean_loss, mean_loss])"}
  - when: extra_rounds > 0
    repeat: extra_rounds
    until: not is_falling
    stages:
      - {<<: *reconstruct, name: converge, epochs: 10}
      - assign: {round_losses: "stack([round_losses[1], mean_loss])"}
  - when: assume(at_start(is_falling), false) if extra_rounds > 0 else false
    assign:
      round_losses: note(round_losses, 'the loss was still falling at max_epochs; raise it for a better fit')

outputs:
  amplitude: amplitude
  phase: phase
  probe: {value: orthogonal if orthogonalise else probe, show: images}
  positions: positions
  held_out_error:
    when: hold_out > 0
    value: >-
      sqrt(scores[0] * scores[2])
      / require(scores[1], scores[1] > 0, 'the held-out patterns are blank; change hold_out')
