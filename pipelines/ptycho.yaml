gradpipe: 1
description: Recover an object and a probe from a ptychographic scan, with mixed states, slices and refined positions.

include: [patterns/files, patterns/pixels, patterns/layout, patterns/geometry]

params:
  scan: {type: path, default: null, help: "an HDF5, CXI or Dectris master file"}
  entry: {type: string, default: null, help: "the scan's group, in a CXI file of several"}
  patterns_dataset: {default: /patterns, help: "[N, H, W], or [scan rows, scan columns, H, W]"}
  mask_dataset: {type: string, default: null, help: "[H, W], not 0 for bad pixels; by default a CXI or Dectris file's"}
  positions_file: {type: path, default: null, help: "an HDF5 file with the positions, if the scan's has none"}
  positions_dataset: {default: /positions, help: "[..., 2]: (row, column), in object pixels or in its `units`"}
  position_units: {type: string, default: null, help: "such as um or pixels, in place of that dataset's"}
  probe_dataset: {default: /probe, help: "complex [H, W] or [M, H, W], in real space; else it is guessed"}
  zero_frequency: {default: auto, choices: [auto, centre, corner], help: where it lies in the stored patterns}
  pedestal: {type: float, default: null, min: 0, help: counts to subtract from every reading; found if not given}
  orientation: {default: given, choices: [given, auto], help: auto tries every choice of the next three}
  flip_rows: {default: false, help: turn each pattern upside down}
  flip_columns: {default: false, help: mirror each pattern}
  transposed: {default: false, help: "swap each pattern's axes, after the flips"}

  pixel: {type: float, default: null, help: "of the object, in angstroms; a CXI file gives it"}
  energy: {type: float, default: null, help: "of electrons, in keV"}
  wavelength: {type: float, default: null, help: "in angstroms, in place of the energy"}
  aperture: {type: float, default: null, help: "the convergence semi-angle in mrad; the probe is then made, not read"}
  defocus: {default: 0.0, help: "of a probe that is made or guessed, in angstroms; positive is underfocus"}
  scan_step: {type: float, default: null, help: "of a raster, in angstroms; the positions are then made, not read"}
  scan_shape: {type: list, default: null, min: 1, help: "[rows, columns] of that raster, for 3-D patterns"}
  scan_rotation: {default: 0.0, help: "degrees: turns the positions' row axis towards their column axis"}
  slices: {default: 1, min: 1}
  distance: {type: float, default: null, help: "between slices, in angstroms"}

  probe_modes: {default: 3, min: 1, max: 25}
  orthogonalise: {default: true, help: the probe's modes when the run ends}
  batch: {default: 32, min: 1}
  shards:
    {default: 1, min: 1, help: "parts of a batch, which ranks share; the result depends on this, not on the ranks"}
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
  stored_mask: {file: "${scan}", dataset: "${mask_dataset}"}
  stored_positions: {file: "${scan}", dataset: "${positions_dataset}", dtype: float64}
  stored_probe: {file: "${scan}", dataset: "${probe_dataset}"}
  scan_root: {file: "${scan}", dataset: /}
  described_scan: {file: "${scan}", entry: entry}
  other_positions: {file: "${positions_file}", dataset: "${positions_dataset}", dtype: float64}
  other_root: {file: "${positions_file}", dataset: /}

variables:
  amplitude: {init: 1, shape: object_shape}
  phase: {init: 0, shape: object_shape}
  probe: {init: first_probe}
  positions: {init: start, min: 0, max: "extent - [h, w]"}
  tried_orientation: {init: 0, shape: [1]}
  orientation_misfits: {init: 0, shape: "shape(layout.maps)[:1]"}
  tried_spread: {init: 0, shape: [1]}
  spread_misfits: {init: 0, shape: shape(spreads)}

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
    propagator: >-
      propagator(height=h, width=w, pixel=pixel_size, distance=thickness, wavelength=beam_wavelength) if slices > 1 else
      null
  misfit: pattern_loss(model, measured, mask=bad_pixels)
  loss: misfit + tv_weight * sum(tv(phase[0], kind='l1')) / size(phase) if tv_weight > 0 else misfit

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

  # Orientations and defoci are tried on the middle of the scan, with the probe fixed: a free one would adapt to a wrong one.
  tried_items: sort(argsort(norm(start - mean(start, axis=0), axis=1))[:256])
  tried: collect(misfit * size(item), tried_items, batch=16, reduce='sum') / size(tried_items)

stages:
  - when: orientation == 'auto'
    repeat: size(orientation_misfits)
    stages:
      - &restart {assign: {amplitude: 1, phase: 0, probe: first_probe}}
      - &trial
        name: orientations
        minimize: misfit
        optimizer: adam
        options: {lr: 2 * lr}
        variables: [amplitude, phase]
        items: tried_items
        batch: 16
        shuffle: true
        steps: 100
      - assign:
          orientation_misfits: where(arange(size(orientation_misfits)) == tried_orientation, tried, orientation_misfits)
          tried_orientation: (tried_orientation + 1) % size(orientation_misfits)
  - when: orientation == 'auto'
    assign: {tried_orientation: layout.choice}
  - when: tries_spreads
    repeat: size(spreads)
    stages:
      - *restart
      - {<<: *trial, name: defoci, steps: 50}
      - assign:
          spread_misfits: where(arange(size(spreads)) == tried_spread, tried, spread_misfits)
          tried_spread: (tried_spread + 1) % size(spreads)
  - when: tries_spreads
    assign: {tried_spread: best_spread}
  - {<<: *restart, when: orientation == 'auto' or tries_spreads}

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
    value: sqrt(scores[0] * scores[2]) / require(scores[1], scores[1] > 0, 'the held-out patterns are blank; change hold_out')
