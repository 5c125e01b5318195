gradpipe: 1
description: Reconstruct a parallel-beam X-ray scan, from few views if need be, under a total-variation prior.

params:
  scan: {type: path, help: a Data Exchange or NXtomo file}
  entry: {type: string, default: null, help: "the scan's group, in an NXtomo file of several"}
  pixel_units: {type: string, default: null, help: "of the file's pixel size, such as um, if it gives none or unknown ones"}
  rows: {type: slice, default: ":", help: "the detector rows to reconstruct, such as 100:164"}
  centre: {type: float, default: null, help: the detector column of the rotation axis; found if not given}
  kind: {default: iso, choices: [iso, sq, l1], help: "the prior's norm; for a single row use l1"}
  weight: {default: 3.0, min: 0, help: of the prior; larger is smoother}
  iterations: {default: 300, min: 0}
  lr: {default: 1.0e-3, min: 0, help: "Adam's first step size, in attenuation per voxel"}
  every: {default: 1, min: 1, help: "fit views 0, n, 2n, ... and score the rest"}
  refine_centre: {default: false, help: fit the axis's column too}
  refine_shifts: {default: false, help: "fit each view's displacement too, in rows and columns"}
  shift_lr: {default: 0.05, min: 0, help: "Adam's first step size for both, in pixels"}
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  preview: {default: false, help: draw the volume to preview.png while it runs}

inputs:
  tomo: {file: "${scan}", entry: entry, pixel_units: pixel_units}

variables:
  volume:
    init: 0
    shape: "[shape(sinogram)[1], width, width]"
    min: 0
  refined_axis: {init: first_axis}
  shifts: {init: 0, shape: "[size(tomo.angles), 2]"}

graph:
  sinogram: flat_field(tomo.data[:, rows], tomo.flats[:, rows], tomo.darks[:, rows])
  width: shape(sinogram)[2]
  first_axis: find_centre(sinogram, tomo.angles) if centre == null else [centre]
  axis: refined_axis if refine_centre else first_axis

  fitted: arange(size(tomo.angles)) % every == 0
  predicted: project(volume, tomo.angles[fitted], shifts[fitted] if refine_shifts else null, centre=axis)
  misfit: mean((predicted - sinogram[fitted])^2)
  variation: tv(volume, kind=kind)
  prior: variation if kind == 'iso' else sum(variation) / size(volume)
  loss: misfit + weight * prior

  # Poses wait until there is something to align with.
  pose_lr: shift_lr * cosine_decay(step, steps) * (step >= steps // 10)

  held_out: sinogram[not fitted]

stages:
  - name: reconstruct
    minimize: loss
    optimizer: adam
    options:
      lr: lr * cosine_decay(step, steps)
    variables:
      volume: {}
      refined_axis: {when: refine_centre, lr: pose_lr}
      shifts: {when: refine_shifts, lr: pose_lr}
    steps: iterations
    log: [misfit, prior]
    preview: volume if preview else null

outputs:
  volume:
    value: volume
    file: "${volume_file}"
    spacing: tomo.pixel_size
  centre: axis[0]
  shifts: {when: refine_shifts, value: shifts}
  held_out_error:
    when: every > 1
    value: relative_error(project(volume, tomo.angles[not fitted], centre=axis), held_out)
