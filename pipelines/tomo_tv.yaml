gradpipe: 1
description: Reconstruct a parallel-beam X-ray scan, from few views if need be, under a total-variation prior.

include: tomo_scan

params:
  kind: {default: iso, choices: [iso, sq, l1], help: "the prior's norm"}
  weight: {type: float, default: null, min: 0, help: "of the prior; larger is smoother. By default it follows the noise"}
  iterations: {default: 300, min: 0}
  lr: {type: float, default: null, min: 0, help: "Adam's first step size, in attenuation per voxel; by default a tenth of it"}
  every: {default: 1, min: 1, help: "fit views 0, n, 2n, ... and score the rest"}
  refine_centre: {default: false, help: fit the axis's column too}
  refine_shifts: {default: false, help: "fit each view's displacement too, in rows and columns"}
  shift_lr: {default: 0.05, min: 0, help: "Adam's first step size for both, in pixels"}
  volume_file: {type: string, default: null, help: "also write the volume to this .mrc, .tif or .h5 file"}
  preview: {default: false, help: draw the volume to preview.png while it runs}

variables:
  volume: {init: relu(first_volume), min: 0}
  refined_axis: {init: first_axis}
  shifts: {init: 0, shape: "[size(prep.angles), 2]"}

graph:
  sinogram: transpose(collect(transpose(sinogram(item), [1, 0, 2]), items=prep.rows, batch=prep.batch), [1, 0, 2])
  width: shape(sinogram)[2]
  first_axis: "[prep.axis]"
  axis: refined_axis if refine_centre else first_axis
  fitted: arange(size(prep.angles)) % every == 0

  # What lies outside the view needs voxels too, or it would brighten those inside.
  margin: prep.side // 4 if prep.is_cut and not prep.is_half_acquisition else 0
  first_volume: >-
    filtered_backprojection(sinogram[fitted], prep.angles[fitted], first_axis, 'hann', prep.is_half_acquisition, prep.side + 2 * margin)

  # The noise is a median of second differences, which edges hardly raise.
  lines: sinogram[::(size(fitted) + 15) // 16, ::(shape(sinogram)[1] + 15) // 16]
  roughness: median(abs(lines[..., 2:] - 2 * lines[..., 1:-1] + lines[..., :-2])) / (0.6745 * sqrt(6))
  estimates.noise: maximum(roughness, 0.003 * sqrt(mean(lines^2))) + 1e-12
  estimates.density: sum(relu(first_volume)^2) / (sum(relu(first_volume)) + 1e-30) + 1e-12
  scales: assume(estimates, usual_scales)
  usual_scales.noise: 0.01
  usual_scales.density: 0.01
  # The misfit's gradient from noise grows as its deviation times the root of the views.
  fitting_weight: 4 * scales.noise * shape(first_volume)[1]^2 / (width * sqrt(sum(fitted)))
  suited_weight: fitting_weight * (1 if kind == 'iso' else 0.7 if kind == 'l1' else 1.5 / scales.density)
  chosen_weight: >-
    weight if weight != null else
    note(suited_weight, 'the noise in the attenuation is {}, for which weight is {}', [significant(scales.noise), significant(suited_weight)])
  chosen_lr: lr if lr != null else note(scales.density / 10, 'lr is {}', [significant(scales.density / 10)])

  predicted: project(volume, prep.angles[fitted], shifts[fitted] if refine_shifts else null, centre=axis, detector=width)
  misfit: mean((predicted - sinogram[fitted])^2)
  # 'iso' leaves out the last slice, which has none after it to differ from; a copy of it makes up for that.
  depth: shape(volume)[0]
  smoothing: (scales.density / 100)^2
  last_variation: tv(stack([volume[-1], volume[-1]]), eps=smoothing)
  variation: >-
    tv(volume, kind=kind) if kind != 'iso' else last_variation if depth == 1
    else (tv(volume, eps=smoothing) * (depth - 1) + last_variation) / depth
  prior: variation if kind == 'iso' else sum(variation) / size(volume)
  loss: misfit + chosen_weight * prior

  # Poses wait until there is something to align with.
  pose_lr: shift_lr * cosine_decay(step, steps) * (step >= steps // 10)

  held_out: sinogram[not fitted]

blocks:
  significant:
    args: [x]
    graph:
      unit: 10.0^(floor(log(x) / log(10)) - 2)
    result: round(x / unit) * unit

stages:
  - name: reconstruct
    minimize: loss
    optimizer: adam
    options:
      lr: chosen_lr * cosine_decay(step, steps)
      eps: 1e-3 * fitting_weight / size(volume)
    variables:
      volume: {}
      refined_axis: {when: refine_centre, lr: pose_lr}
      shifts: {when: refine_shifts, lr: pose_lr}
    steps: iterations
    log: [misfit, prior]
    preview: volume if preview else null

outputs:
  volume:
    value: volume[:, margin:margin + prep.side, margin:margin + prep.side]
    file: "${volume_file}"
    spacing: prep.spacing
  centre: prep.centre + (axis[0] - prep.axis) * bin
  sinograms: {value: sinograms, show: images, headings: "['before', 'after']"}
  shifts: {when: refine_shifts, value: shifts}
  held_out_error:
    when: every > 1
    value: relative_error(project(volume, prep.angles[not fitted], centre=axis, detector=width), held_out)
